//! The log: `tracing` events as lines, on standard output or in the `logfile`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use engine::settings::{LogLevel, Settings};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Registry, fmt, reload};

/// A handle on the process's log.
pub struct Log(reload::Handle<LevelFilter, Registry>);

impl Log {
    pub fn start(settings: &Settings) -> anyhow::Result<Self> {
        let file = settings.logfile.clone();
        if let Some(path) = &file {
            open(path).with_context(|| format!("cannot open the log file {path:?}"))?;
        }
        // Opening the file for each line follows a log rotation without any signal.
        let writer = move || -> Box<dyn Write> {
            match file.as_deref().map(open) {
                Some(Ok(file)) => Box::new(file),
                Some(Err(_)) => Box::new(io::stderr()),
                None => Box::new(io::stdout()),
            }
        };
        let (level, handle) = reload::Layer::new(filter(settings.loglevel));
        // Reporting a failed write would itself write, and panic if that failed too.
        let lines = fmt::layer().with_target(false).with_writer(writer).log_internal_errors(false);
        tracing::subscriber::set_global_default(Registry::default().with(level).with(lines))?;
        Ok(Self(handle))
    }

    pub fn set_level(&self, level: LogLevel) {
        self.0.reload(filter(level)).expect("the global subscriber is never dropped");
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

fn filter(level: LogLevel) -> LevelFilter {
    match level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    }
}
