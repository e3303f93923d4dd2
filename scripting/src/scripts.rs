//! The cache of scripts, by digest and by body.
//!
//! Those that `SCRIPT LOAD` brought stay until a flush. Of those that only `EVAL` brought, the
//! least recently used give way to new ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;

use crate::lua::Ref;
use crate::sandbox::{Kind, Sandbox};
use crate::{Callable, Digest, Flags, ScriptError, Usage};

/// As in Redis.
const MOST_EVICTABLE: usize = 500;
/// The shares of the memory limit that the two kinds of script may take, by [`cost`].
const EVICTABLE_SHARE: usize = 16;
const LOADED_SHARE: usize = 4;

struct Script {
    digest: Digest,
    body: Arc<[u8]>,
    code: Ref,
    flags: Option<Flags>,
    last_use: u64,
    /// Its key in [`Scripts::evictable`], if it is there.
    listed_use: Option<u64>,
}

/// The scripts that clients have sent, and the sandbox that runs them.
pub struct Scripts {
    /// Made for the first script.
    sandbox: Option<Sandbox>,
    limit_bytes: usize,
    by_digest: AHashMap<Digest, Script>,
    /// Spares a known body its SHA-1.
    digests: AHashMap<Arc<[u8]>, Digest>,
    /// Each by one of its uses. That is brought up to date only when it comes first, so that
    /// running a script costs nothing here.
    evictable: BTreeMap<u64, Digest>,
    evictable_bytes: usize,
    loaded_bytes: usize,
    uses: u64,
    evictions: u64,
}

impl Scripts {
    /// An empty cache, whose scripts may take `limit_bytes` of memory; at most 2 GiB.
    pub fn new(limit_bytes: usize) -> Self {
        Self {
            sandbox: None,
            limit_bytes,
            by_digest: AHashMap::new(),
            digests: AHashMap::new(),
            evictable: BTreeMap::new(),
            evictable_bytes: 0,
            loaded_bytes: 0,
            uses: 0,
            evictions: 0,
        }
    }

    /// Changes the limit that [`Self::new`] set.
    #[inline]
    pub fn set_memory_limit(&mut self, limit_bytes: usize) {
        self.limit_bytes = limit_bytes;
        self.sandbox.iter_mut().for_each(|sandbox| sandbox.set_memory_limit(limit_bytes));
    }

    /// The script with this `body`, as for `EVAL`. A new one is cached for as long as there is room.
    #[inline]
    pub fn compile(&mut self, body: &[u8]) -> Result<Callable<'_>, ScriptError> {
        let digest = match self.digests.get(body) {
            Some(digest) => *digest,
            None => self.add_evictable(body)?,
        };
        Ok(self.find(digest).expect("a known body has a script"))
    }

    /// Caches a script until the next [`Self::flush`], as for `SCRIPT LOAD`.
    pub fn load(&mut self, body: &[u8]) -> Result<Digest, ScriptError> {
        let known = self.digests.get(body).copied();
        if let Some(digest) = known.filter(|digest| self.by_digest[digest].listed_use.is_none()) {
            return Ok(digest);
        }
        if self.loaded_bytes + cost(body) > self.limit_bytes / LOADED_SHARE {
            return Err(ScriptError::new(
                "OOM The script cache is full. Use SCRIPT FLUSH, or raise 'lua-memory-limit'.",
            ));
        }
        let digest = known.map_or_else(|| self.add(body), Ok)?;
        if let Some(listed_use) = self.script(digest).listed_use.take() {
            self.evictable.remove(&listed_use);
            self.evictable_bytes -= cost(body);
        }
        self.loaded_bytes += cost(body);
        Ok(digest)
    }

    /// The script with this `digest`, as for `EVALSHA`.
    #[inline]
    pub fn find(&mut self, digest: Digest) -> Option<Callable<'_>> {
        let script = self.by_digest.get_mut(&digest)?;
        self.uses += 1;
        script.last_use = self.uses;
        let Script { code, flags, digest, .. } = script;
        Some(Callable {
            sandbox: self.sandbox.as_mut()?,
            code: *code,
            name: Digest::as_ref(digest),
            flags: *flags,
        })
    }

    /// Whether it has the script with this `digest`.
    pub fn contains(&self, digest: Digest) -> bool {
        self.by_digest.contains_key(&digest)
    }

    /// Forgets all scripts, and frees the sandbox.
    pub fn flush(&mut self) {
        *self = Self::new(self.limit_bytes);
    }

    /// How much it holds.
    #[inline]
    pub fn usage(&self) -> Usage {
        Usage {
            callables: self.by_digest.len(),
            libraries: 0,
            source_bytes: self.evictable_bytes + self.loaded_bytes,
            lua_bytes: self.sandbox.as_ref().map_or(0, |sandbox| sandbox.lua.used_bytes()),
        }
    }

    /// The number of scripts that were evicted since this was last asked.
    pub fn take_evictions(&mut self) -> u64 {
        std::mem::take(&mut self.evictions)
    }

    #[cold]
    fn add_evictable(&mut self, body: &[u8]) -> Result<Digest, ScriptError> {
        let digest = self.add(body)?;
        self.evictable_bytes += cost(body);
        while (self.evictable.len() >= MOST_EVICTABLE
            || self.evictable_bytes > self.limit_bytes / EVICTABLE_SHARE)
            && let Some((listed_use, first)) = self.evictable.pop_first()
        {
            if self.script(first).last_use == listed_use {
                self.evict(first);
            } else {
                self.list_as_evictable(first);
            }
        }
        self.list_as_evictable(digest);
        Ok(digest)
    }

    fn list_as_evictable(&mut self, digest: Digest) {
        let script = self.script(digest);
        let listed_use = *script.listed_use.insert(script.last_use);
        self.evictable.insert(listed_use, digest);
    }

    fn evict(&mut self, digest: Digest) {
        let script = self.by_digest.remove(&digest).expect("an evictable script is cached");
        self.digests.remove(&script.body);
        self.evictable_bytes -= cost(&script.body);
        self.sandbox().release(script.code);
        self.evictions += 1;
    }

    fn add(&mut self, body: &[u8]) -> Result<Digest, ScriptError> {
        let (flags, code) = Flags::of_script(body)?;
        let digest = Digest::of(body);
        if self.contains(digest) {
            return Err(ScriptError::new("ERR Another script has the same SHA1 digest"));
        }
        let code = self.sandbox().compile(
            code,
            c"@user_script",
            "ERR Error compiling script (new function): ",
        )?;
        let body = Arc::<[u8]>::from(body);
        self.digests.insert(body.clone(), digest);
        self.uses += 1;
        let script = Script { digest, body, code, flags, last_use: self.uses, listed_use: None };
        self.by_digest.insert(digest, script);
        Ok(digest)
    }

    fn script(&mut self, digest: Digest) -> &mut Script {
        self.by_digest.get_mut(&digest).expect("the script is cached")
    }

    fn sandbox(&mut self) -> &mut Sandbox {
        self.sandbox.get_or_insert_with(|| Sandbox::new(Kind::Scripts, self.limit_bytes))
    }
}

/// What a script counts for: its body, and its places in the maps.
fn cost(body: &[u8]) -> usize {
    body.len() + 2 * size_of::<(Digest, Script)>()
}
