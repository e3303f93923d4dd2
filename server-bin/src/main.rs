//! `server-bin [redis.conf] [--name value ...]`, or `server-bin check FILE`

use std::process::ExitCode;

use server_bin::allocator::{Counting, Mimalloc};

#[global_allocator]
static ALLOCATOR: Counting<Mimalloc> = Counting(Mimalloc);

fn main() -> ExitCode {
    server_bin::process::main()
}
