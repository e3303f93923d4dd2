//! The settings that take one of a few words.

use super::SettingError;
use super::fields::Field;
use super::syntax::choose;

macro_rules! choice_field {
    ($(#[$doc:meta])* $name:ident { $($(#[$attr:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub enum $name { $(#[doc = concat!("The value `", $word, "`.")] $(#[$attr])* $variant,)* }

        impl $name {
            pub(super) const WORDS: &[&str] = &[$($word),*];
        }

        impl Field for $name {
            fn assign(&mut self, value: &[u8]) -> Result<(), SettingError> {
                *self = match choose(Self::WORDS, value)? {
                    $($word => Self::$variant,)*
                    _ => unreachable!("`choose` returns one of the words"),
                };
                Ok(())
            }

            fn show(&self) -> Vec<u8> {
                Self::WORDS[*self as usize].into()
            }
        }
    };
}

choice_field! {
    /// How redirections name a node of the cluster.
    PreferredEndpoint {
        #[default]
        Ip = "ip",
        Hostname = "hostname",
        Unknown = "unknown-endpoint",
    }
}

choice_field! {
    /// Which keys go when memory is short.
    EvictionPolicy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllKeysLru = "allkeys-lru",
        AllKeysLfu = "allkeys-lfu",
        AllKeysRandom = "allkeys-random",
        AllKeysLrm = "allkeys-lrm",
        #[default]
        NoEviction = "noeviction",
    }
}

choice_field! {
    /// How much is logged, from most to least.
    LogLevel {
        Debug = "debug",
        Verbose = "verbose",
        #[default]
        Notice = "notice",
        Warning = "warning",
        Nothing = "nothing",
    }
}

choice_field! {
    /// The service manager that the server reports to.
    Supervised {
        Upstart = "upstart",
        Systemd = "systemd",
        Auto = "auto",
        #[default]
        No = "no",
    }
}

choice_field! {
    /// What a master waits for before it replies.
    ReplicationAck {
        #[default]
        Auto = "auto",
        InSync = "in-sync",
        Async = "async",
    }
}

choice_field! {
    /// When the append-only file is synced.
    AppendFsync {
        #[default]
        EverySecond = "everysec",
        Always = "always",
        No = "no",
    }
}

choice_field! {
    /// Which channels a new user or selector may use.
    PubSubDefault {
        AllChannels = "allchannels",
        #[default]
        NoChannels = "resetchannels",
    }
}

choice_field! {
    /// Which clients may do something dangerous.
    Permission {
        #[default]
        No = "no",
        Yes = "yes",
        /// Those on a loopback address or the Unix socket.
        Local = "local",
    }
}

choice_field! {
    /// What a TLS client is asked to show.
    ClientCertificates {
        Ignored = "no",
        #[default]
        Required = "yes",
        /// One that is shown must be valid.
        Optional = "optional",
    }
}

choice_field! {
    /// Which field of a client's certificate names its user.
    CertificateUser {
        CommonName = "CN",
        #[default]
        None = "off",
    }
}

impl Permission {
    pub(crate) fn allows(self, peer: &crate::Peer) -> bool {
        self == Self::Yes || (self == Self::Local && peer.is_local)
    }
}
