//! The engine's scripts and function libraries, and what other clients can see of a running script.
//!
//! Whoever uses the scripts or the libraries has the gate to itself, so their locks never wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use scripting::{Functions, Policy, ScriptError, Scripts, Usage};

use crate::settings::Settings;
use crate::{CmdError, Engine};

/// How a script was started, which decides the command that can kill it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScriptKind {
    Eval,
    Function,
}

impl ScriptKind {
    /// What other clients get while a script of this kind runs long.
    pub fn busy_error(self) -> CmdError {
        let killer = self.kill_command();
        format!(
            "BUSY Redis is busy running a script. You can only call {killer} or SHUTDOWN NOSAVE."
        )
        .into()
    }

    pub fn kill_command(self) -> &'static str {
        match self {
            Self::Eval => "SCRIPT KILL",
            Self::Function => "FUNCTION KILL",
        }
    }
}

/// A script that has run for longer than `busy-reply-threshold`.
pub struct SlowScript {
    pub kind: ScriptKind,
    pub name: Vec<u8>,
    /// The command that started it.
    pub words: Vec<Vec<u8>>,
    pub started: Duration,
    pub has_written: bool,
    pub is_killed: bool,
}

pub struct Scripting {
    pub scripts: Mutex<Scripts>,
    pub functions: Mutex<Functions>,
    pub slow: Mutex<Option<SlowScript>>,
    /// Set by `DEBUG SET-DISABLE-DENY-SCRIPTS`.
    pub may_debug: AtomicBool,
    pub scripts_usage: SharedUsage,
    pub functions_usage: SharedUsage,
}

impl Scripting {
    pub fn new(settings: &Settings) -> Self {
        Self {
            scripts: Scripts::new(settings.lua_memory_limit).into(),
            functions: Functions::new(settings.lua_memory_limit).into(),
            slow: Mutex::default(),
            may_debug: AtomicBool::new(false),
            scripts_usage: SharedUsage::default(),
            functions_usage: SharedUsage::default(),
        }
    }

    /// Uses the scripts, under a memory limit of `limit_bytes`.
    #[inline]
    pub fn with_scripts<R>(&self, limit_bytes: usize, work: impl FnOnce(&mut Scripts) -> R) -> R {
        let mut scripts = self.scripts.lock();
        scripts.set_memory_limit(limit_bytes);
        let result = work(&mut scripts);
        self.scripts_usage.set(scripts.usage());
        result
    }

    /// Uses the libraries, under a memory limit of `limit_bytes`.
    #[inline]
    pub fn with_functions<R>(
        &self,
        limit_bytes: usize,
        work: impl FnOnce(&mut Functions) -> R,
    ) -> R {
        let mut functions = self.functions.lock();
        functions.set_memory_limit(limit_bytes);
        let result = work(&mut functions);
        self.functions_usage.set(functions.usage());
        result
    }
}

/// A copy of a [`Usage`] that can be read while a script runs, by the script itself too.
#[derive(Default)]
pub struct SharedUsage([AtomicUsize; 4]);

impl SharedUsage {
    #[inline]
    fn set(&self, Usage { callables, libraries, source_bytes, lua_bytes }: Usage) {
        for (shared, value) in self.0.iter().zip([callables, libraries, source_bytes, lua_bytes]) {
            shared.store(value, Ordering::Relaxed);
        }
    }

    pub fn get(&self) -> Usage {
        let [callables, libraries, source_bytes, lua_bytes] =
            self.0.each_ref().map(|shared| shared.load(Ordering::Relaxed));
        Usage { callables, libraries, source_bytes, lua_bytes }
    }
}

/// Function libraries are part of the data, so they are saved and loaded with it. These wait for
/// a function that is running, and journal nothing.
impl Engine {
    /// The source of every function library.
    pub(crate) fn function_libraries(&self) -> Vec<Arc<[u8]>> {
        self.scripting.functions.lock().libraries().map(|library| library.source.clone()).collect()
    }

    /// Loads all of `sources`, or fails and changes nothing. They were saved, so no limit applies.
    pub(crate) fn load_function_libraries(
        &self,
        sources: &[impl AsRef<[u8]>],
        policy: Policy,
    ) -> Result<(), ScriptError> {
        let load = |functions: &mut Functions| functions.restore(sources, policy, Duration::MAX);
        self.scripting.with_functions(usize::MAX, load)
    }
}

impl From<ScriptError> for CmdError {
    fn from(error: ScriptError) -> Self {
        Self::quoting("", &error.text, "")
    }
}
