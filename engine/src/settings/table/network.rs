//! Settings without effect: connections, TLS and access control.

use super::*;
use crate::settings::Permission;

table! {
    /// Threads for socket I/O. Here, `threads` sets how many do all the work.
    int("io-threads", 1, 128, "1").immutable();
    /// Retired.
    retired("io-threads-do-reads");
    /// How many pipelined commands are parsed ahead.
    int("lookahead", 1, INT_MAX, "16");
    /// How many keys are prefetched together.
    int("prefetch-batch-max-size", 0, 128, "16").hidden();
    /// Connections accepted in one turn of the event loop.
    int("max-new-connections-per-cycle", 1, 1000, "10");
    /// TLS connections accepted in one turn of the event loop.
    int("max-new-tls-connections-per-cycle", 1, 1000, "1");

    /// Which clients may use `MODULE`.
    choice("enable-module-command", Permission::WORDS, "no").immutable();

    /// The server's certificate.
    word("tls-cert-file", "path", "");
    /// The key of that certificate.
    word("tls-key-file", "path", "");
    /// The passphrase of that key.
    word("tls-key-file-pass", "password", "");
    /// The certificate for outgoing connections.
    word("tls-client-cert-file", "path", "");
    /// The key for outgoing connections.
    word("tls-client-key-file", "path", "");
    /// The passphrase of the key for outgoing connections.
    word("tls-client-key-file-pass", "password", "");
    /// A file of trusted authorities.
    word("tls-ca-cert-file", "path", "");
    /// A directory of trusted authorities.
    word("tls-ca-cert-dir", "path", "");
    /// Diffie-Hellman parameters.
    word("tls-dh-params-file", "path", "");
    /// Whether TLS clients must show a certificate.
    choice("tls-auth-clients", &["no", "yes", "optional"], "yes");
    /// The field of a client's certificate that names its user.
    choice("tls-auth-clients-user", &["CN", "off"], "off");
    /// The TLS versions on offer.
    word("tls-protocols", "text", "");
    /// The ciphers on offer up to TLS 1.2.
    word("tls-ciphers", "text", "");
    /// The ciphers on offer in TLS 1.3.
    word("tls-ciphersuites", "text", "");
    /// Picks a cipher by the server's order.
    switch("tls-prefer-server-ciphers", "no");
    /// Lets clients resume TLS sessions.
    switch("tls-session-caching", "yes");
    /// How many TLS sessions are kept.
    int("tls-session-cache-size", 0, INT_MAX, "20480");
    /// Seconds for which a TLS session is kept.
    int("tls-session-cache-timeout", 0, INT_MAX, "300");
}
