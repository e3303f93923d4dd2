//! The `HELP` subcommand of every container, written from the specs of its other subcommands.

use crate::commands::prelude::*;

/// A container lists this last among its subcommands.
pub const HELP: Spec = Spec::new("help", help).arity(2).flags(&[Flag::Loading, Flag::Stale]).doc(
    "5.0.0",
    "",
    "Lists the subcommands.",
);

fn help(cx: &mut Cx<'_>, args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let table = &cx.engine.commands;
    let name = args.command_name().trim_end_matches("|help");
    let container = table.find_by_own_name(name.as_bytes()).expect("HELP is a subcommand");
    let specs = table.subcommands(container).iter().map(|sub| &sub.spec);
    reply_help(out, name, specs.map(|spec| [spec.name, spec.syntax, spec.summary]));
    Ok(())
}

/// Each subcommand is its name, its syntax and its summary.
pub fn reply_help<'a>(
    out: &mut ReplyBuf,
    container: &str,
    subcommands: impl ExactSizeIterator<Item = [&'a str; 3]>,
) {
    out.array(1 + 2 * subcommands.len());
    out.status(format!("{} <subcommand> [<argument> ...], with one of:", container.to_uppercase()));
    for [name, syntax, summary] in subcommands {
        out.status(format!("{} {syntax}", name.to_uppercase()).trim_end());
        out.status(format!("    {summary}"));
    }
}
