//! `ACL`. The users themselves are in `engine/src/acl`.

mod inspect;
mod log;
#[cfg(test)]
mod tests;

use crate::acl::{DEFAULT_USER, Fault, RuleError, User, hex};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[ACL];

const ACL: Spec = Spec::container(
    "acl",
    &[
        inspect::CAT,
        DELUSER,
        inspect::DRYRUN,
        GENPASS,
        inspect::GETUSER,
        inspect::LIST,
        LOAD,
        log::LOG,
        SAVE,
        SETUSER,
        inspect::USERS,
        inspect::WHOAMI,
        HELP,
    ],
)
.doc("6.0.0", "", "Manages users and their rights.");

const fn for_anyone(spec: Spec, arity: i32) -> Spec {
    spec.arity(arity).flags(&[Flag::NoScript, Flag::Loading, Flag::Stale])
}

const fn for_admins(spec: Spec, arity: i32) -> Spec {
    for_anyone(spec, arity).flags(&[Flag::Admin])
}

/// As in Redis, the names of users count as secrets.
fn is_argument(before: &[&[u8]]) -> bool {
    before.len() >= 2
}

const SETUSER: Spec = for_admins(Spec::new("setuser", setuser), -3)
    .scope(Scope::All)
    .secrets(is_argument)
    .tips(tips::ON_ALL_NODES)
    .doc("6.0.0", "username [rule...]", "Makes or changes a user: by every rule, or by none.");

fn setuser(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (name, mut users) = (args.bytes()?, cx.settings().users.clone());
    let mut user = match users.get(name) {
        Some(user) => User::clone(user),
        None => User::new(name, cx.settings()).map_err(refusal)?,
    };
    user.apply(args.rest(), &cx.engine.commands, cx.settings()).map_err(refusal)?;
    users.insert(user);
    cx.replace_users(users, &[name]);
    out.ok();
    Ok(())
}

fn refusal(RuleError { fault, rule, .. }: RuleError) -> CmdError {
    match fault {
        Fault::SpaceInName | Fault::EmptyName => format!("ERR {fault}").into(),
        Fault::OpenSelector => {
            CmdError::quoting(&format!("ERR {fault} starting at '"), &rule, "'.")
        }
        _ => {
            CmdError::quoting("ERR Error in ACL SETUSER modifier '", &rule, &format!("': {fault}"))
        }
    }
}

const DELUSER: Spec = for_admins(Spec::new("deluser", deluser), -3)
    .scope(Scope::All)
    .secrets(is_argument)
    .tips(tips::ON_ALL_NODES)
    .doc("6.0.0", "username...", "Removes users, and closes their connections.");

fn deluser(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.rest().contains(&DEFAULT_USER) {
        return Err(CmdError::new("ERR The 'default' user cannot be removed"));
    }
    let mut users = cx.settings().users.clone();
    out.count(args.rest().iter().filter(|name| users.remove(name)).count());
    cx.replace_users(users, args.rest());
    Ok(())
}

const NO_FILE: CmdError = CmdError::new(
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users \
     via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis \
     configuration file set) in order to store users in the Redis configuration.",
);

const LOAD: Spec = for_admins(Spec::new("load", load), 2).scope(Scope::All).doc(
    "6.0.0",
    "",
    "Replaces all users with those of the ACL file, unless that has a fault.",
);

fn load(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let loaded = cx.engine.host.load_users(cx.settings(), &cx.engine.commands).ok_or(NO_FILE)?;
    let mut users = loaded.map_err(|reason| {
        let outcome = ". WARNING: ACL errors detected, no change to the previously active ACL \
                       rules was performed";
        CmdError::quoting("ERR ", reason.as_bytes(), outcome)
    })?;
    users.complete(cx.settings().requirepass.as_ref());
    let old = cx.settings().users.clone();
    cx.replace_users(users, &Vec::from_iter(old.names()));
    out.ok();
    Ok(())
}

// It holds the gate, so that of two saves the later has the newer users.
const SAVE: Spec = for_admins(Spec::new("save", save), 2)
    .scope(Scope::All)
    .tips(tips::ON_ALL_NODES)
    .doc("6.0.0", "", "Writes all users to the ACL file.");

fn save(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if let Err(error) = cx.engine.host.save_users(cx.settings()).ok_or(NO_FILE)? {
        tracing::warn!("ACL SAVE failed: {error}");
        return Err(CmdError::new(
            "ERR There was an error trying to save the ACLs. Please check the server logs for more \
             information",
        ));
    }
    out.ok();
    Ok(())
}

const GENPASS: Spec = for_anyone(Spec::new("genpass", genpass), -2).doc(
    "6.0.0",
    "[bits:int]",
    "Gives a random password in hexadecimal, of 256 bits unless told.",
);

fn genpass(_: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let bits = match args.len() {
        0 => 256,
        1 => args.int()?,
        _ => return Err(args.bad_subcommand()),
    };
    let Ok(bits @ 1..=4096) = usize::try_from(bits) else {
        return Err(CmdError::new(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a \
             positive number up to 4096",
        ));
    };
    let mut bytes = vec![0; bits.div_ceil(8)];
    getrandom::fill(&mut bytes).map_err(|error| format!("ERR no random bytes: {error}"))?;
    out.bulk(&hex(&bytes)[..bits.div_ceil(4)]);
    Ok(())
}
