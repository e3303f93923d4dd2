//! `COMMAND`: what clients can learn of the command table.

mod describe;
mod docs;
#[cfg(test)]
mod tests;

use describe::{describe, write_names};
use docs::write_docs;

use crate::commands::prelude::*;
use crate::table::{Command, Extent, category_named};
use crate::{CommandTable, glob};

pub const COMMANDS: &[Spec] = &[COMMAND];

const fn introspective(spec: Spec) -> Spec {
    spec.flags(&[Flag::Loading, Flag::Stale]).categories(&["connection"])
}

const COMMAND: Spec = introspective(Spec::new("command", info))
    .subcommands(&[COUNT, DOCS, GETKEYS, GETKEYSANDFLAGS, INFO, LIST, introspective(HELP)])
    .tips(tips::ANY_ORDER)
    .doc("2.8.13", "", "Describes every command, as COMMAND INFO does.");

const COUNT: Spec = introspective(Spec::new("count", count)).arity(2).doc(
    "2.8.13",
    "",
    "Counts the commands, without their subcommands.",
);

fn count(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.count(cx.engine.commands.top_level().count());
    Ok(())
}

const INFO: Spec = introspective(Spec::new("info", info)).arity(-2).tips(tips::ANY_ORDER).doc(
    "2.8.13",
    "[command-name...]",
    "Gives the arity, flags, key positions and ACL categories of some commands, or of all.",
);

fn info(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let table = &cx.engine.commands;
    let commands = named_or_all(table, args.rest());
    out.array(commands.len());
    for command in commands {
        match command {
            // A short request can ask for a long reply many times over.
            _ if out.overflowed() => break,
            Some(command) => describe(table, command, out),
            None => out.null(),
        }
    }
    Ok(())
}

const DOCS: Spec = introspective(Spec::new("docs", docs)).arity(-2).tips(tips::ANY_ORDER).doc(
    "7.0.0",
    "[command-name...]",
    "Gives the summary and arguments of some commands, or of all.",
);

fn docs(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let table = &cx.engine.commands;
    let commands: Vec<_> = named_or_all(table, args.rest()).into_iter().flatten().collect();
    write_docs(table, commands.into_iter(), out);
    Ok(())
}

fn named_or_all<'t>(table: &'t CommandTable, names: &[&[u8]]) -> Vec<Option<&'t Command>> {
    match names {
        [] => table.top_level().map(Some).collect(),
        _ => names.iter().map(|name| table.find_by_full_name(name)).collect(),
    }
}

const LIST: Spec = introspective(Spec::new("list", list)).arity(-2).tips(tips::ANY_ORDER).doc(
    "7.0.0",
    "[FILTERBY (MODULE module-name | ACLCAT category | PATTERN pattern:pattern)]",
    "Names the commands and subcommands.",
);

fn list(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    type Filter = fn(&Command, &[u8]) -> bool;
    const FILTERS: &[(&str, Filter)] = &[
        // There are no modules.
        ("MODULE", |_, _| false),
        ("ACLCAT", |command, name| category_named(name).is_some_and(|it| command.is_in(it))),
        ("PATTERN", |command, pattern| {
            glob::matches_ignoring_case(pattern, command.full_name.as_bytes())
        }),
    ];
    let mut commands: Vec<_> = cx.engine.commands.visible().collect();
    if args.flag("FILTERBY") {
        let (filter, wanted) = (args.one_of(FILTERS).ok_or(CmdError::SYNTAX)?, args.bytes()?);
        commands.retain(|command| filter(command, wanted));
    }
    args.end()?;
    out.array(commands.len());
    commands.iter().for_each(|command| out.bulk(&command.full_name));
    Ok(())
}

const GETKEYS: Spec = introspective(Spec::new("getkeys", getkeys)).arity(-3).doc(
    "2.8.13",
    "command [argument...]",
    "Picks out the keys of a command, without running it.",
);

fn getkeys(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let keys = keys_of(&cx.engine.commands, args.rest())?;
    out.array(keys.len());
    keys.iter().for_each(|(key, _)| out.bulk(key));
    Ok(())
}

const GETKEYSANDFLAGS: Spec =
    introspective(Spec::new("getkeysandflags", getkeysandflags)).arity(-3).doc(
        "7.0.0",
        "command [argument...]",
        "Picks out the keys of a command, with what it would do to each.",
    );

fn getkeysandflags(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let keys = keys_of(&cx.engine.commands, args.rest())?;
    out.array(keys.len());
    for (key, usage) in keys {
        out.array(2);
        out.bulk(key);
        write_names(usage.0, out);
    }
    Ok(())
}

fn keys_of<'w>(
    table: &CommandTable,
    words: &[&'w [u8]],
) -> Result<Vec<(&'w [u8], KeyUse)>, CmdError> {
    let spec = &table.resolve(words).ok_or(CmdError::new("ERR Invalid command specified"))?.spec;
    if !spec.has_keys() {
        return Err(CmdError::new("ERR The command has no key arguments"));
    }
    if !spec.accepts(words.len()) {
        return Err(CmdError::new("ERR Invalid number of arguments specified for command"));
    }
    let malformed = || match loosely_counted_keys(spec, words) {
        Some(keys) => Ok(keys.into_iter().map(|key| (key, KeyUse(&[]))).collect()),
        None if spec.has(Flag::NoMandatoryKeys) => Ok(Vec::new()),
        None => Err(CmdError::new("ERR Invalid arguments specified for command")),
    };
    let mut keys = Vec::new();
    for key_spec in spec.key_specs() {
        let Some(positions) = key_spec.positions(words) else { return malformed() };
        if positions.len() == 0 && matches!(key_spec.extent, Extent::Counted) {
            return malformed();
        }
        let usage = key_spec.usage_by.map_or(key_spec.usage, |usage| usage(words));
        keys.extend(positions.map(|position| (words[position], usage)));
    }
    if keys.is_empty() { malformed() } else { Ok(keys) }
}

/// Where a count of keys is no proper integer, Redis tries C's `atoi`. It then gives those keys
/// before any other, and without flags.
fn loosely_counted_keys<'w>(spec: &Spec, words: &[&'w [u8]]) -> Option<Vec<&'w [u8]>> {
    let (counted, others): (Vec<&KeySpec>, _) = spec
        .key_specs()
        .iter()
        .partition(|it| matches!(it.extent, Extent::Counted) && it.step == 1);
    let (count, rest) = words.get(counted.first()?.start..)?.split_first()?;
    let text = count.trim_ascii_start();
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let count = str::from_utf8(&text[..digits]).ok()?.parse::<i64>().ok()? as i32;
    let counted = rest.get(..usize::try_from(count).ok().filter(|&count| count > 0)?)?;
    Some(counted.iter().copied().chain(others.iter().map(|it| words[it.start])).collect())
}
