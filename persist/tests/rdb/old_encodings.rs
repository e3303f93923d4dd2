//! Encodings that we read and never write, assembled here byte by byte.

pub fn string(bytes: &[u8]) -> Vec<u8> {
    [&[0x80][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn ziplist(elements: &[&[u8]]) -> Vec<u8> {
    let (mut body, mut before) = (Vec::new(), 0u32);
    for element in elements {
        let start = body.len();
        match before {
            ..254 => body.push(before as u8),
            _ => body.extend([254].into_iter().chain(before.to_le_bytes())),
        }
        body.extend(*element);
        before = (body.len() - start) as u32;
    }
    let len = 11 + body.len() as u32;
    let header = [len.to_le_bytes(), (len - 1 - before).to_le_bytes()].concat();
    string(&[&header[..], &(elements.len() as u16).to_le_bytes(), &body, b"\xff"].concat())
}

/// A listpack of `words`, each a number below 128 or short text.
pub fn listpack(words: &str) -> Vec<u8> {
    let pack = |word: &str| match word.parse() {
        Ok(number @ ..128u8) => vec![number, 1],
        _ => [&[0x80 | word.len() as u8], word.as_bytes(), &[word.len() as u8 + 1]].concat(),
    };
    framed(&words.split(' ').flat_map(pack).collect::<Vec<_>>(), words.split(' ').count() as u16)
}

fn framed(body: &[u8], count: u16) -> Vec<u8> {
    let len = (7 + body.len() as u32).to_le_bytes();
    string(&[&len[..], &count.to_le_bytes(), body, b"\xff"].concat())
}

pub fn raw_id(ms: u8) -> [u8; 16] {
    (u128::from(ms) << 64).to_be_bytes()
}

/// Each value with its version, and its contents joined by `|`.
pub fn fixtures() -> Vec<(u16, Vec<u8>, String)> {
    let (long, huge) = ("x".repeat(300), "y".repeat(16_378));
    let time = |ms: i64| ms.to_le_bytes();
    let numbers = ziplist(&[
        b"\xf1",
        b"\xfd",
        b"\xfe\x80",
        b"\xc0\x00\x80",
        b"\xf0\xff\xff\x7f",
        b"\xd0\0\0\0\x80",
        b"\xe0\0\0\0\0\x01\0\0\0",
    ]);
    let texts = ziplist(&[&[b"\x41\x2c", long.as_bytes()].concat(), b"\x80\0\0\0\x01z", b"\x00"]);
    let zipmap =
        [b"\x02\x01a\x01\x02b??\x01c\xfe\x2c\x01\0\0\0", long.as_bytes(), b"\xff"].concat();
    let padded = [b"\xf0\xfa\x3f\0\0", huge.as_bytes(), b"\x00\xff\xff"].concat();
    // Three entries: one with the node's names, one deleted, and one with its own.
    let node = listpack("2 1 1 f 0 2 0 0 a 4 3 1 0 b 4 0 2 0 1 g c 6");
    let log = [b"\x01", &string(&raw_id(5))[..], &node, b"\x02\x07\x00"].concat();
    let pending =
        [b"\x01", &raw_id(5)[..], &time(8), b"\x02\x01\x01c", &time(9), b"\x01", &raw_id(5)];
    let stream = |deleted, added, read, lag| {
        format!(
            "last 7-0, deleted {deleted}-0, added {added}|5-0 f=a|7-0 g=c|\
             group g at 5-0, read Some({read}), lag {lag}|consumer c 9 Some(9)|5-0 8 x2"
        )
    };
    let fixtures: [(u16, &[&[u8]], &str); _] = [
        (1, &[b"\x00\xc3\x05\x0a\x00a\xe0\x00\x00"], "aaaaaaaaaa"),
        (1, &[b"\x00\xc2\x00\x00\x00\x80"], "-2147483648"),
        (1, &[b"\x01\x02\x01a\xc0\xff"], "a|-1"),
        (1, &[b"\x02\x02\x012\xc0\x01"], "1|2"),
        (1, &[b"\x03\x03\x01a\xfe\x01b\xff\x01c\x041e-1"], "b=-inf|c=0.1|a=inf"),
        (1, &[b"\x04\x02\x01b\x01x\x01a\x01y"], "b=x|a=y"),
        (2, &[b"\x09", &string(&zipmap)], &format!("a=b|c={long}")),
        (2, &[b"\x0a", &numbers], "0|12|-128|-32768|8388607|-2147483648|4294967296"),
        (2, &[b"\x0b", &string(b"\x04\0\0\0\x02\0\0\0\xff\xff\xff\xff\0\0\x01\0")], "-1|65536"),
        (2, &[b"\x0c", &ziplist(&[b"\x01a", b"\x031.5", b"\x01b", b"\xf3"])], "a=1.5|b=2"),
        (4, &[b"\x0d", &ziplist(&[b"\x01a", b"\xf2"])], "a=1"),
        (7, &[b"\x0e\x03", &texts, &ziplist(&[]), &ziplist(&[b"\x017"])], &format!("{long}|z||7")),
        (9, &[b"\x0f", &log, b"\x01\x01g\x05\x00", &pending.concat()], &stream(0, 2, 1, "Some(1)")),
        (
            10,
            &[b"\x13", &log, b"\x05\0\x06\0\x03\x01\x01g\x05\x00\x01", &pending.concat()],
            &stream(6, 3, 1, "None"),
        ),
        (10, &[b"\x11", &listpack("a -inf b 3 c 4.5")], "a=-inf|b=3|c=4.5"),
        (10, &[b"\x12\x02\x01\x01p\x02", &framed(&padded, u16::MAX)], &format!("p|{huge}")),
        (12, &[b"\x16\x02\x00\x01a\x01x\x09\x01b\x01y"], "b=y@9|a=x"),
        (12, &[b"\x17", &listpack("b y 9 a x 0")], "b=y@9|a=x"),
        (80, &[b"\x16\x02\x01a\x01x", &time(-1), b"\x01b\x01y", &time(9)], "b=y@9|a=x"),
    ];
    fixtures.map(|(version, parts, expected)| (version, parts.concat(), expected.into())).into()
}
