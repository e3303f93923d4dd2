use super::{check, check_out_of_memory, check_round_trips};
use crate::lua::testing::{run, run_in, state};

#[test]
fn encodes() {
    check(
        r#"
        cjson.encode({1, 'a', true, cjson.null, {}, {a = {false}}})
            => [1,"a",true,null,{},{"a":[false]}]
        cjson.encode({1e14, 99999999999999, 2^53, 0.1, 1e-5, 1/3})
            => [1e+14,99999999999999,9.007199254741e+15,0.1,1e-05,0.33333333333333]
        cjson.encode('"\\/\0\b\f\n\r\t\v\127\255') => "\"\\\/\u0000\b\f\n\r\t\u000b\u007f\xff"
        cjson.encode(('a'):rep(20) .. '/' .. ('b'):rep(17))
            => "aaaaaaaaaaaaaaaaaaaa\/bbbbbbbbbbbbbbbbb"
        cjson.encode({[3] = 1}), cjson.encode({[0] = 1}), cjson.encode({[1.5] = 1})
            => [null,null,1], {"0":1}, {"1.5":1}
        cjson.encode({1, [2^31] = 1}) => {"1":1,"2147483648":1}
        cjson.encode(setmetatable({a = 1}, {__is_cjson_array = true})) => []
        cjson.encode({[11] = 1}) => ! Cannot serialise table: excessively sparse array
        cjson.encode({[true] = 1})
            => ! Cannot serialise boolean: table key must be a number or string
        cjson.encode(0/0) => ! Cannot serialise number: must not be NaN or Inf
        cjson.encode(type) => ! Cannot serialise function: type not supported
        cjson.encode(1, 2) => ! bad argument #1 to 'encode' (expected 1 argument)
        local t = {} t.t = t return cjson.encode(t) => ! Cannot serialise, excessive nesting (1001)
        "#,
    );
}

#[test]
fn decodes() {
    check(
        r#"
        unpack(cjson.decode(' [ 1 , "a" , true , null , {} ] ')) => 1, a, true, userdata, table
        unpack(cjson.decode('[-0, 1.5e2, 1., -.5, 01, +1, 1e400]')) => -0, 150, 1, -0.5, 1, 1, inf
        unpack(cjson.decode('[0x10, -0x1.8p1, Infinity, -inf, NaN(1)]')) => 16, -3, inf, -inf, nan
        cjson.decode([["a\"\/\n\u00e9\ud83d\ude00\u0000"]]) => a"/\x0a\xc3\xa9\xf0\x9f\x98\x80\x00
        cjson.decode('{"a":1,"a":2}').a, cjson.decode('12\0x'), cjson.decode(3) => 2, 12, 3
        #cjson.decode(('['):rep(1000) .. (']'):rep(1000)) => 1
        #cjson.encode(cjson.decode(('{"a":'):rep(1000) .. 1 .. ('}'):rep(1000))) => 6001
        cjson.encode(cjson.decode('{"id":1,"name":2,"data":3,"opts":4,"delay":5,"at":6}'))
            => {"at":6,"name":2,"id":1,"delay":5,"data":3,"opts":4}
        "#,
    );
}

#[test]
fn says_what_is_wrong_and_where() {
    check(
        r#"
        cjson.decode('') => ! Expected value but found T_END at character 1
        cjson.decode('[1,]') => ! Expected value but found T_ARR_END at character 4
        cjson.decode('[1 true]')
            => ! Expected comma or array end but found T_BOOLEAN at character 4
        cjson.decode('{1:1}') => ! Expected object key string but found T_NUMBER at character 2
        cjson.decode('{"a" "b"}') => ! Expected colon but found T_STRING at character 6
        cjson.decode('{"a":1]')
            => ! Expected comma or object end but found T_ARR_END at character 7
        cjson.decode('1e') => ! Expected the end but found invalid token at character 2
        cjson.decode('[-x]') => ! Expected value but found invalid number at character 2
        cjson.decode('["ab') => ! Expected value but found unexpected end of string at character 5
        cjson.decode('"a\\x"') => ! Expected value but found invalid escape code at character 3
        cjson.decode('"\\ud800\\u0041"')
            => ! Expected value but found invalid unicode escape code at character 2
        cjson.decode('1\0') => ! JSON parser does not support UTF-16 or UTF-32
        cjson.decode(('['):rep(1001))
            => ! Found too many nested data structures (1001) at character 1001
        "#,
    );
}

#[test]
fn settings_have_their_effects() {
    check(
        r#"
        cjson.encode_sparse_array() => false, 2, 10
        cjson.encode_max_depth(), cjson.decode_max_depth(), cjson.encode_keep_buffer()
            => 1000, 1000, true
        local c = cjson.new() c.encode_sparse_array(true) return c.encode({[11] = 1}) => {"11":1}
        local c = cjson.new() c.encode_sparse_array(nil, 1, 1) return c.encode({[2] = 1})
            => ! Cannot serialise table: excessively sparse array
        local c = cjson.new() c.encode_max_depth(1) return c.encode({{}})
            => ! Cannot serialise, excessive nesting (2)
        local c = cjson.new() c.decode_max_depth(1) return c.decode('[ []]')
            => ! Found too many nested data structures (2) at character 3
        local c = cjson.new() c.encode_number_precision(3) return c.encode({1234, 0.1256})
            => [1.23e+03,0.126]
        local c = cjson.new() c.encode_invalid_numbers('on') return c.encode({0/0, -1/0})
            => [nan,-inf]
        local c = cjson.new() return c.encode_invalid_numbers('null'), c.encode(1/0) => null, null
        local c = cjson.new() c.decode_invalid_numbers(false) return c.decode('01')
            => ! Expected value but found invalid number at character 1
        local c = cjson.new() c.decode_array_with_array_mt(true) return c.encode(c.decode('[[]]'))
            => [[]]
        cjson.new().encode_max_depth(5), cjson.encode_max_depth() => 5, 1000
        cjson.encode_number_precision(15)
            => ! bad argument #1 to 'encode_number_precision' (expected integer between 1 and 14)
        cjson.encode_keep_buffer('null')
            => ! bad argument #1 to 'encode_keep_buffer' (invalid option 'null')
        cjson.encode_max_depth(1, 2)
            => ! bad argument #2 to 'encode_max_depth' (found too many arguments)
        "#,
    );
}

#[test]
fn shared_settings_last_for_one_script() {
    let mut lua = state();
    let change = "own = cjson.new() own.encode_number_precision(3)
        cjson.encode_number_precision(2) return cjson.encode(1/3)";
    assert_eq!(run_in(&mut lua, change), "0.33");
    assert_eq!(run_in(&mut lua, "return cjson.encode(1/3)"), "0.33333333333333");
    let read = "cjson.encode_max_depth(5) return cjson.encode_number_precision(), own.encode(1/3)";
    assert_eq!(run_in(&mut lua, read), "14, 0.333");
}

#[test]
fn no_setting_lets_nesting_overflow_the_stack() {
    for (source, error) in [
        ("local t = {} t[1] = t cjson.encode(t)", "excessive nesting"),
        ("local t = {} t.t = t cjson.encode(t)", "excessive nesting"),
        ("cjson.decode(('['):rep(1e6))", "too many nested"),
        ("cjson.decode(('{\"a\":[1,2,'):rep(1e5))", "too many nested"),
    ] {
        let result =
            run(&format!("cjson.encode_max_depth(2e9) cjson.decode_max_depth(2e9) {source}"));
        assert!(result.contains(error), "{source}: {result}");
    }
}

#[test]
fn growth_ends_at_the_memory_limit() {
    let repeat = "for i = 1, 100 do t = {t, t} end cjson.encode(t)";
    check_out_of_memory(&format!("local t = {{}} {repeat}"));
    let emptied = "local t = {} for i = 1, 2e4 do t[i] = 1 end for i = 1, 2e4 do t[i] = nil end";
    check_out_of_memory(&format!("{emptied} {repeat}"));
    check_out_of_memory("cjson.encode_sparse_array(false, 0) cjson.encode({[2^31 - 1] = 1})");
    check_out_of_memory("cjson.encode(('\\1'):rep(2e5))");
    check_out_of_memory("cjson.decode('[' .. ('{},'):rep(5e4) .. '1]')");
}

#[test]
fn values_come_back() {
    check_round_trips("cjson.decode(cjson.encode(value))");
}
