//! Clients ask which modules are loaded before they use one. Here none can be.

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] =
    &[Spec::container("module", &[LIST, HELP]).doc("4.0.0", "", "Tells of loadable modules.")];

const LIST: Spec = Spec::new("list", list)
    .arity(2)
    .flags(&[Flag::Admin, Flag::NoScript])
    .tips(tips::ANY_ORDER)
    .doc("4.0.0", "", "Lists the loaded modules, of which there are never any.");

fn list(_: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    out.array(0);
    Ok(())
}
