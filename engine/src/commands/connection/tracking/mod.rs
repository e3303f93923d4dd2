//! The subcommands of `CLIENT` for client-side caching.

use std::ops::Bound::{Included, Unbounded};
use std::sync::atomic::Ordering;

use super::client::FLAGS;
use crate::client::Names;
use crate::commands::prelude::*;
use crate::error::until_nul;
use crate::tracking::{Mode, Options};

const SWITCHES_BROADCAST: CmdError = CmdError::new(
    "ERR You can't switch BCAST mode on/off before disabling tracking for this client, and then \
     re-enabling it with a different mode.",
);
const SWITCHES_OPT: CmdError = CmdError::new(
    "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then \
     re-enabling it with a different mode.",
);
const NOT_TRACKING: CmdError = CmdError::new(
    "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
     OPTOUT mode enabled",
);

pub const TRACKING: Spec = Spec::new("tracking", tracking).arity(-3).flags(FLAGS).doc(
    "6.0.0",
    "(ON | OFF) [REDIRECT client-id:int] [(PREFIX prefix)...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
    "Asks to be told when keys change: those that the connection reads, or all with a prefix.",
);

fn tracking(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut switch = args.clone();
    args.bytes()?;
    let mut request = Request::read(cx, args)?;
    if switch.one_of(&[("ON", true), ("OFF", false)]).ok_or(CmdError::SYNTAX)? {
        let old = cx.client.activity.tracking;
        let mode = request.mode(old.mode)?;
        refuse_overlaps(&request.prefixes, &cx.client.prefixes)?;
        if mode == Mode::Broadcast && request.prefixes.is_empty() {
            request.prefixes.push(b"");
        }
        let Request { redirect, no_loop, prefixes, .. } = request;
        cx.client.start_tracking(cx.engine, Options { mode, redirect, no_loop, ..old }, &prefixes);
    } else {
        cx.client.stop_tracking(cx.engine);
        cx.collect_mail_before_reply(out);
    }
    out.ok();
    Ok(())
}

#[derive(Default)]
struct Request<'a> {
    redirect: i64,
    prefixes: Vec<&'a [u8]>,
    broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
}

impl<'a> Request<'a> {
    fn read(cx: &Cx<'_>, mut args: Args<'a>) -> Result<Self, CmdError> {
        let mut request = Self::default();
        while !args.is_empty() {
            if args.len() > 1 && args.flag("REDIRECT") {
                if request.redirect != 0 {
                    let complaint = "ERR A client can only redirect to a single other client";
                    return Err(CmdError::new(complaint));
                }
                let target = cx.engine.clients.get(args.int()?);
                let complaint = "ERR The client ID you want redirect to does not exist";
                request.redirect = target.ok_or(CmdError::new(complaint))?.id;
            } else if args.flag("PREFIX") {
                request.prefixes.push(args.bytes()?);
            } else if args.flag("BCAST") {
                request.broadcast = true;
            } else if args.flag("OPTIN") {
                request.opt_in = true;
            } else if args.flag("OPTOUT") {
                request.opt_out = true;
            } else if args.flag("NOLOOP") {
                request.no_loop = true;
            } else {
                return Err(CmdError::SYNTAX);
            }
        }
        Ok(request)
    }

    /// The mode that it asks for, if that may follow the `old` one.
    fn mode(&self, old: Mode) -> Result<Mode, CmdError> {
        if !self.broadcast && !self.prefixes.is_empty() {
            return Err(CmdError::new("ERR PREFIX option requires BCAST mode to be enabled"));
        } else if old != Mode::Off && (old == Mode::Broadcast) != self.broadcast {
            return Err(SWITCHES_BROADCAST);
        }
        match (self.broadcast, self.opt_in, self.opt_out, old) {
            (true, false, false, _) => Ok(Mode::Broadcast),
            (true, ..) => Err(CmdError::new("ERR OPTIN and OPTOUT are not compatible with BCAST")),
            (_, true, true, _) => {
                Err(CmdError::new("ERR You can't specify both OPTIN mode and OPTOUT mode"))
            }
            (_, true, _, Mode::OptOut) | (_, _, true, Mode::OptIn) => Err(SWITCHES_OPT),
            (_, true, ..) => Ok(Mode::OptIn),
            (_, _, true, _) => Ok(Mode::OptOut),
            _ => Ok(Mode::Reads),
        }
    }
}

/// Names the first prefix that overlaps with any other, without comparing every pair.
fn refuse_overlaps(new: &[&[u8]], old: &Names) -> Result<(), CmdError> {
    let overlap = |a: &[u8], b: &[u8]| a.starts_with(b) || b.starts_with(a);
    let complain = |prefix: &[u8], which: &str, other: &[u8]| {
        let lead =
            [until_nul(prefix), b"' overlaps with ", which.as_bytes(), b" prefix '"].concat();
        let rule = "'. Prefixes for a single client must not overlap.";
        Err(CmdError::quoting("ERR Prefix '", &[&lead, other].concat(), rule))
    };
    let mut sorted: Vec<_> = new.iter().copied().zip(0..).collect();
    sorted.sort_unstable();
    // In sorted order, all that start with a prefix follow it directly.
    let (mut root, mut first_clash) = (None::<(&[u8], usize)>, usize::MAX);
    for (prefix, index) in sorted {
        match root.filter(|(root, _)| prefix.starts_with(root)) {
            Some((_, root_index)) => first_clash = first_clash.min(index).min(root_index),
            None => root = Some((prefix, index)),
        }
    }
    for (index, &prefix) in new.iter().enumerate() {
        let before = old.range::<[u8], _>((Unbounded, Included(prefix))).next_back();
        let after = old.range::<[u8], _>((Included(prefix), Unbounded)).next();
        let mut nearest = old.first().into_iter().chain(before).chain(after);
        if let Some(other) = nearest.find(|other| overlap(other, prefix)) {
            return complain(prefix, "an existing", other);
        } else if index == first_clash
            && let Some(other) = new[index + 1..].iter().find(|other| overlap(other, prefix))
        {
            return complain(prefix, "another provided", other);
        }
    }
    Ok(())
}

pub const CACHING: Spec = Spec::new("caching", caching).arity(3).flags(FLAGS).doc(
    "6.0.0",
    "(YES | NO)",
    "Says whether to track the keys of the next command, under OPTIN or OPTOUT.",
);

fn caching(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let options = &mut cx.client.activity.tracking;
    if !options.is_on() {
        return Err(NOT_TRACKING);
    }
    let answers = [("YES", ("YES", "OPTIN", Mode::OptIn)), ("NO", ("NO", "OPTOUT", Mode::OptOut))];
    let (answer, mode_name, mode) = args.one_of(&answers).ok_or(CmdError::SYNTAX)?;
    if options.mode != mode {
        let rule = format!("is only valid when tracking is enabled in {mode_name} mode.");
        return Err(format!("ERR CLIENT CACHING {answer} {rule}").into());
    }
    options.has_exception = true;
    out.ok();
    Ok(())
}

pub const GETREDIR: Spec = Spec::new("getredir", getredir).arity(2).flags(FLAGS).doc(
    "6.0.0",
    "",
    "Gives the connection that gets this one's invalidations: 0 for itself, -1 without tracking.",
);

fn getredir(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.int(shown_redirect(&cx.client.activity.tracking));
    Ok(())
}

pub(super) fn shown_redirect(options: &Options) -> i64 {
    if options.is_on() { options.redirect } else { -1 }
}

pub const TRACKINGINFO: Spec = Spec::new("trackinginfo", trackinginfo).arity(2).flags(FLAGS).doc(
    "6.2.0",
    "",
    "Describes the connection's tracking.",
);

fn trackinginfo(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let options @ Options { mode, no_loop, has_exception, .. } = cx.client.activity.tracking;
    let flags = [
        (true, if options.is_on() { "on" } else { "off" }),
        (mode == Mode::Broadcast, "bcast"),
        (mode == Mode::OptIn, "optin"),
        (mode == Mode::OptIn && has_exception, "caching-yes"),
        (mode == Mode::OptOut, "optout"),
        (mode == Mode::OptOut && has_exception, "caching-no"),
        (no_loop, "noloop"),
        (cx.client.handle.is_redirect_broken.load(Ordering::Relaxed), "broken_redirect"),
    ];
    let flags = flags.iter().filter(|(is_set, _)| *is_set);
    out.map(3);
    out.bulk("flags");
    out.set(flags.clone().count());
    flags.for_each(|(_, flag)| out.bulk(flag));
    out.bulk("redirect");
    out.int(shown_redirect(&options));
    out.bulk("prefixes");
    out.array(cx.client.prefixes.len());
    cx.client.prefixes.iter().for_each(|prefix| out.bulk(prefix));
    Ok(())
}

#[cfg(test)]
mod tests;
