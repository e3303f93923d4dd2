//! Certificates that are made on the spot, and connections that use them.

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

/// A certificate authority, with its files in a temporary folder.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: Arc<TempDir>,
    issued: AtomicUsize,
}

/// A certificate for 127.0.0.1 that serves both ends of a connection, and trusts its own authority.
#[derive(Clone, Debug)]
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub authority: PathBuf,
    config: Arc<ClientConfig>,
    _dir: Arc<TempDir>,
}

impl Authority {
    pub fn new(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let dir = Arc::new(tempfile::tempdir()?);
        fs::write(dir.path().join("ca.crt"), issuer.pem())?;
        Ok(Self { issuer, dir, issued: AtomicUsize::new(0) })
    }

    pub fn issue(&self, common_name: &str) -> Result<Identity> {
        let mut params = CertificateParams::new(["127.0.0.1".into()])?;
        params.distinguished_name.push(DnType::CommonName, common_name);
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone())?;
        #[expect(deprecated, reason = "`ring` has no post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            )?;
        let stem = self.dir.path().join(self.issued.fetch_add(1, Ordering::Relaxed).to_string());
        let identity = Identity {
            certificate: stem.with_extension("crt"),
            key: stem.with_extension("key"),
            authority: self.dir.path().join("ca.crt"),
            config: config.into(),
            _dir: self.dir.clone(),
        };
        fs::write(&identity.certificate, certificate.pem())?;
        fs::write(&identity.key, key.serialize_pem())?;
        Ok(identity)
    }
}

impl Identity {
    /// The settings that give it to a server, as the lines of a config file.
    pub fn lines(&self) -> String {
        let Self { certificate, key, authority, .. } = self;
        format!(
            "tls-cert-file {certificate:?}\ntls-key-file {key:?}\ntls-ca-cert-file {authority:?}"
        )
    }

    pub(crate) fn shake_hands(&self, mut socket: TcpStream) -> Result<Stream> {
        let name = socket.peer_addr()?.ip().into();
        let mut session = ClientConnection::new(self.config.clone(), name)?;
        session.complete_io(&mut socket)?;
        Ok(Stream::Tls(StreamOwned::new(session, socket).into()))
    }
}

/// A connection of either kind. What a write leaves inside TLS is sent by the next read or write.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
}

impl Stream {
    pub fn socket(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &stream.sock,
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Tls(stream) => stream.flush(),
        }
    }
}
