use super::{check, check_out_of_memory};

#[test]
fn packs() {
    check(
        r#"
        struct.pack('>hI3<hI3', -2, 1, -2, 1) => \xff\xfe\x00\x00\x01\xfe\xff\x01\x00\x00
        struct.pack('>f<d', 1.5, 1.5) => ?\xc0\x00\x00\x00\x00\x00\x00\x00\x00\xf8?
        struct.pack('c0 s c2 x', 'ab', 'cd', 123) => abcd\x0012\x00
        struct.pack('<!4 bi bh', 1, 2, 3, 4) => \x01\x00\x00\x00\x02\x00\x00\x00\x03\x00\x04\x00
        struct.pack('>i10', -2) => \x00\x00\xff\xff\xff\xff\xff\xff\xff\xfe
        struct.pack('>L', 1.5 * 2^63) => \xc0\x00\x00\x00\x00\x00\x00\x00
        struct.pack('bb', 1) => ! bad argument #3 to 'pack' (number expected, got nil)
        struct.pack('c3', 'ab') => ! bad argument #3 to 'pack' (string too short)
        struct.pack('i33', 1) => ! integral size 33 is larger than limit of 32
        struct.pack('!3') => ! alignment 3 is not a power of 2
        struct.pack('z') => ! bad argument #1 to 'pack' (invalid format option 'z')
        "#,
    );
}

#[test]
fn unpacks() {
    check(
        r#"
        struct.unpack('>hH<i3', '\255\254\255\254\0\0\128') => -2, 65534, -8388608, 8
        struct.unpack('>fd', struct.pack('>fd', 0.5, 0.1)) => 0.5, 0.1, 13
        struct.unpack('bc0 s x c1', '\2abcd\0-e') => ab, cd, e, 9
        struct.unpack('!<bi', '-\1--\2\0\0\0', 2) => 1, 2, 9
        struct.unpack('i0', '') => 0, 1
        struct.unpack('b', 'a', 0) => ! bad argument #3 to 'unpack' (offset must be 1 or greater)
        struct.unpack('b', 'a', -1) => ! bad argument #2 to 'unpack' (data string too short)
        struct.unpack('bc0', '\255abc') => ! bad argument #2 to 'unpack' (data string too short)
        struct.unpack('c0', '1') => ! format 'c0' needs a previous size
        struct.unpack('s', 'ab') => ! unfinished string in data
        struct.unpack(('b'):rep(9000), ('a'):rep(9000)) => ! stack overflow (too many results)
        "#,
    );
}

#[test]
fn measures() {
    check(
        r#"
        struct.size('bd'), struct.size('!bd'), struct.size('!4bi3'), struct.size('bz\0s')
            => 9, 16, 6, 1
        struct.size('c2000000000c2000000000') => 4000000000
        struct.size('c2147483648') => ! integral size overflow
        struct.size('s') => ! bad argument #1 to 'size' (option 's' has no fixed size)
        struct.size('c0') => ! bad argument #1 to 'size' (option 'c0' has no fixed size)
        struct.size('-') => ! bad argument #1 to 'size' (invalid format option '-')
        "#,
    );
}

#[test]
fn output_counts_as_memory() {
    check_out_of_memory("local s = ('a'):rep(2e5) struct.pack('ssssss', s, s, s, s, s, s)");
}
