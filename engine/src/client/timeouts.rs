//! Closing the clients that have been idle, stuck or over their soft output limit for too long.

use store_core::Millis;

use super::OutputClass;
use crate::Engine;
use crate::settings::Settings;
use crate::stats::Count;

/// How long a client may neither write, its backlog being full, nor read. One that writes
/// everything before it reads would otherwise hang for ever.
const STUCK_SECONDS: u32 = 5;

impl Engine {
    pub(crate) fn close_overdue_clients(&self, now: Millis, settings: &Settings) {
        for client in self.clients.all() {
            let unsent_bytes = client.unsent_bytes();
            let (activity, limit, over_soft_limit_since) = {
                let mut status = client.status.lock();
                let limit = status.activity.class.limit(settings);
                let is_over = limit.soft > 0 && unsent_bytes >= limit.soft;
                status.over_soft_limit_since =
                    status.over_soft_limit_since.or(Some(now)).filter(|_| is_over);
                (status.activity, limit, status.over_soft_limit_since)
            };
            let has_lasted = |since: Millis, seconds| now.0 - since.0 > i64::from(seconds) * 1000;
            if over_soft_limit_since.is_some_and(|since| has_lasted(since, limit.soft_seconds)) {
                client.kill_for_limit(self, Count::OutputLimitDisconnections);
            } else if activity.is_backlog_full
                && !activity.is_paused
                && has_lasted(activity.last_active, STUCK_SECONDS)
            {
                client.kill_for_limit(self, Count::InputLimitDisconnections);
            } else if settings.timeout > 0
                && !activity.is_waiting
                && activity.link.is_none()
                && activity.class == OutputClass::Normal
                && has_lasted(activity.last_active, settings.timeout)
            {
                tracing::debug!("closing idle client {}", client.id);
                client.kill();
            }
        }
    }
}
