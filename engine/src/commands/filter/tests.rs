use crate::transcript::check;

#[test]
fn a_bloom_filter_takes_items_and_scales() {
    check(
        r"
        a> BF.ADD b x                 | :1
        a> BF.ADD b x                 | :0
        a> BF.MADD b x y z            | *3 :0 :1 :1
        a> BF.EXISTS b y              | :1
        a> BF.MEXISTS b z w           | *2 :1 :0
        a> BF.MEXISTS no z w          | *2 :0 :0
        a> BF.CARD b                  | :3
        a> BF.CARD no                 | :0
        a> TYPE b                     | +MBbloom--
        a> OBJECT ENCODING b          | $3 raw
        a> SCAN 0 TYPE MBbloom--      | *2 $1 0 *1 $1 b
        a> BF.INFO b                  | *10 +Capacity :100 +Size :240 +Number of filters :1 +Number of items inserted :3 +Expansion rate :2
        a> BF.INFO b items            | *1 :3
        a> BF.INFO b colour           | -Invalid information value
        a> BF.INFO b size size        | -ERR wrong number of arguments for 'bf.info' command
        a> BF.INFO no                 | -ERR not found
        a> COPY b c                   | :1
        a> BF.ADD c w                 | :1
        a> BF.EXISTS b w              | :0
        a> BF.INSERT s CAPACITY 2 ERROR 0.0002 EXPANSION 3 ITEMS a b c | *3 :1 :1 :1
        a> BF.DEBUG s | *3 $6 size:3 $... bytes:8 bits:64 hashes:14 hashwidth:64 capacity:2 size:2 ratio:0.0001 $... bytes:16 bits:128 hashes:15 hashwidth:64 capacity:6 size:1 ratio:5e-05
        a> BF.RESERVE lax 0.9 10 NONSCALING | +OK
        a> BF.DEBUG lax               | *2 ... ratio:0.25
        ",
    );
}

#[test]
fn a_full_filter_says_so() {
    check(
        r"
        a> BF.RESERVE b 0.001 2 NONSCALING       | +OK
        a> BF.MADD b p q r s                     | *3 :1 :1 -ERR non scaling filter is full
        a> BF.ADD b r                            | -ERR non scaling filter is full
        a> BF.ADD b p                            | :0
        a> BF.INFO b EXPANSION                   | *1 $-1
        a> BF.INSERT z CAPACITY 1 EXPANSION 0 ITEMS p q | *2 :1 -ERR non scaling filter is full
        a> CF.RESERVE c 2 BUCKETSIZE 1 EXPANSION 0 | +OK
        a> CF.INSERT c ITEMS item1 item1 item1   | *3 :1 :1 :-1
        a> CF.ADD c item1                        | -Filter is full
        a> CF.RESERVE g 1073741824 BUCKETSIZE 1 EXPANSION 8 | +OK
        a> CF.INSERT g ITEMS x x                 | *2 :1 :1
        a> CF.ADD g x                            | -ERR Insufficient memory
        a> CONFIG SET cf-max-expansions 2        | +OK
        a> CF.INSERT m ITEMS x x x x x           | *5 :1 :1 :1 :1 :1
        a> CF.ADD m y                            | -Maximum expansions reached
        a> HELLO 3                               | %...
        a> CF.INSERT c ITEMS item1               | *1 #f
        a> CF.INSERTNX c ITEMS item1 y           | *2 :0 :-1
        ",
    );
}

#[test]
fn a_cuckoo_filter_counts_deletes_and_compacts() {
    check(
        r"
        a> CF.ADD c x                 | :1
        a> CF.ADD c x                 | :1
        a> CF.ADDNX c x               | :0
        a> CF.INSERTNX c ITEMS x y    | *2 :0 :1
        a> CF.COUNT c x               | :2
        a> CF.COUNT no x              | :0
        a> CF.DEL c x                 | :1
        a> CF.DEL c z                 | :0
        a> CF.MEXISTS c x y z         | *3 :1 :1 :0
        a> TYPE c                     | +MBbloomCF
        a> CF.INFO c | *16 +Size :1080 +Number of buckets :512 +Number of filters :1 +Number of items inserted :2 +Number of items deleted :1 +Bucket size :2 +Expansion rate :1 +Max iterations :20
        a> CF.COMPACT c               | +OK
        a> CF.INSERT c ITEMS x x x x  | *4 :1 :1 :1 :1
        a> CF.DEBUG c | $... bktsize:2 buckets:512 items:6 deletes:0 filters:2 max_iterations:20 expansion:1
        a> CF.DEL c x                 | :1
        a> CF.DEBUG c                 | $... items:5 deletes:0 filters:1 ...
        a> CF.RESERVE r 1000 EXPANSION 3 MAXITERATIONS 7 BUCKETSIZE 3 | +OK
        a> CF.DEBUG r | $... bktsize:3 buckets:512 items:0 deletes:0 filters:1 max_iterations:7 expansion:4
        ",
    );
}

#[test]
fn resp3_has_booleans_and_maps() {
    check(
        r"
        a> HELLO 3                    | %...
        a> BF.ADD b x                 | #t
        a> BF.INSERT b ITEMS x y      | *2 #f #t
        a> BF.MEXISTS b x z           | *2 #t #f
        a> BF.INFO b CAPACITY         | %1 +Capacity :100
        a> BF.INFO b                  | %5 +Capacity :100 ...
        a> CF.ADD c x                 | #t
        a> CF.ADDNX c x               | #f
        a> CF.INSERT c ITEMS x        | *1 #t
        a> CF.INSERTNX c ITEMS x y    | *2 :0 :1
        a> CF.EXISTS c x              | #t
        a> CF.COUNT c x               | :2
        a> CF.DEL c y                 | #t
        a> CF.INFO c                  | %8 +Size :1080 ...
        a> CF.SCANDUMP c 1025         | *2 :0 _
        ",
    );
}

#[test]
fn bad_arguments_make_nothing() {
    check(
        r"
        a> BF.RESERVE k x x                       | -ERR bad error rate
        a> BF.RESERVE k 1 x                       | -ERR error rate must be in the range (0.000000, 1.000000)
        a> BF.RESERVE k 0.1 x                     | -ERR bad capacity
        a> BF.RESERVE k 0.1 0                     | -ERR capacity must be in the range [1, 1073741824]
        a> BF.RESERVE k 0.1 9 EXPANSION           | -ERR no expansion
        a> BF.RESERVE k 0.1 9 EXPANSION x         | -ERR bad expansion
        a> BF.RESERVE k 0.1 9 EXPANSION -1        | -ERR expansion must be in the range [0, 32768]
        a> BF.RESERVE k 0.1 9 EXPANSION 2 NONSCALING | -Nonscaling filters cannot expand
        a> BF.RESERVE k 0.1 9 a b c d             | -ERR wrong number of arguments for 'bf.reserve' command
        a> BF.RESERVE k 1e-9 1073741824           | -ERR Insufficient memory to create filter
        a> BF.RESERVE k 5e-324 1                  | -ERR could not create filter
        a> BF.INSERT k NOCREATE ITEMS x           | -ERR not found
        a> BF.INSERT k CAPACITY 0 ITEMS x         | -Bad capacity
        a> BF.INSERT k ERROR 0 ITEMS x            | -Bad error rate
        a> BF.INSERT k EXPANSION 32769 ITEMS x    | -Bad expansion
        a> BF.INSERT k what ITEMS x               | -Unknown argument received
        a> BF.INSERT k NONSCALING ITEMS           | -ERR wrong number of arguments for 'bf.insert' command
        a> BF.INSERT k NONSCALING CAPACITY        | -ERR wrong number of arguments for 'bf.insert' command
        a> CF.RESERVE k x                         | -Bad capacity
        a> CF.RESERVE k 3                         | -Capacity must be in the range [2 * BUCKETSIZE, 1073741824]
        a> CF.RESERVE k 9 BUCKETSIZE              | -ERR wrong number of arguments for 'cf.reserve' command
        a> CF.RESERVE k 9 x BUCKETSIZE            | -Couldn't parse BUCKETSIZE
        a> CF.RESERVE k 9 BUCKETSIZE 256          | -BUCKETSIZE: value must be in the range [1, 255]
        a> CF.RESERVE k 9 EXPANSION x MAXITERATIONS 0 | -MAXITERATIONS: value must be in the range [1, 65535]
        a> CF.INSERT k CAPACITY 3 ITEMS x         | -Capacity must be in the range [cf-bucket-size * 2, 1073741824]
        a> CF.INSERTNX k NOCREATE ITEMS x         | -ERR not found
        a> CF.DEL k x                             | -Not found
        a> CF.COMPACT k                           | -Cuckoo filter was not found
        a> DBSIZE                                 | :0
        ",
    );
}

#[test]
fn other_types_are_left_alone() {
    check(
        r"
        a> SET s v                | +OK
        a> BF.RESERVE b 0.1 9     | +OK
        a> BF.RESERVE b 0.1 9     | -ERR item exists
        a> CF.RESERVE b 9         | -WRONGTYPE ...
        a> CF.ADD b x             | -WRONGTYPE ...
        a> GET b                  | -WRONGTYPE ...
        a> BF.ADD s x             | -WRONGTYPE ...
        a> BF.CARD s              | -WRONGTYPE ...
        a> CF.INFO s              | -WRONGTYPE ...
        a> BF.LOADCHUNK s 1 x     | -WRONGTYPE ...
        a> BF.EXISTS s x          | :0
        a> CF.COUNT b x           | :0
        a> CF.DEL b x             | -Not found
        ",
    );
}

#[test]
fn the_journal_holds_the_shape_that_the_settings_gave() {
    check(
        r"
        a> CONFIG SET bf-error-rate 0       | -ERR CONFIG SET failed ...
        a> CONFIG SET bf-error-rate 0.5 bf-initial-size 7 bf-expansion-factor 0 | +OK
        a> CONFIG GET bf-error-rate         | *2 $13 bf-error-rate $4 0.25
        a> BF.ADD b x                       | :1
        a> BF.ADD b x                       | :0
        a> BF.INFO b                        | *10 +Capacity :7 ... +Expansion rate $-1
        journal                             | MULTI; SELECT 0; BF.LOADCHUNK b 1 ...; bf.add b x; EXEC
        a> CONFIG SET cf-initial-size 8 cf-bucket-size 4 cf-max-iterations 5 cf-expansion-factor 2 | +OK
        a> CF.RESERVE r 8                   | +OK
        journal                             | CF.LOADCHUNK r 1 ...\x04\x00\x05\x00\x02\x00
        a> CF.ADD c x                       | :1
        a> CF.ADDNX c x                     | :0
        a> CF.DEL c y                       | :0
        a> CF.DEL c x                       | :1
        journal                             | MULTI; CF.LOADCHUNK c 1 ...\x04\x00\x05\x00\x02\x00; cf.add c x; EXEC; CF.DEL c x
        a> CONFIG SET cf-bucket-size 5      | +OK
        a> CF.ADD d x                       | -ERR Could not create filter
        ",
    );
}

#[test]
fn an_insertion_is_journalled_even_when_the_count_of_items_can_rise_no_more() {
    let z7 = r"\x00".repeat(7);
    let header = format!(r"{z7}\x01\x04{z7}\x00{z7}\x01{z7}\x02\x00\x14\x00\x01\x00");
    check(&format!(
        r#"
        a> CF.LOADCHUNK c 1 "{header}" | +OK
        a> CF.INSERT c ITEMS x         | *1 :1
        journal                        | ...; CF.INSERT c ITEMS x
        "#
    ));
}

#[test]
fn dumps_load_and_misplaced_pieces_are_refused() {
    let zeros = |count| r"\x00".repeat(count);
    let (z3, z7) = (zeros(3), zeros(7));
    let bloom = format!(
        r"\x01{z7}\x01{z3}\x05{z3}\x02{z3}\x08{z7}@{z7}\x01{z7}\x9a\x99\x99\x99\x99\x99\xa9?J\xf7\xd4\x9e\xde\xf0\x18@\x05{z3}\n{z7}\x00"
    );
    let (bits, cells) = (r"\x01\x08\x00\x80\x00\x04 \x00", format!(r"\x00{z3}\x07{z3}"));
    let cuckoo = format!(r"\x01{z7}\x04{z7}\x00{z7}\x01{z7}\x02\x00\x14\x00\x01\x00");
    check(&format!(
        r#"
        a> BF.LOADCHUNK b 9 "{bits}"    | -ERR not found
        a> BF.LOADCHUNK b 1 "{bloom}x"  | -ERR received bad data
        a> BF.LOADCHUNK b 1 "{bloom}"   | +OK
        a> BF.LOADCHUNK b 1 "{bloom}"   | -ERR received bad data
        a> BF.LOADCHUNK b 10 "{bits}"   | -ERR invalid chunk - Too big for current filter
        a> BF.LOADCHUNK b 17 "{bits}"   | -ERR invalid offset - no link found
        a> BF.LOADCHUNK b -9 "{bits}"   | -ERR received bad data
        a> BF.LOADCHUNK b x x           | -ERR Second argument must be numeric
        a> BF.LOADCHUNK b 9 "{bits}"    | +OK
        a> BF.MEXISTS b item1 item2     | *2 :1 :0
        a> BF.SCANDUMP b 0              | *2 :1 $73 {bloom}
        a> BF.SCANDUMP b 1              | *2 :9 $8 {bits}
        a> BF.SCANDUMP b 9              | *2 :0 $0
        a> BF.SCANDUMP b -9223372036854775808 | *2 :0 $0
        a> BF.SCANDUMP b x              | -Second argument must be numeric
        a> CF.LOADCHUNK c 1 short       | -Invalid header
        a> CF.LOADCHUNK c 1 {letters}   | -Couldn't create filter!
        a> CF.LOADCHUNK c 0 x           | -Invalid position
        a> CF.LOADCHUNK c 1 "{cuckoo}"  | +OK
        a> CF.LOADCHUNK c 1 "{cuckoo}"  | -ERR item exists
        a> CF.LOADCHUNK c 9223372036854775807 x | -Couldn't load chunk!
        a> CF.LOADCHUNK c 9 "{cells}"   | +OK
        a> CF.SCANDUMP c 0              | *2 :1 $38 {cuckoo}
        a> CF.SCANDUMP c 1              | *2 :9 $8 {cells}
        a> CF.SCANDUMP c 9              | *2 :0 $-1
        a> CF.SCANDUMP c -1             | -Invalid position
        a> CF.DEL c item1               | :1
        a> CF.SCANDUMP c 0              | *2 :0 $-1
        "#,
        letters = "x".repeat(38),
    ));
}
