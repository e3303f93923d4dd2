use super::{check, check_out_of_memory, check_round_trips};
use crate::lua::testing::run;

#[test]
fn packs() {
    check(
        r#"
        cmsgpack.pack(127, 128, 256, -32, -33, -129)
            => \x7f\xcc\x80\xcd\x01\x00\xe0\xd0\xdf\xd1\xff\x7f
        cmsgpack.pack(2^32, -2^31) => \xcf\x00\x00\x00\x01\x00\x00\x00\x00\xd2\x80\x00\x00\x00
        cmsgpack.pack(1.5, 2^63, 1/0) => \xca?\xc0\x00\x00\xca_\x00\x00\x00\xca\x7f\x80\x00\x00
        cmsgpack.pack(0.1) => \xcb?\xb9\x99\x99\x99\x99\x99\x9a
        cmsgpack.pack(nil, true, cjson.null, type, 'a') => \xc0\xc3\xc0\xc0\xa1a
        cmsgpack.pack(('a'):rep(32)):byte(1, 3) => 217, 32, 97
        cmsgpack.pack({}, {1, {2}}, {a = 1}, {[2] = 1})
            => \x90\x92\x01\x91\x02\x81\xa1a\x01\x81\x02\x01
        cmsgpack.pack({[0] = 1}, {[2^31] = 1}) => \x81\x00\x01\x81\xce\x80\x00\x00\x00\x01
        local t = {} t[1] = t return #cmsgpack.pack(t), cmsgpack.pack(t):byte(-2, -1)
            => 17, 145, 192
        cmsgpack.pack() => ! bad argument #0 to 'pack' (MessagePack pack needs input.)
        cmsgpack.pack(unpack({}, 1, 5000))
            => ! bad argument #0 to 'pack' (Too many arguments for MessagePack pack.)
        "#,
    );
}

#[test]
fn unpacks() {
    check(
        r#"
        cmsgpack.unpack('\1\255\192\194\161a\205\1\0\209\255\0') => 1, -1, nil, false, a, 256, -256
        cmsgpack.unpack('\207' .. ('\255'):rep(8)) => -1
        #cmsgpack.unpack('\147\1\192\3'), #cmsgpack.unpack('\148\1\2\192\4') => 1, 4
        cmsgpack.unpack('') =>
        cmsgpack.unpack('\196\1a') => ! Bad data format in input.
        cmsgpack.unpack('\221\255\255\255\255') => ! Missing bytes in input.
        cmsgpack.unpack('\219\255\255\255\255') => ! Missing bytes in input.
        cmsgpack.unpack('\130\192\1') => error: table index is nil
        #cmsgpack.unpack(('\145'):rep(1000) .. '\1') => 1
        cmsgpack.unpack(('\145'):rep(1e5)) => ! stack overflow (in function mp_decode_to_lua_array)
        cmsgpack.unpack(('\129'):rep(1e5))
            => ! stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)
        cmsgpack.unpack(('\1'):rep(9000))
            => ! stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)
        "#,
    );
}

#[test]
fn unpacks_in_steps() {
    check(
        r#"
        cmsgpack.unpack_one('\7\8') => 1, 7
        cmsgpack.unpack_one('\7\8', 1) => -1, 8
        cmsgpack.unpack_limit('\7\8\9', 2) => 2, 7, 8
        cmsgpack.unpack_limit('\7\8', 0, 0) => 7, 8
        cmsgpack.unpack_limit('\7\8', 0, 1) => 1
        cmsgpack.unpack_one('\7\8', 3) => ! Start offset 3 greater than input length 2.
        cmsgpack.unpack_limit('\7\8', -1, 1)
            => ! Invalid request to unpack with offset of 1 and limit of 2.
        "#,
    );
}

#[test]
fn values_come_back() {
    check_round_trips("cmsgpack.unpack(cmsgpack.pack(value))");
}

#[test]
fn cut_input_is_an_error() {
    let source = "local packed = cmsgpack.pack({a = {1.1, 300, -70000}, b = ('x'):rep(40)})
        for len = 1, #packed - 1 do
            local _, text = pcall(cmsgpack.unpack, packed:sub(1, len))
            if text ~= 'Missing bytes in input.' then return text end
        end return 'all refused'";
    assert_eq!(run(source), "all refused");
}

#[test]
fn growth_ends_at_the_memory_limit() {
    check_out_of_memory("local t = {} for i = 1, 9 do t[i] = t end cmsgpack.pack(t)");
    check_out_of_memory("cmsgpack.unpack('\\221\\0\\1\\0\\0' .. ('\\144'):rep(65536))");
}
