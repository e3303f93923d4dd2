//! Whose certificates are accepted. As in Redis, the chain is checked and the host's name is not.
//!
//! `webpki` checks chains. It refuses three kinds of certificate that OpenSSL takes and that guides
//! to Redis produce: X.509 v1, one marked as an authority, and a self-signed one that is itself
//! trusted. Those are accepted here only at one step from a trusted certificate.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use engine::settings::{ClientCertificates, Settings};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage, VerifiedPath};

use super::certificate::{Certificate, Fault, Side};
use super::pem;

#[derive(Debug)]
pub struct Trust {
    trusted: Vec<Trusted>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct Trusted {
    der: CertificateDer<'static>,
    certificate: Certificate,
    anchor: TrustAnchor<'static>,
    /// See [`Certificate::authority_depth`].
    depth: Option<usize>,
}

impl Trusted {
    fn new(der: CertificateDer<'static>) -> Result<Self, Fault> {
        let certificate = Certificate::parse(&der)?;
        let anchor = webpki::anchor_from_trusted_cert(&der).map_err(Fault::Chain)?.to_owned();
        Ok(Self { depth: certificate.authority_depth(), der, certificate, anchor })
    }

    fn read(path: &Path) -> Result<Vec<Self>> {
        let all = (1..).zip(pem::certificates(path)?);
        all.map(|(number, der)| Self::new(der).with_context(|| format!("certificate {number}")))
            .collect()
    }
}

impl Trust {
    pub fn load(settings: &Settings, provider: &CryptoProvider) -> Result<Self> {
        let mut trusted = Vec::new();
        if let Some(path) = &settings.tls_ca_cert_file {
            let read = Trusted::read(&settings.dir.join(path));
            trusted = read.with_context(|| format!("tls-ca-cert-file {path:?}"))?;
        }
        if let Some(dir) = &settings.tls_ca_cert_dir {
            let files = hashed_files(&settings.dir.join(dir));
            for path in files.with_context(|| format!("tls-ca-cert-dir {dir:?}"))? {
                // A system's store may have a dead link, which is no reason to stop.
                match Trusted::read(&path) {
                    Ok(more) => trusted.extend(more),
                    Err(error) => tracing::warn!("{path:?} is not trusted: {error:#}"),
                }
            }
            ensure!(
                !trusted.is_empty(),
                "tls-ca-cert-dir {dir:?} has no certificate under a hashed name; run \
                 'openssl rehash' on it"
            );
        }
        let checks_peers = settings.tls_auth_clients != ClientCertificates::Ignored
            || settings.tls_replication
            || settings.tls_cluster;
        ensure!(
            !checks_peers || !trusted.is_empty(),
            "tls-auth-clients, tls-replication and tls-cluster need tls-ca-cert-file or \
             tls-ca-cert-dir"
        );
        Ok(Self { trusted, algorithms: provider.signature_verification_algorithms })
    }

    fn verify(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        side: Side,
        now: UnixTime,
    ) -> Result<(), Error> {
        let peer = Certificate::parse(der)?;
        peer.check_as_peer(side, now)?;
        if peer.is_self_issued() && self.trusted.iter().any(|it| it.der == *der) {
            return Ok(());
        }
        let is_usable =
            |it: &&Trusted| it.depth.is_some() && it.certificate.check_use(side, now).is_ok();
        let authorities = Vec::from_iter(self.trusted.iter().filter(is_usable));
        match self.verify_chain(der, intermediates, &authorities, side, now) {
            Ok(()) => Ok(()),
            Err(webpki::Error::UnsupportedCertVersion | webpki::Error::CaUsedAsEndEntity) => {
                for authority in
                    authorities.iter().filter(|it| it.anchor.name_constraints.is_none())
                {
                    if peer.is_signed_by(&authority.certificate, self.algorithms.all)? {
                        return Ok(());
                    }
                }
                Err(Fault::NotDirectlyIssued.into())
            }
            Err(webpki::Error::UnknownIssuer) => Err(CertificateError::UnknownIssuer.into()),
            Err(
                webpki::Error::UnsupportedSignatureAlgorithmContext(_)
                | webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_),
            ) => Err(Fault::Algorithm.into()),
            Err(error) => Err(Fault::Chain(error).into()),
        }
    }

    fn verify_chain(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        authorities: &[&Trusted],
        side: Side,
        now: UnixTime,
    ) -> Result<(), webpki::Error> {
        let anchors = Vec::from_iter(authorities.iter().map(|it| it.anchor.clone()));
        let usage = match side {
            Side::Client => KeyUsage::client_auth(),
            Side::Server => KeyUsage::server_auth(),
        };
        // `webpki` knows only an anchor's name and key.
        let check_depth = |path: &VerifiedPath<'_>| {
            let depth = Some(path.intermediate_certificates().count());
            let fits =
                authorities.iter().any(|it| it.anchor == *path.anchor() && depth <= it.depth);
            fits.then_some(()).ok_or(webpki::Error::PathLenConstraintViolated)
        };
        let (peer, algorithms) = (EndEntityCert::try_from(der)?, self.algorithms.all);
        let check = Some(&check_depth as _);
        peer.verify_for_usage(algorithms, &anchors, intermediates, now, usage, None, check)
            .map(drop)
    }
}

/// Like OpenSSL, it trusts only the files with names such as `5ad8a5d6.0`.
fn hashed_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_hashed = |name: &str| {
        name.split_once('.').is_some_and(|(hash, number)| {
            hash.len() == 8
                && u32::from_str_radix(hash, 16).is_ok()
                && number.parse::<u32>().is_ok()
        })
    };
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        paths.extend(entry.file_name().to_str().is_some_and(is_hashed).then(|| entry.path()));
    }
    Ok(paths)
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        CertificateError::Other(OtherError(Arc::new(fault))).into()
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        peer: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(peer, intermediates, Side::Server, now)
            .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        peer: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        match Certificate::parse(peer)?.has_signed(message, signed.signature(), algorithms)? {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        peer: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::parse(peer)?.public_key.into();
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// What a listener asks of those who connect.
#[derive(Debug)]
pub struct ClientCheck(pub Arc<Trust>, pub ClientCertificates);

impl ClientCertVerifier for ClientCheck {
    fn offer_client_auth(&self) -> bool {
        self.1 != ClientCertificates::Ignored
    }

    fn client_auth_mandatory(&self) -> bool {
        self.1 == ClientCertificates::Required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        peer: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verified = self.0.verify(peer, intermediates, Side::Client, now);
        verified.map(|()| ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        peer: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, peer, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        peer: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, peer, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
