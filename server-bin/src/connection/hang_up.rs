//! Asking the system whether a client has left, from a thread other than its connection's.

#![allow(unsafe_code)]

use std::os::fd::{BorrowedFd, RawFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Linux reports the end of a client's input even while some of it is unread.
#[cfg(target_os = "linux")]
const CLOSED: PollFlags = PollFlags::RDHUP;
#[cfg(not(target_os = "linux"))]
const CLOSED: PollFlags = PollFlags::HUP;

/// `socket` is that of a live session, or negative for a client without one.
pub fn has_hung_up(socket: RawFd) -> bool {
    if socket < 0 {
        return false;
    }
    // SAFETY: a connection drops its session before its socket, and the engine asks only about a
    // blocked command, whose session cannot be dropped meanwhile.
    let socket = unsafe { BorrowedFd::borrow_raw(socket) };
    poll(&mut [PollFd::new(&socket, CLOSED)], Some(&Timespec::default())) == Ok(1)
}
