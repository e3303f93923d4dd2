use super::{check, check_out_of_memory};
use crate::lua::testing::run;

#[test]
fn guarded_functions_work_as_ever() {
    check(
        r#"
        ('a-b'):find('(%-)'), ('a-b'):match('%a+$'), ('a-b'):gsub('%a', '%0%0') => 2, b, aa-bb, 2
        string.gfind('ab', '.')(), string.gfind == string.gmatch => a, true
        string.format('%.2f', 1), table.concat({1, 2}, '-'), ('a'):upper() => 1.00, 1-2, A
        string.find('a') => ! bad argument #2 to 'find' (string expected, got no value)
        ('a'):match('[a') => ! malformed pattern (missing ']')
        unpack({1, 2, 3}, 2) => 2, 3
        unpack({}, 0, 2^31 - 1) => ! too many results to unpack
        unpack({}, -2^31, 2^31 - 1) => ! too many results to unpack
        unpack({1}, -2^31) => ! too many results to unpack
        ('abc'):rep(3), string.rep(1, 2.9), #('a'):rep(-1), #('a'):rep(2^40) => abcabcabc, 11, 0, 0
        string.rep('a') => ! bad argument #2 to 'rep' (number expected, got no value)
        "#,
    );
}

#[test]
fn a_pattern_has_at_most_2000_quantifiers() {
    for function in ["find", "match", "gmatch", "gfind", "gsub"] {
        for item in ["a?", "a*", "a-", "[]%]]+", "%b[]a?", "%f[a]a?", "%%?"] {
            let call = format!("string.{function}('a', ('{item}'):rep(2001), nil)");
            assert_eq!(run(&call), "error: user_script:1: pattern too complex", "{call}");
        }
    }
    for (item, text) in [("a?", "a"), ("a*b", "b"), ("%-[?*]%b+-.-", "-?+-")] {
        let source = format!("return #('{text}'):rep(2000):match(('{item}'):rep(2000))");
        assert_eq!(run(&source), (2000 * text.len()).to_string());
    }
    assert_eq!(run("local s = ('?'):rep(3000) return s:find(s, 1, true)"), "1, 3000");
}

#[test]
fn functions_with_large_frames_cannot_overflow_the_stack() {
    let nested = "local function f() ('a'):gsub('.', f) end f()";
    assert_eq!(run(nested), "error: C stack overflow");
    // A handler that fails is called again, above the frame that failed.
    let source = "for _, library in ipairs({string, table}) do for _, f in pairs(library) do
        xpcall(error, function() f(type) f({{}}) end) end end return 'survived'";
    assert_eq!(run(source), "survived");
}

#[test]
fn absurd_repeats_end_at_once() {
    assert_eq!(run("return #(''):rep(2^31 - 1)"), "0");
    check_out_of_memory("return ('abcdefgh'):rep(2^31 - 1)");
}
