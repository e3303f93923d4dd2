//! Slow work that a command leaves to another thread, while it holds no lock. The command is
//! postponed, and finds the result when it runs again.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Caller, Cx};
use crate::CmdError;
use crate::signal::NotifyOnDrop;

/// Where the result will be. If the client has gone by then, the other thread drops it.
pub type Errand = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

impl Cx<'_> {
    /// Whether the command can be postponed, as one inside a transaction or a script cannot.
    pub(crate) fn can_send_errand(&self) -> bool {
        self.caller == Caller::Client
    }

    /// Starts `work`, and gives the error that the handler must return.
    pub(crate) fn send_errand<R: Any + Send>(
        &mut self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> CmdError {
        let (errand, done) = (Errand::default(), NotifyOnDrop::default());
        let (result, when_done) = (errand.clone(), done.listen());
        let started = crate::spawn_thread("errand", move || {
            let made = Box::new(work());
            *result.lock() = Some(made);
            drop((result, done));
        });
        if let Err(error) = started {
            return format!("ERR cannot start a thread: {error}").into();
        }
        self.client.errand = Some(errand);
        self.client.wait_for(when_done);
        CmdError::POSTPONED
    }

    /// The result of the errand that the running command sent, if it did.
    #[inline]
    pub(crate) fn take_errand<R: Any>(&mut self) -> Option<R> {
        Some(*self.client.errand.take()?.lock().take()?.downcast().ok()?)
    }
}
