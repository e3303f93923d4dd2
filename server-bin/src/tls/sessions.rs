//! Resuming sessions, by ticket or by id. Both belong to one context, so no session outlives a
//! change of certificates or of trust.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::settings::Settings;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::ring::Ticketer;
use rustls::server::{ProducesTickets, StoresServerSessions};

/// The keys that seal tickets are replaced this often.
const MAX_LIFETIME_SECONDS: u32 = 6 * 3600;

pub fn allow_resuming(config: &mut ServerConfig, settings: &Settings) -> Result<(), rustls::Error> {
    let seconds = settings.tls_session_cache_timeout.min(MAX_LIFETIME_SECONDS);
    if settings.tls_session_caching && seconds > 0 {
        let sessions = Arc::new(Sessions::new(seconds, settings.tls_session_cache_size)?);
        (config.ticketer, config.session_storage) = (sessions.clone(), sessions);
        config.send_tls13_tickets = 2;
    }
    Ok(())
}

struct Sessions {
    started: Instant,
    lifetime: Duration,
    sealer: Arc<dyn ProducesTickets>,
    /// 0 for no limit.
    capacity: usize,
    cache: Mutex<Cache>,
}

/// Sessions of TLS 1.2, for clients that take no tickets.
#[derive(Default)]
struct Cache {
    by_id: HashMap<Vec<u8>, Vec<u8>>,
    /// Each id with its end, oldest first.
    order: VecDeque<(Instant, Vec<u8>)>,
}

impl Sessions {
    fn new(seconds: u32, capacity: usize) -> Result<Self, rustls::Error> {
        let (lifetime, cache) = (Duration::from_secs(seconds.into()), Mutex::default());
        Ok(Self { started: Instant::now(), lifetime, sealer: Ticketer::new()?, capacity, cache })
    }

    fn with_cache<R>(&self, call: impl FnOnce(&mut Cache) -> R) -> R {
        let (mut cache, now) = (self.cache.lock(), Instant::now());
        loop {
            let is_over = (1..cache.order.len()).contains(&self.capacity);
            match cache.order.pop_front_if(|(end, _)| is_over || *end <= now) {
                Some((_, id)) => _ = cache.by_id.remove(&id),
                None => return call(&mut cache),
            }
        }
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(redacted)")
    }
}

impl StoresServerSessions for Sessions {
    fn put(&self, id: Vec<u8>, session: Vec<u8>) -> bool {
        self.with_cache(|cache| {
            cache.order.push_back((Instant::now() + self.lifetime, id.clone()));
            cache.by_id.insert(id, session);
        });
        true
    }

    fn get(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.with_cache(|cache| cache.by_id.get(id).cloned())
    }

    fn take(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.with_cache(|cache| cache.by_id.remove(id))
    }

    fn can_cache(&self) -> bool {
        true
    }
}

impl ProducesTickets for Sessions {
    fn enabled(&self) -> bool {
        true
    }

    fn lifetime(&self) -> u32 {
        self.lifetime.as_secs() as u32
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        let end = (self.started.elapsed() + self.lifetime).as_millis();
        self.sealer.encrypt(&[&end.to_be_bytes(), session].concat())
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        let opened = self.sealer.decrypt(ticket)?;
        let (end, session) = opened.split_first_chunk()?;
        (self.started.elapsed().as_millis() < u128::from_be_bytes(*end)).then(|| session.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_end_with_their_time_or_their_place() {
        let mut sessions = Sessions::new(3600, 2).unwrap();
        for id in [b"a", b"b", b"c"] {
            sessions.put(id.to_vec(), b"state".to_vec());
        }
        assert_eq!([b"a", b"b", b"c"].map(|id| sessions.get(id).is_some()), [false, true, true]);
        let ticket = sessions.encrypt(b"state").unwrap();
        assert_eq!(sessions.decrypt(&ticket).unwrap(), b"state");

        sessions = Sessions::new(0, 0).unwrap();
        sessions.put(b"a".to_vec(), b"state".to_vec());
        assert_eq!(sessions.get(b"a"), None);
        assert_eq!(sessions.decrypt(&sessions.encrypt(b"state").unwrap()), None);
        assert_eq!(sessions.decrypt(&ticket), None);
    }
}
