//! One command at a time from an embedding program, beside the engine's own time for it.

use std::hint::black_box;
use std::time::Instant;

use server_bin::Server;

use crate::{connect, render, serve, start};

const CALLS: u32 = 200_000;
const ROUNDS: usize = 9;
const COMMANDS: [&str; 3] = ["SET key 0123456789abcdefghijklmnopqrstuv", "GET key", "INCR number"];

pub fn run(is_chosen: impl Fn(&str) -> bool) {
    if !is_chosen("calls") {
        return;
    }
    println!(
        "\n| One at a time | `Client::call`, ns | As a connection's bytes, ns |\n|---|--:|--:|"
    );
    let server = Server::start("port 0").expect("it starts");
    let (mut client, mut session) = (server.client().expect("it runs"), connect(&start(2)));
    for command in COMMANDS {
        let (words, mut bytes) = (Vec::from_iter(command.split(' ')), Vec::new());
        render(&mut bytes, command, || 0);
        let called = nanos_each(|| _ = black_box(client.call(&words).expect("it works")));
        let served = nanos_each(|| serve(&mut session, &bytes));
        println!("| {} | {called} | {served} |", words[0]);
    }
}

fn nanos_each(mut call: impl FnMut()) -> u128 {
    let mut rounds = [(); ROUNDS].map(|()| {
        let started = Instant::now();
        (0..CALLS).for_each(|_| call());
        started.elapsed() / CALLS
    });
    rounds.select_nth_unstable(ROUNDS / 2).1.as_nanos()
}
