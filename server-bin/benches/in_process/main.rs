//! What is measured without a socket: `cargo run --release --example in_process -- [FILTER]`.
//!
//! It lives beside the server so that it runs on the server's allocator.

mod calls;
mod pauses;
mod scaling;

use std::path::Path;
use std::sync::Arc;

use engine::settings::Settings;
use engine::{Allocator, CommandTable, Engine, Host, Next, Peer, Session};
use persist::disk::RealDisk;
use server_bin::allocator::{self, Counting, Mimalloc};

#[global_allocator]
static ALLOCATOR: Counting<Mimalloc> = Counting(Mimalloc);

struct LikeTheServer;

impl Host for LikeTheServer {
    fn used_memory(&self) -> usize {
        allocator::allocated_bytes()
    }

    fn allocator(&self) -> Option<&dyn Allocator> {
        Some(&Mimalloc)
    }
}

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let is_chosen = |name: &str| name.to_lowercase().contains(&filter.to_lowercase());
    calls::run(is_chosen);
    scaling::run(is_chosen);
    pauses::run(is_chosen);
}

fn start(threads: usize) -> Arc<Engine> {
    start_with(threads, Settings::default())
}

/// With the AOF on, in `dir`, and neither saves nor rewrites.
fn start_with_aof(threads: usize, dir: &Path) -> Arc<Engine> {
    let mut settings = Settings::default();
    (settings.dir, settings.auto_aof_rewrite_percentage) = (dir.into(), 0);
    let engine = start_with(threads, settings);
    let recovery = engine.attach_disk(Arc::new(RealDisk));
    recovery.and_then(|recovery| recovery.run()).expect("the folder is new");
    engine
}

fn start_with(threads: usize, mut settings: Settings) -> Arc<Engine> {
    settings.threads = threads;
    let engine = Engine::with_host(settings, CommandTable::built_in(), Arc::new(LikeTheServer));
    allocator::tend_in_background(&engine).expect("a thread starts");
    engine
}

fn connect(engine: &Arc<Engine>) -> Session {
    engine.connect(Peer::in_process()).expect("there are few clients")
}

/// Appends a command, with `index` as ten digits in place of each `{}`, and unpadded for `{#}`.
fn render(out: &mut Vec<u8>, template: &str, mut index: impl FnMut() -> usize) {
    let fill = |word: &str| match word.contains("{#}") {
        true => word.replace("{#}", &index().to_string()),
        false if word.contains("{}") => word.replace("{}", &format!("{:010}", index())),
        false => word.to_owned(),
    };
    resp_proto::write_command(out, &template.split(' ').map(fill).collect::<Vec<_>>());
}

/// Runs `input` as a connection would, and drops the replies.
fn serve(session: &mut Session, mut input: &[u8]) {
    while !input.is_empty() {
        let progress = session.serve(input);
        input = &input[progress.consumed..];
        if let Next::Wait(wait) = progress.next {
            wait.block();
        }
        let replies = session.replies();
        assert!(!bytes::Buf::chunk(replies).starts_with(b"-"), "{:?}", replies.drain());
        let unsent = replies.len();
        session.note_sent(unsent);
    }
}
