//! The periods that `SENTINEL DEBUG` shows and sets.

use crate::{Millis, number};

/// About 35 years. Sums and small multiples of times cannot overflow.
const MAX_MILLIS: Millis = 1 << 40;

#[derive(Debug, Clone)]
pub struct Timing {
    pub info_period: Millis,
    pub ping_period: Millis,
    pub ask_period: Millis,
    pub publish_period: Millis,
    pub default_down_after: Millis,
    pub default_failover_timeout: Millis,
    pub tilt_trigger: Millis,
    pub tilt_period: Millis,
    pub replica_reconf_timeout: Millis,
    pub min_link_reconnect_period: Millis,
    pub election_timeout: Millis,
    pub script_max_runtime: Millis,
    pub script_retry_delay: Millis,
}

impl Timing {
    pub const DEFAULT: Self = Self {
        info_period: 10_000,
        ping_period: 1000,
        ask_period: 1000,
        publish_period: 2000,
        default_down_after: 30_000,
        default_failover_timeout: 180_000,
        tilt_trigger: 2000,
        tilt_period: 30_000,
        replica_reconf_timeout: 10_000,
        min_link_reconnect_period: 15_000,
        election_timeout: 10_000,
        script_max_runtime: 60_000,
        script_retry_delay: 30_000,
    };

    pub fn by_name(&mut self) -> [(&'static str, &mut Millis); 13] {
        [
            ("INFO-PERIOD", &mut self.info_period),
            ("PING-PERIOD", &mut self.ping_period),
            ("ASK-PERIOD", &mut self.ask_period),
            ("PUBLISH-PERIOD", &mut self.publish_period),
            ("DEFAULT-DOWN-AFTER", &mut self.default_down_after),
            ("DEFAULT-FAILOVER-TIMEOUT", &mut self.default_failover_timeout),
            ("TILT-TRIGGER", &mut self.tilt_trigger),
            ("TILT-PERIOD", &mut self.tilt_period),
            ("SLAVE-RECONF-TIMEOUT", &mut self.replica_reconf_timeout),
            ("MIN-LINK-RECONNECT-PERIOD", &mut self.min_link_reconnect_period),
            ("ELECTION-TIMEOUT", &mut self.election_timeout),
            ("SCRIPT-MAX-RUNTIME", &mut self.script_max_runtime),
            ("SCRIPT-RETRY-DELAY", &mut self.script_retry_delay),
        ]
    }
}

/// A length of time that is at least `least`.
pub fn parse_millis(word: &[u8], least: Millis) -> Option<Millis> {
    number(word).filter(|millis| (least..=MAX_MILLIS).contains(millis))
}

/// How long to leave between questions whose answer should soon change, having waited so long for
/// that already. The change is seen within an eighth of the time that it took.
pub fn eager_period(waited: Millis, longest: Millis) -> Millis {
    (waited / 8).max(5).min(longest)
}
