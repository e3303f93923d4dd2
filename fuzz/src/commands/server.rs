//! An engine for fuzzing: on a fake clock, with low limits, and with no disk and no way to connect.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use engine::settings::{Setting, Settings};
use engine::{CommandTable, Engine, Host};

use super::grammar;
use crate::memory;

pub const START_MS: u64 = 1_700_000_000_000;

/// These bound the work that one short command can ask for.
const LIMITS: &[[&str; 2]] = &[
    ["threads", "1"],
    ["save", ""],
    ["appendonly", "no"],
    ["proto-max-bulk-len", "1mb"],
    ["lua-memory-limit", "1mb"],
    ["client-output-buffer-limit", "normal 128kb 0 0 pubsub 128kb 0 0"],
];

/// It keeps the other defaults of [`Host`], so it reaches no file, socket or process.
pub struct FakeHost {
    pub passed_ms: AtomicU64,
    used_bytes_at_start: usize,
}

impl Default for FakeHost {
    fn default() -> Self {
        Self { passed_ms: AtomicU64::new(0), used_bytes_at_start: memory::used_bytes() }
    }
}

impl Host for FakeHost {
    fn now(&self) -> Duration {
        Duration::from_millis(START_MS + self.passed_ms.load(Ordering::Relaxed))
    }

    fn used_memory(&self) -> usize {
        memory::used_bytes().saturating_sub(self.used_bytes_at_start)
    }

    fn counts_allocations(&self) -> bool {
        true
    }
}

pub fn settings() -> Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
        let mut settings = Settings::default();
        for [name, value] in LIMITS {
            settings.set(Setting::find(name.as_bytes()).unwrap(), value.as_bytes()).unwrap();
        }
        settings
    });
    SETTINGS.clone()
}

pub fn engine(settings: Settings, host: Arc<FakeHost>) -> Arc<Engine> {
    static COMMANDS: LazyLock<CommandTable> =
        LazyLock::new(|| CommandTable::built_in_among(&grammar::top_level_names(), &[]));
    Engine::with_host(settings, COMMANDS.clone(), host)
}

/// Its data, as an RDB file.
pub fn snapshot(engine: &Engine) -> Vec<u8> {
    let (turn, mut file) = (engine.ask_for_snapshot(), Vec::new());
    turn.start(engine, || ()).0.write_rdb(&mut file, &[]).unwrap();
    file
}
