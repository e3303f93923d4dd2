//! `MONITOR`: a line for each command, to the clients that have asked for them.

use bytes::Bytes;

use super::Hub;
use crate::conditions::Condition;
use crate::{Cx, Engine, Flag, Spec};

impl Hub {
    pub(super) fn remove_monitor(&mut self, engine: &Engine, client: i64) {
        self.monitors.remove(&client);
        engine.conditions.set(Condition::Monitored, !self.monitors.is_empty());
    }
}

impl Cx<'_> {
    pub(crate) fn become_monitor(&mut self) {
        self.client.activity.is_monitor = true;
        self.client.activity.classify();
        self.with_hub(|hub, cx| {
            let handle = &cx.client.handle;
            handle.post(|mailbox| mailbox.class = cx.client.activity.class);
            hub.monitors.insert(handle.id, handle.clone());
            cx.engine.conditions.set(Condition::Monitored, true);
        });
    }

    /// Shows the running command to every monitor, unless it is one for administrators.
    pub(crate) fn feed_monitors(&mut self, spec: &Spec, words: &[&[u8]]) {
        if !self.engine.conditions.has(Condition::Monitored) || spec.has(Flag::Admin) {
            return;
        }
        let (time, peer) = (self.engine.host.now(), &self.client.handle.peer);
        let (scheme, address) = match peer.address.strip_suffix(":0") {
            _ if self.is_in_script() => ("", "lua"),
            Some(path) if peer.is_unix => ("unix:", path),
            _ => ("", &*peer.address),
        };
        let (seconds, micros) = (time.as_secs(), time.subsec_micros());
        let mut line = format!("+{seconds}.{micros:06} [{} {scheme}{address}]", self.db())
            .replace(['\r', '\n'], " ")
            .into_bytes();
        spec.redact(words).for_each(|word| quote(word, &mut line));
        line.extend_from_slice(b"\r\n");
        let line = Bytes::from(line);
        self.with_hub(|hub, cx| {
            for monitor in hub.monitors.values() {
                monitor.push(cx.engine, cx.settings(), |mailbox| mailbox.out.raw_shared(&line));
            }
        });
    }
}

/// Adds a space, and `word` as an inline command would have it.
fn quote(word: &[u8], line: &mut Vec<u8>) {
    line.extend_from_slice(b" \"");
    for &byte in word {
        match byte {
            0x07 => line.extend_from_slice(br"\a"),
            0x08 => line.extend_from_slice(br"\b"),
            b'\'' => line.push(byte),
            _ => line.extend(byte.escape_ascii()),
        }
    }
    line.push(b'"');
}
