//! The server's clock.

use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[TIME];

const TIME: Spec = Spec::new("time", time)
    .arity(1)
    .flags(&[Flag::Loading, Flag::Stale, Flag::Fast])
    .tips(tips::VARIES)
    .doc("2.6.0", "", "Gives the Unix time, as seconds and microseconds.");

fn time(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut digits = itoa::Buffer::new();
    out.array(2);
    out.bulk(digits.format(cx.clock_reading.as_secs()));
    out.bulk(digits.format(cx.clock_reading.subsec_micros()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn gives_seconds_and_microseconds() {
        check(
            r"
            a> TIME | *2 $10 1700000000 $1 0
            clock +1025ms
            a> TIME | *2 $10 1700000001 $5 25000
            ",
        );
    }
}
