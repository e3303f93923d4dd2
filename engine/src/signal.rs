//! Telling a waiting client that work on another thread has ended.

use event_listener::{Event, EventListener};

/// Wakes its listener when it is dropped.
#[derive(Default)]
pub struct NotifyOnDrop(Event);

impl NotifyOnDrop {
    pub fn listen(&self) -> EventListener {
        self.0.listen()
    }
}

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify(1);
    }
}
