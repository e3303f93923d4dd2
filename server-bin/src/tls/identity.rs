//! The server's own certificates, and their keys.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use engine::settings::{Secret, Settings};
use pkcs8::EncryptedPrivateKeyInfo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{PrivateKeyDer, UnixTime};
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};

use super::certificate::Certificate;
use super::pem::{self, Block};

/// Three settings whose names start alike.
pub struct Files<'a> {
    prefix: &'static str,
    dir: &'a Path,
    certificate: &'a Option<PathBuf>,
    key: &'a Option<PathBuf>,
    password: &'a Option<Secret>,
}

impl<'a> Files<'a> {
    pub fn of_server(settings: &'a Settings) -> Self {
        Self {
            prefix: "tls",
            dir: &settings.dir,
            certificate: &settings.tls_cert_file,
            key: &settings.tls_key_file,
            password: &settings.tls_key_file_pass,
        }
    }

    /// As in Redis, they count only if there is a certificate and a key, so each can be set alone.
    pub fn of_client(settings: &'a Settings) -> Option<Self> {
        let files = Self {
            prefix: "tls-client",
            dir: &settings.dir,
            certificate: &settings.tls_client_cert_file,
            key: &settings.tls_client_key_file,
            password: &settings.tls_client_key_file_pass,
        };
        if files.certificate.is_some() != files.key.is_some() {
            tracing::warn!("tls-client-cert-file and tls-client-key-file are used only together");
        }
        (files.certificate.is_some() && files.key.is_some()).then_some(files)
    }

    pub fn load(&self, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
        let Self { prefix, dir, .. } = *self;
        let locate = |path: &Option<PathBuf>, name| {
            let path = path.as_ref().with_context(|| format!("{prefix}-{name} is not set"))?;
            anyhow::Ok((dir.join(path), format!("{prefix}-{name} {path:?}")))
        };
        let (chain_path, chain_name) = locate(self.certificate, "cert-file")?;
        let (key_path, key_name) = locate(self.key, "key-file")?;
        let chain = pem::certificates(&chain_path).context(chain_name.clone())?;
        let key = self.read_key(&key_path, provider).context(key_name.clone())?;

        let leaf = Certificate::parse(&chain[0]).context(chain_name.clone())?;
        ensure!(
            key.public_key().is_some_and(|public| *public == *leaf.public_key),
            "{key_name} is not the key of the first certificate in {chain_name}"
        );
        if let Err(fault) = leaf.check_dates(UnixTime::now()) {
            tracing::warn!("peers will refuse {chain_name}: {fault}");
        }
        Ok(Arc::new(CertifiedKey::new(chain, key).into()))
    }

    fn read_key(&self, path: &Path, provider: &CryptoProvider) -> Result<Arc<dyn SigningKey>> {
        let block = pem::read(path)?.into_iter().find(|it| it.label.ends_with("PRIVATE KEY"));
        let Block { label, has_headers, der } =
            block.context("it has no '-----BEGIN PRIVATE KEY-----' block")?;
        ensure!(
            !has_headers,
            "it is encrypted in OpenSSL's old form; {CONVERT}, which keeps it encrypted"
        );
        let key = match &*label {
            "PRIVATE KEY" => PrivateKeyDer::Pkcs8(der.into()),
            "RSA PRIVATE KEY" => PrivateKeyDer::Pkcs1(der.into()),
            "EC PRIVATE KEY" => PrivateKeyDer::Sec1(der.into()),
            "ENCRYPTED PRIVATE KEY" => PrivateKeyDer::Pkcs8(self.decrypt(&der)?.into()),
            _ => bail!(UNUSABLE),
        };
        provider.key_provider.load_private_key(key).map_err(|_| anyhow!(UNUSABLE))
    }

    fn decrypt(&self, der: &[u8]) -> Result<Vec<u8>> {
        let setting = format!("{}-key-file-pass", self.prefix);
        let password = self.password.as_ref();
        let password = password.with_context(|| format!("it is encrypted, so set {setting}"))?;
        let info = EncryptedPrivateKeyInfo::try_from(der).ok();
        let info = info.filter(|info| info.encryption_algorithm.pbes2().is_some());
        let info = info.with_context(|| format!("its encryption is not supported; {CONVERT}"))?;
        let key = info.decrypt(password.as_bytes()).ok();
        Ok(key.with_context(|| format!("{setting} does not decrypt it"))?.as_bytes().to_vec())
    }
}

const CONVERT: &str = "convert it with 'openssl pkcs8 -topk8 -v2 aes-256-cbc -in FILE -out NEW'";
const UNUSABLE: &str = "the key is damaged, or not of a kind that is supported: RSA of 2048, 3072 or \
                        4096 bits, ECDSA on P-256 or P-384, or Ed25519";
