use super::check;

#[test]
fn works_on_32_bits() {
    check(
        r#"
        bit.tobit(2^32 + 5), bit.tobit(2^31), bit.tobit('0x10') => 5, -2147483648, 16
        bit.tobit(1.5), bit.tobit(2.5), bit.tobit(1/0), bit.tobit(2^60 + 2^10) => 2, 2, 0, 4
        bit.bnot(0), bit.bswap(0x01020380) => -1, -2147286527
        bit.band(7, 13, -2), bit.bor(1, 2, 8), bit.bxor(5, 3, 1), bit.bor(9) => 4, 11, 7, 9
        bit.lshift(1, 33), bit.rshift(-1, 28), bit.arshift(-256, 4) => 2, 15, -16
        bit.rol(0x80000001, 1), bit.ror(1, -31) => 3, -2147483648
        bit.tohex(-2), bit.tohex(255, -4), bit.tohex(0x1234, 2), bit.tohex(1, 0), 1
            => fffffffe, 00FF, 34, , 1
        bit.tohex(65535, -2^31) => 0000FFFF
        bit.band() => ! bad argument #1 to 'band' (number expected, got no value)
        bit.band(1, 'x', {}) => ! bad argument #3 to 'band' (number expected, got table)
        bit.tohex(1, nil) => ! bad argument #2 to 'tohex' (number expected, got nil)
        "#,
    );
}
