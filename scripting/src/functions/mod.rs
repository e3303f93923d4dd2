//! Function libraries: named code that registers functions when it loads, and is part of the data.

mod loading;
mod register;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

pub(crate) use self::register::{Registered, register_function};
use crate::lua::Ref;
use crate::sandbox::{Kind, Sandbox};
use crate::{Callable, Flags, ScriptError, Usage};

/// Redis says this of a function's name too.
const BAD_NAME: &str = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

/// A function that a library has registered.
#[derive(Debug, Clone)]
pub struct Function {
    /// Callers may spell it in any case.
    pub name: String,
    /// What its author says of it.
    pub description: Option<Vec<u8>>,
    /// What it declares.
    pub flags: Flags,
    code: Ref,
}

/// A library that has loaded.
#[derive(Debug)]
pub struct Library {
    /// As in its `#!` line.
    pub name: String,
    /// All its text, from which it can be loaded again.
    pub source: Arc<[u8]>,
    /// In the order in which it registered them.
    pub functions: Vec<Function>,
}

/// What becomes of the libraries that are there when others are loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// They stay, and a name that is taken is an error.
    Append,
    /// One whose name is taken gives way.
    Replace,
    /// They all go.
    Flush,
}

/// The libraries, and the sandbox that runs their functions.
pub struct Functions {
    /// Made for the first library.
    sandbox: Option<Sandbox>,
    limit_bytes: usize,
    libraries: BTreeMap<String, Library>,
    /// By name in lower case, each with the name of its library.
    functions: AHashMap<Vec<u8>, (Function, String)>,
    source_bytes: usize,
}

impl Functions {
    /// No libraries yet. They may take `limit_bytes` of memory; at most 2 GiB.
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            sandbox: None,
            limit_bytes,
            libraries: BTreeMap::new(),
            functions: AHashMap::new(),
            source_bytes: 0,
        }
    }

    /// Changes the limit that [`Self::new`] set.
    #[inline]
    pub fn set_memory_limit(&mut self, limit_bytes: usize) {
        self.limit_bytes = limit_bytes;
        self.sandbox.iter_mut().for_each(|sandbox| sandbox.set_memory_limit(limit_bytes));
    }

    /// Loads one library and gives its name, as for `FUNCTION LOAD`. Its code may run for `timeout`.
    pub fn load(
        &mut self,
        source: &[u8],
        policy: Policy,
        timeout: Duration,
    ) -> Result<String, ScriptError> {
        let (name, _) = loading::split_header(source)?;
        if policy == Policy::Append && self.libraries.contains_key(&name) {
            return Err(ScriptError::new(format!("ERR Library '{name}' already exists")));
        }
        self.restore(&[source], policy, timeout).map(|()| name)
    }

    /// Loads all of `sources`, or fails and changes nothing. The code of each may run for `timeout`.
    pub fn restore(
        &mut self,
        sources: &[impl AsRef<[u8]>],
        policy: Policy,
        timeout: Duration,
    ) -> Result<(), ScriptError> {
        let mut new = BTreeMap::new();
        let outcome = sources
            .iter()
            .try_for_each(|source| self.prepare(source.as_ref(), policy, timeout, &mut new))
            .and_then(|()| self.check_function_names(&new, policy));
        if let Err(error) = outcome {
            new.into_values().for_each(|library| self.release(library));
            return Err(error);
        }

        let outgoing = if policy == Policy::Flush { &self.libraries } else { &new };
        for name in outgoing.keys().cloned().collect::<Vec<_>>() {
            self.delete(name.as_bytes());
        }
        for library in new.values() {
            self.source_bytes += library.source.len();
            let entry = |function: &Function| {
                (lower(&function.name), (function.clone(), library.name.clone()))
            };
            self.functions.extend(library.functions.iter().map(entry));
        }
        self.libraries.extend(new);
        Ok(())
    }

    /// Removes a library, and says whether there was one of that `name`.
    pub fn delete(&mut self, name: &[u8]) -> bool {
        let Some(library) = str::from_utf8(name).ok().and_then(|name| self.libraries.remove(name))
        else {
            return false;
        };
        for function in &library.functions {
            self.functions.remove(&lower(&function.name));
        }
        self.source_bytes -= library.source.len();
        self.release(library);
        true
    }

    /// Removes all libraries, and frees the sandbox.
    pub fn flush(&mut self) {
        *self = Self::new(self.limit_bytes);
    }

    /// The function of this `name`, as for `FCALL`.
    #[inline]
    pub fn find(&mut self, name: &[u8]) -> Option<Callable<'_>> {
        let mut name = SmallVec::<[u8; 64]>::from_slice(name);
        name.make_ascii_lowercase();
        let (Function { name, flags, code, .. }, _) = self.functions.get(&name[..])?;
        Some(Callable {
            sandbox: self.sandbox.as_mut()?,
            code: *code,
            name: name.as_bytes(),
            flags: Some(*flags),
        })
    }

    /// The libraries, by name.
    pub fn libraries(&self) -> impl ExactSizeIterator<Item = &Library> {
        self.libraries.values()
    }

    /// How much it holds.
    #[inline]
    pub fn usage(&self) -> Usage {
        Usage {
            callables: self.functions.len(),
            libraries: self.libraries.len(),
            source_bytes: self.source_bytes,
            lua_bytes: self.sandbox.as_ref().map_or(0, |sandbox| sandbox.lua.used_bytes()),
        }
    }

    /// Runs the code of a library, and adds the library to `new`.
    fn prepare(
        &mut self,
        source: &[u8],
        policy: Policy,
        timeout: Duration,
        new: &mut BTreeMap<String, Library>,
    ) -> Result<(), ScriptError> {
        let (name, code) = loading::split_header(source)?;
        if new.contains_key(&name) || policy == Policy::Append && self.libraries.contains_key(&name)
        {
            return Err(ScriptError::new(format!("ERR Library {name} already exists")));
        }
        let functions = loading::run_library(self.sandbox(), code, timeout)?;
        new.insert(name.clone(), Library { name, source: source.into(), functions });
        Ok(())
    }

    fn check_function_names(
        &self,
        new: &BTreeMap<String, Library>,
        policy: Policy,
    ) -> Result<(), ScriptError> {
        let mut seen = AHashSet::new();
        let stays = |(_, library): &(Function, String)| {
            policy != Policy::Flush && !new.contains_key(library)
        };
        for Function { name, .. } in new.values().flat_map(|library| &library.functions) {
            if self.functions.get(&lower(name)).is_some_and(stays) || !seen.insert(lower(name)) {
                return Err(ScriptError::new(format!("ERR Function {name} already exists")));
            }
        }
        Ok(())
    }

    fn release(&mut self, library: Library) {
        library.functions.iter().for_each(|function| self.sandbox().release(function.code));
    }

    fn sandbox(&mut self) -> &mut Sandbox {
        self.sandbox.get_or_insert_with(|| Sandbox::new(Kind::Functions, self.limit_bytes))
    }
}

fn valid_name(name: &[u8]) -> Option<String> {
    let is_valid =
        !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid.then(|| String::from_utf8_lossy(name).into_owned())
}

fn lower(name: &str) -> Vec<u8> {
    name.as_bytes().to_ascii_lowercase()
}
