//! Memory goes back to the system, with no setting changed.

use crate::harness::{Server, encode, eventually};

const MB: usize = 1 << 20;

#[test]
fn an_idle_server_shrinks_after_scattered_deletions_and_after_a_flush() {
    const KEYS: usize = 12_000;
    let server = Server::start(&["--save", ""]);
    let mut client = server.connect();
    let empty = client.info("allocator_resident");
    let value = |key: usize| key.to_string().repeat(3000)[..3000].to_owned();
    let mut call_each = |commands: Vec<String>| {
        for batch in commands.chunks(1000) {
            client.send(batch.iter().map(|it| encode(it)).collect::<Vec<_>>().concat());
            batch.iter().for_each(|_| _ = client.reply());
        }
    };
    call_each((0..KEYS).map(|key| format!("SET {key} {}", value(key))).collect());
    call_each((0..KEYS).filter(|key| key % 4 > 0).map(|key| format!("DEL {key}")).collect());

    // Of 36 MB, 9 are left, and no page is empty.
    eventually("defragmentation", || client.info("allocator_resident") < empty + 16 * MB);
    assert!(client.info("active_defrag_key_hits") > 0);
    for key in (0..KEYS).step_by(4) {
        assert_eq!(client.call(&format!("GET {key}")).as_bytes(), Some(value(key).as_bytes()));
    }
    client.call("FLUSHALL");
    eventually("the release", || client.info("allocator_resident") < empty + 5 * MB);
}
