//! A TCP relay to put in a link, so that a test can cut it or stall it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::thread;

use anyhow::Result;

/// Relays each connection that it gets to one address, until it is dropped.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    mode: Mode,
    sockets: Vec<Weak<TcpStream>>,
    relayed_bytes: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Open,
    Stalled,
    Cut,
    Dropped,
}

impl Proxy {
    pub fn to(target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let proxy = Self { address: listener.local_addr()?, shared: Arc::default() };
        let shared = proxy.shared.clone();
        thread::spawn(move || accept(&listener, target, &shared));
        Ok(proxy)
    }

    /// Where to connect in place of the target.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes every connection, and each new one, until [`Self::heal`].
    pub fn cut(&self) {
        self.set(Mode::Cut);
    }

    /// Keeps connections open and passes nothing, as a partition does, until [`Self::heal`].
    pub fn stall(&self) {
        self.set(Mode::Stalled);
    }

    pub fn heal(&self) {
        self.set(Mode::Open);
    }

    /// The bytes passed on so far, in both directions.
    pub fn relayed_bytes(&self) -> u64 {
        self.shared.lock().relayed_bytes
    }

    fn set(&self, mode: Mode) {
        let mut state = self.shared.lock();
        state.mode = mode;
        if matches!(mode, Mode::Cut | Mode::Dropped) {
            for socket in state.sockets.drain(..).filter_map(|socket| socket.upgrade()) {
                _ = socket.shutdown(Shutdown::Both);
            }
        }
        self.shared.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Mode::Dropped);
        // Wakes the thread that accepts.
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics under this lock")
    }
}

fn accept(listener: &TcpListener, target: SocketAddr, shared: &Arc<Shared>) {
    for near in listener.incoming().flatten() {
        let mut state = shared.lock();
        let far = match state.mode {
            Mode::Dropped => return,
            Mode::Cut => continue,
            Mode::Open | Mode::Stalled => TcpStream::connect(target),
        };
        let Ok(far) = far else { continue };
        let (near, far) = (Arc::new(near), Arc::new(far));
        for (from, to) in [(near.clone(), far.clone()), (far, near)] {
            state.sockets.push(Arc::downgrade(&from));
            let shared = shared.clone();
            thread::spawn(move || relay(&from, &to, &shared));
        }
    }
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, shared: &Shared) {
    _ = to.set_nodelay(true);
    let mut chunk = vec![0; 64 << 10];
    loop {
        let read = from.read(&mut chunk).unwrap_or(0);
        let passing = shared.changed.wait_while(shared.lock(), |it| it.mode == Mode::Stalled);
        passing.expect("no thread panics under this lock").relayed_bytes += read as u64;
        if read == 0 || to.write_all(&chunk[..read]).is_err() {
            _ = to.shutdown(Shutdown::Write);
            return;
        }
    }
}
