//! An engine on a simulated disk.

mod faults;
mod recovery;
mod running;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use persist::disk::SimulatedDisk;
use resp_proto::Frame;

use crate::settings::{Setting, Settings};
use crate::{CommandTable, Engine, Host, Peer, Session};

const INCREMENT: &str = "appendonlydir/appendonly.aof.1.incr.aof";
/// When every engine starts.
const START_MS: u64 = 1_700_000_000_000;

struct FakeClock {
    ms: AtomicU64,
    /// How far each reading moves it on.
    step_ms: AtomicU64,
}

impl Host for FakeClock {
    fn now(&self) -> Duration {
        Duration::from_millis(
            self.ms.fetch_add(self.step_ms.load(Ordering::Relaxed), Ordering::Relaxed),
        )
    }

    fn used_memory(&self) -> usize {
        1000
    }
}

struct Server {
    engine: Arc<Engine>,
    clock: Arc<FakeClock>,
    client: Session,
}

impl Server {
    /// `settings` is names and values, between spaces.
    fn try_start(disk: &SimulatedDisk, settings: &str) -> Result<Self, String> {
        let mut all = Settings::default();
        let words = format!("threads 1 enable-debug-command yes {settings}");
        for [name, value] in words.split_whitespace().collect::<Vec<_>>().as_chunks().0 {
            all.set(Setting::find(name.as_bytes()).unwrap(), value.as_bytes()).unwrap();
        }
        all.is_appendonly_stated = settings.contains("appendonly ");
        let clock = Arc::new(FakeClock { ms: START_MS.into(), step_ms: 0.into() });
        let engine = Engine::with_host(all, CommandTable::built_in(), clock.clone());
        let started = engine.attach_disk(Arc::new(disk.clone())).and_then(|it| it.run());
        started.map_err(|error| error.to_string())?;
        Ok(Self { client: engine.connect(Peer::in_process()).unwrap(), engine, clock })
    }

    #[track_caller]
    fn start(disk: &SimulatedDisk, settings: &str) -> Self {
        Self::try_start(disk, settings).unwrap()
    }

    /// The reply as text, with spaces between its parts.
    fn ask(&mut self, command: &str) -> String {
        fn show(frame: &Frame) -> String {
            match frame {
                Frame::Int(number) => number.to_string(),
                Frame::Array(items) => items.iter().map(show).collect::<Vec<_>>().join(" "),
                Frame::Error(text) => format!("-{}", String::from_utf8_lossy(text)),
                other => String::from_utf8_lossy(other.as_bytes().unwrap_or(b"nil")).into(),
            }
        }
        show(&self.client.call(&command.split(' ').collect::<Vec<_>>()).expect("a reply"))
    }

    fn shows(&mut self, field: &str) -> bool {
        self.ask("INFO persistence").lines().any(|line| line == field)
    }

    fn pass(&self, time: Duration) {
        self.clock.ms.fetch_add(time.as_millis() as u64, Ordering::Relaxed);
    }

    #[track_caller]
    fn wait_until(&mut self, mut is_so: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !is_so(self) {
            assert!(
                started.elapsed() < Duration::from_secs(120),
                "{}",
                self.ask("INFO persistence")
            );
            self.engine.persistence.aof.wake_keeper();
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    fn await_rewrite(&mut self) {
        self.wait_until(|this| {
            let rewrites = this.engine.persistence.aof.report(&this.engine).rewrites;
            !rewrites.is_running() && !rewrites.is_scheduled()
        });
    }
}

fn resp(commands: &str) -> Vec<u8> {
    let mut out = Vec::new();
    for command in commands.split(';') {
        resp_proto::write_command(&mut out, &command.split_whitespace().collect::<Vec<_>>());
    }
    out
}
