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
    let container = table.find(name.as_bytes()).expect("HELP is a subcommand");
    let subcommands = table.subcommands(container);
    out.array(1 + 2 * subcommands.len());
    out.status(format!("{} <subcommand> [<argument> ...], with one of:", name.to_uppercase()));
    for Spec { name, syntax, summary, .. } in subcommands.iter().map(|sub| &sub.spec) {
        out.status(format!("{} {syntax}", name.to_uppercase()).trim_end());
        out.status(format!("    {summary}"));
    }
    Ok(())
}
