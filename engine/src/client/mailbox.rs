//! Output that answers no command, and the limits that hold for the clients that ask for it.

use resp_proto::{Protocol, ReplyBuf};

use super::{Activity, Client, ClientHandle, ReplyMode};
use crate::exec::Caller;
use crate::settings::{OutputLimit, Settings};
use crate::stats::Count;
use crate::{Cx, Engine};

/// Without a configured limit, no client's output may take more memory than this, or than two
/// strings of the greatest length.
const MAX_OUTPUT_BYTES: usize = 1 << 30;

/// What other threads have written for a client, and what they need to know to write it.
#[derive(Default)]
pub struct Mailbox {
    /// In the client's protocol.
    pub out: ReplyBuf,
    pub class: OutputClass,
    /// What came before a reply that another thread is still writing. Meanwhile `out` has to wait.
    before_reply: Option<Box<ReplyBuf>>,
}

impl Mailbox {
    /// Holds back what is posted from now on, until [`Self::add_reply`].
    pub fn expect_reply(&mut self) {
        let mut before = Box::<ReplyBuf>::default();
        before.append(&mut self.out);
        self.before_reply = Some(before);
    }

    /// Adds the reply to a blocked command, ahead of the pushes that it caused.
    pub fn add_reply(&mut self, reply: &mut ReplyBuf) {
        if let Some(mut all) = self.before_reply.take() {
            all.append(reply);
            all.append(&mut self.out);
            self.out.append(&mut all);
        } else {
            self.out.append(reply);
        }
    }

    /// The output that may be sent.
    #[inline]
    pub(super) fn ready(&mut self) -> &mut ReplyBuf {
        self.before_reply.as_deref_mut().unwrap_or(&mut self.out)
    }
}

/// Which of the output limits holds for a client.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OutputClass {
    #[default]
    Normal,
    Monitor,
    Subscriber,
}

impl OutputClass {
    #[inline]
    pub fn limit(self, settings: &Settings) -> OutputLimit {
        let limits = &settings.client_output_buffer_limit;
        match self {
            Self::Subscriber => limits.pubsub,
            // Like a replica it is sent all that happens, and cannot slow that down.
            Self::Monitor if limits.normal.hard == 0 => {
                OutputLimit { hard: limits.replica.hard, ..limits.normal }
            }
            Self::Normal | Self::Monitor => limits.normal,
        }
    }

    /// The hard limit, or the bound that takes its place.
    #[inline]
    pub fn max_bytes(self, settings: &Settings) -> usize {
        match self.limit(settings).hard {
            0 => MAX_OUTPUT_BYTES.max(settings.proto_max_bulk_len.saturating_mul(2)),
            hard => hard,
        }
    }
}

impl Activity {
    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; 3]
    }

    /// Under RESP2 a message looks like a reply, so a subscriber may use only a few commands.
    #[inline]
    pub fn is_in_subscribed_mode(&self) -> bool {
        self.class == OutputClass::Subscriber && self.protocol == Protocol::Resp2
    }

    /// Brings [`Self::class`] up to date.
    pub fn classify(&mut self) {
        self.class = match (self.is_subscribed(), self.is_monitor) {
            (true, _) => OutputClass::Subscriber,
            (false, true) => OutputClass::Monitor,
            (false, false) => OutputClass::Normal,
        };
    }
}

impl ClientHandle {
    /// Like [`Self::post`], for output that nothing but the client's limit bounds. The writer
    /// enforces that, since the client's own task may not get to run.
    #[inline]
    pub fn push(&self, engine: &Engine, settings: &Settings, write: impl FnOnce(&mut Mailbox)) {
        if self.is_killed() {
            return;
        }
        let is_over = self.post(|mailbox| {
            write(mailbox);
            mailbox.out.len() + self.collected_bytes() >= mailbox.class.max_bytes(settings)
        });
        if is_over {
            self.kill_for_limit(engine, Count::OutputLimitDisconnections);
        }
        engine.charge_client(self);
    }
}

impl Cx<'_> {
    /// Chooses the protocol for the reply of the running command, and for all that follows it.
    pub(crate) fn switch_protocol(&mut self, protocol: Protocol, out: &mut ReplyBuf) {
        let Client { handle, activity, .. } = &mut *self.client;
        out.set_protocol(protocol);
        activity.protocol = protocol;
        let mut mailbox = handle.mailbox.lock();
        mailbox.out.set_protocol(protocol);
        mailbox.class = activity.class;
        drop(mailbox);
        self.collect_mail_before_reply(out);
    }

    /// Puts the mail so far ahead of the reply that is about to be written, where that is possible.
    /// No error may follow.
    #[inline]
    pub(crate) fn collect_mail_before_reply(&mut self, out: &mut ReplyBuf) {
        if self.caller == Caller::Client && self.client.reply_mode == ReplyMode::On {
            self.client.collect_mail(out);
        }
    }
}
