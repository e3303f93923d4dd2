//! The subcommands that describe users and categories.

use super::{for_admins, for_anyone, is_argument};
use crate::acl::{Selector, hex};
use crate::commands::prelude::*;
use crate::exec::explain;
use crate::table::{CATEGORIES, category_named};

pub const WHOAMI: Spec =
    for_anyone(Spec::new("whoami", whoami), 2).doc("6.0.0", "", "Names this connection's user.");

fn whoami(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.bulk(cx.user_name());
    Ok(())
}

pub const USERS: Spec =
    for_admins(Spec::new("users", users), 2).doc("6.0.0", "", "Names the users.");

fn users(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let names = cx.settings().users.names();
    out.array(names.len());
    names.for_each(|name| out.bulk(name));
    Ok(())
}

pub const LIST: Spec = for_admins(Spec::new("list", list), 2).doc(
    "6.0.0",
    "",
    "Gives each user as its line of an ACL file.",
);

fn list(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let users = &cx.settings().users;
    out.array(users.names().len());
    users.describe().for_each(|words| out.bulk(words.join(&b' ')));
    Ok(())
}

pub const GETUSER: Spec = for_admins(Spec::new("getuser", getuser), 3).secrets(is_argument).doc(
    "6.0.0",
    "username",
    "Gives a user's flags, the digests of its passwords, and its rules.",
);

fn getuser(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let Some(user) = cx.settings().users.get(args.bytes()?) else {
        out.null();
        return Ok(());
    };
    out.map(6);
    out.bulk("flags");
    let flags = user.flags();
    out.set(flags.len());
    flags.iter().for_each(|flag| out.bulk(flag));
    out.bulk("passwords");
    out.array(user.passwords.len());
    user.passwords.iter().for_each(|digest| out.bulk(hex(&digest.0)));
    write_rules(&user.root, out);
    out.bulk("selectors");
    out.array(user.selectors.len());
    for selector in &user.selectors {
        out.map(3);
        write_rules(selector, out);
    }
    Ok(())
}

/// Three pairs of a map.
fn write_rules(selector: &Selector, out: &mut ReplyBuf) {
    for (name, rules) in [
        ("commands", selector.command_rules()),
        ("keys", selector.key_rules()),
        ("channels", selector.channel_rules()),
    ] {
        out.bulk(name);
        out.bulk(rules.join(&b' '));
    }
}

pub const CAT: Spec = for_anyone(Spec::new("cat", cat), -2).doc(
    "6.0.0",
    "[category]",
    "Names the categories, or the commands in one.",
);

fn cat(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let names = match args.rest() {
        [] => CATEGORIES.to_vec(),
        [name] => {
            let shown = &name[..name.len().min(128)];
            let unknown = || CmdError::quoting("ERR Unknown category '", shown, "'");
            let category = category_named(name).ok_or_else(unknown)?;
            let members = cx.engine.commands.all().iter().filter(|it| it.is_in(category));
            members.map(|command| command.full_name.as_str()).collect()
        }
        _ => return Err(args.bad_subcommand()),
    };
    out.array(names.len());
    names.iter().for_each(|name| out.bulk(name));
    Ok(())
}

pub const DRYRUN: Spec = for_admins(Spec::new("dryrun", dryrun), -4)
    // The command may be one with a password.
    .secrets(|before| before.len() >= 4)
    .doc(
        "7.0.0",
        "username command [arg...]",
        "Says whether a user may run a command, or why not.",
    );

fn dryrun(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (name, words) = (args.bytes()?, args.rest());
    let missing = |what, name| CmdError::quoting(what, name, "' not found");
    let user = cx.settings().users.get(name).ok_or_else(|| missing("ERR User '", name))?;
    let command = cx.engine.commands.resolve(words);
    let command = command.ok_or_else(|| missing("ERR Command '", words[0]))?;
    if !command.spec.accepts(words.len()) {
        return Err(CmdError::wrong_arity(&command.full_name));
    }
    match user.check(command, words) {
        Ok(()) => out.ok(),
        Err(objection) => out.bulk(explain(name, objection, command, words)),
    }
    Ok(())
}
