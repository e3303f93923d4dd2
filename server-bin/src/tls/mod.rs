//! TLS, by `rustls`, under Redis's `tls-*` settings.
//!
//! A [`Context`] is all that those settings and their files come to. It travels inside the
//! [`Settings`], so each server has its own, and `CONFIG SET` replaces both or neither. A connection
//! keeps the context that it began with.

mod certificate;
mod ciphers;
mod handshake;
mod identity;
mod pem;
mod sessions;
mod stream;
#[cfg(test)]
mod tests;
mod trust;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use engine::settings::{ClientCertificates, Settings, TlsState};
pub use handshake::{accept_node, connect, connect_blocking, serve_client};
use identity::Files;
use rustls::client::Resumption;
use rustls::server::NoServerSessionStorage;
use rustls::{ClientConfig, ServerConfig};
pub use stream::Stream;
use trust::{ClientCheck, Trust};

struct Context {
    for_clients: Arc<ServerConfig>,
    /// The bus has no password, so it always demands a certificate.
    for_nodes: Arc<ServerConfig>,
    outgoing: Arc<ClientConfig>,
    handshakes: handshake::Shared,
}

/// Reads the files that the settings name. Gives nothing if they ask for no TLS.
pub fn load(settings: &Settings) -> Result<Option<TlsState>> {
    if !settings.uses_tls() {
        return Ok(None);
    }
    Ok(Some(Arc::new(Context::new(settings).context("TLS cannot be set up")?)))
}

impl Context {
    fn new(settings: &Settings) -> Result<Self> {
        let versions = ciphers::versions(&settings.tls_protocols)?;
        let provider = Arc::new(ciphers::provider(settings, &versions)?);
        let identity = Files::of_server(settings).load(&provider)?;
        let client_identity = match Files::of_client(settings) {
            Some(files) => files.load(&provider)?,
            None => identity.clone(),
        };
        let trust = Arc::new(Trust::load(settings, &provider)?);

        let server = |certificates| -> Result<ServerConfig> {
            let mut config = ServerConfig::builder_with_provider(provider.clone())
                .with_protocol_versions(&versions)?
                .with_client_cert_verifier(Arc::new(ClientCheck(trust.clone(), certificates)))
                .with_cert_resolver(identity.clone());
            config.ignore_client_order = settings.tls_prefer_server_ciphers;
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
            Ok(config)
        };
        let mut for_clients = server(settings.tls_auth_clients)?;
        sessions::allow_resuming(&mut for_clients, settings)?;
        let for_nodes = server(ClientCertificates::Required)?;

        let mut outgoing = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .dangerous()
            .with_custom_certificate_verifier(trust)
            .with_client_cert_resolver(client_identity);
        outgoing.resumption = Resumption::disabled();
        Ok(Self {
            for_clients: for_clients.into(),
            for_nodes: for_nodes.into(),
            outgoing: outgoing.into(),
            handshakes: handshake::Shared::new(settings.threads),
        })
    }

    fn of(settings: &Settings) -> std::io::Result<Arc<Self>> {
        let context = settings.tls.clone().and_then(|state| state.downcast().ok());
        context.ok_or_else(|| std::io::Error::other("TLS is not set up"))
    }
}
