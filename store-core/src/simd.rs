//! Lets one plain loop use the widest vectors of the processor that runs it.

/// Compiles a function for each generation of x86-64, and picks one at run time. What it calls
/// benefits only if inlined, so its helpers are `#[inline(always)]`, and its closures tiny.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512vl+avx512vpopcntdq+avx2+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+sse4.2+popcnt"
        ))]
        $function
    };
}

pub(crate) use vectorised;
