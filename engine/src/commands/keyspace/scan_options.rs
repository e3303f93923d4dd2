//! The arguments of `SCAN`, which the commands that scan one collection have too.

use resp_proto::parse_int;

use crate::error::until_nul;
use crate::{Args, CmdError, glob};

const INVALID_CURSOR: CmdError = CmdError::new("ERR invalid cursor");
const ONLY_FOR_HSCAN: CmdError = CmdError::new("ERR NOVALUES option can only be used in HSCAN");

/// Reads a cursor. Redis refuses a plainly negative one, and otherwise takes what C's `strtoull`
/// does: leading space, a sign and leading zeros.
pub fn read_cursor(args: &mut Args<'_>) -> Result<u64, CmdError> {
    let word = args.bytes()?;
    let lenient = || {
        let text = str::from_utf8(until_nul(word).trim_ascii_start()).ok()?;
        let number: i128 = text.parse().ok()?;
        u64::try_from(number.unsigned_abs()).is_ok().then_some(number as u64)
    };
    parse_int(word).map_or_else(lenient, |number| number.try_into().ok()).ok_or(INVALID_CURSOR)
}

/// What follows the cursor. The last of a repeated option counts.
pub struct ScanOptions<'a> {
    /// About how many items to look at, whether or not they match.
    pub count: usize,
    pattern: &'a [u8],
}

impl<'a> ScanOptions<'a> {
    /// Reads all of `args`. `own_option` takes an option that only the calling command has, if one
    /// is next, and says whether it did.
    pub fn read(
        mut args: Args<'a>,
        mut own_option: impl FnMut(&mut Args<'a>) -> Result<bool, CmdError>,
    ) -> Result<Self, CmdError> {
        let mut options = Self { count: 10, pattern: b"*" };
        while !args.is_empty() {
            if args.flag("COUNT") {
                let count = usize::try_from(args.int()?).ok().filter(|&count| count > 0);
                options.count = count.ok_or(CmdError::SYNTAX)?;
            } else if args.flag("MATCH") {
                options.pattern = args.bytes()?;
            } else if !own_option(&mut args)? {
                return Err(if args.flag("NOVALUES") { ONLY_FOR_HSCAN } else { CmdError::SYNTAX });
            }
        }
        Ok(options)
    }

    pub fn matches_all(&self) -> bool {
        self.pattern == b"*"
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        glob::matches(self.pattern, name)
    }
}
