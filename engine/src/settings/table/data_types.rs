//! Settings without effect: the encodings of collections, and scripts.

use super::*;
use crate::settings::forms;

table! {
    /// Chunks left uncompressed at each end of a list; 0 compresses none.
    int("list-compress-depth", 0, INT_MAX, "0");
    /// Retired.
    retired("list-max-ziplist-entries");
    /// Retired.
    retired("list-max-ziplist-value");
    /// Positions in a slice of an array; a power of two.
    int("array-slice-size", 256, 65536, "4096").refine(forms::array_slice_size);
    /// Elements above which a slice of an array becomes dense.
    int("array-sparse-kmax", 0, 256, "10");
    /// Elements below which a slice of an array becomes sparse.
    int("array-sparse-kmin", 0, 256, "5");
    /// Keeps vector-set commands on the main thread.
    switch("vset-force-single-threaded-execution", "no");
    /// The locale by which `SORT` and scripts order text.
    word("locale-collate", "locale", "");

    /// Gives scripts `getfenv`, `setfenv` and `newproxy`. Here they never have them.
    switch("lua-enable-deprecated-api", "no").immutable().hidden();
    /// Retired.
    retired("lua-replicate-commands");
}
