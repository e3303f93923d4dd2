//! The reply of `COMMAND DOCS`, from which `redis-cli` makes its hints and its help.

use resp_proto::ReplyBuf;

use super::write_names;
use crate::CommandTable;
use crate::table::Command;
use crate::table::syntax::{self, Argument};

/// A map from the names of `commands` to their docs.
pub fn write_docs<'t>(
    table: &CommandTable,
    commands: impl ExactSizeIterator<Item = &'t Command>,
    out: &mut ReplyBuf,
) {
    out.map(commands.len());
    for command in commands {
        // A short request can ask for a long reply many times over.
        if out.overflowed() {
            break;
        }
        out.bulk(&command.full_name);
        write_command(table, command, out);
    }
}

fn write_command(table: &CommandTable, command: &Command, out: &mut ReplyBuf) {
    let (spec, subcommands) = (&command.spec, table.subcommands(command));
    // A test reads the syntax of every built-in command; a host's own may go without hints.
    let arguments = syntax::parse(spec.syntax).unwrap_or_default();
    out.map(3 + usize::from(!arguments.is_empty()) + usize::from(!subcommands.is_empty()));
    let group = command.group.subject().name;
    ["summary", spec.summary, "since", spec.since, "group", group]
        .iter()
        .for_each(|it| out.bulk(it));
    if !arguments.is_empty() {
        // Keys take the key specs in order, and any that are left share the last.
        let last = spec.key_specs().len().checked_sub(1);
        let mut key_specs = (0..).map_while(|index| last.map(|last| last.min(index)));
        write_arguments(&arguments, &mut key_specs, out);
    }
    if !subcommands.is_empty() {
        out.bulk("subcommands");
        write_docs(table, subcommands.iter(), out);
    }
}

fn write_arguments(
    arguments: &[Argument],
    key_specs: &mut impl Iterator<Item = usize>,
    out: &mut ReplyBuf,
) {
    out.bulk("arguments");
    out.array(arguments.len());
    for argument in arguments {
        let Argument { name, kind, token, parts, .. } = argument;
        let key_spec = if *kind == "key" { key_specs.next() } else { None };
        let flags = [
            argument.is_optional.then_some("optional"),
            argument.repeats.then_some("multiple"),
            argument.repeats_token.then_some("multiple_token"),
        ];
        let flags: Vec<_> = flags.into_iter().flatten().collect();

        // Besides these, there is a name, a type, and either a display text or parts.
        let extras = [key_spec.is_some(), token.is_some(), !flags.is_empty()];
        out.map(3 + extras.into_iter().map(usize::from).sum::<usize>());
        ["name", name, "type", kind].iter().for_each(|word| out.bulk(word));
        if parts.is_empty() {
            out.bulk("display_text");
            out.bulk(name);
        }
        if let Some(index) = key_spec {
            out.bulk("key_spec_index");
            out.count(index);
        }
        if let Some(token) = token {
            out.bulk("token");
            out.bulk(token);
        }
        if !flags.is_empty() {
            out.bulk("flags");
            write_names(&flags, out);
        }
        if !parts.is_empty() {
            write_arguments(parts, key_specs, out);
        }
    }
}
