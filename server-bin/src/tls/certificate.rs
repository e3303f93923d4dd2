//! What one certificate says, in any version of X.509.

use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};
use x509_cert::der::asn1::{BitString, BmpString, ObjectIdentifier};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Any, Decode, Encode, Tag, Tagged};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{TbsCertificate, Version};

/// `nsCertType`, by which Redis's own script keeps servers and clients apart.
const NETSCAPE_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the certificate is malformed")]
    Malformed,
    #[error("the certificate expired at {0}")]
    Expired(String),
    #[error("the certificate is not valid before {0}")]
    NotYetValid(String),
    #[error("the certificate is not for use by a {}", if *.0 == Side::Client { "client" } else { "server" })]
    WrongUse(Side),
    #[error("the certificate has a critical extension that is not understood")]
    UnknownExtension,
    #[error(
        "the certificate is X.509 v1 or is marked CA:TRUE, so it must be signed directly by an \
         authority in tls-ca-cert-file or tls-ca-cert-dir, and it is not"
    )]
    NotDirectlyIssued,
    #[error("a certificate is signed with SHA-1, MD5 or a kind of key that is not supported")]
    Algorithm,
    #[error("the chain of certificates is invalid: {0:?}")]
    Chain(webpki::Error),
}

impl From<x509_cert::der::Error> for Fault {
    fn from(_: x509_cert::der::Error) -> Self {
        Self::Malformed
    }
}

/// Which end of a connection shows a certificate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

#[derive(Debug)]
pub struct Certificate {
    whole: x509_cert::Certificate,
    /// A `SubjectPublicKeyInfo`.
    pub public_key: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, Fault> {
        let whole = x509_cert::Certificate::from_der(der)?;
        Ok(Self { public_key: whole.tbs_certificate.subject_public_key_info.to_der()?, whole })
    }

    fn fields(&self) -> &TbsCertificate {
        &self.whole.tbs_certificate
    }

    fn extension<'a, T: Decode<'a> + AssociatedOid>(&'a self) -> Result<Option<T>, Fault> {
        Ok(self.fields().get::<T>()?.map(|(_is_critical, value)| value))
    }

    /// The first `CN` of its subject.
    pub fn common_name(&self) -> Option<Vec<u8>> {
        let mut attributes = self.fields().subject.0.iter().flat_map(|part| part.0.iter());
        let name = &attributes.find(|it| it.oid == rfc4519::CN)?.value;
        match name.tag() {
            Tag::BmpString => Some(BmpString::from_ucs2(name.value()).ok()?.to_string().into()),
            _ => Some(name.value().to_vec()),
        }
    }

    pub fn is_self_issued(&self) -> bool {
        self.fields().subject == self.fields().issuer
    }

    /// How many authorities may stand below it, if it may sign certificates at all.
    pub fn authority_depth(&self) -> Option<usize> {
        let may_sign = self.extension::<KeyUsage>().ok()?.map(|usage| usage.key_cert_sign());
        match (self.extension::<BasicConstraints>().ok()?, may_sign) {
            (_, Some(false)) => None,
            (Some(BasicConstraints { ca, path_len_constraint }), _) => {
                ca.then(|| path_len_constraint.map_or(usize::MAX, usize::from))
            }
            // Old roots do not say what they are.
            (None, may_sign) => {
                let is_root = may_sign.is_some() || self.fields().version == Version::V1;
                (is_root && self.is_self_issued()).then_some(usize::MAX)
            }
        }
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), Fault> {
        let validity = self.fields().validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            Err(Fault::NotYetValid(validity.not_before.to_string()))
        } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            Err(Fault::Expired(validity.not_after.to_string()))
        } else {
            Ok(())
        }
    }

    /// What holds for a peer's certificate and for its authority alike.
    pub fn check_use(&self, side: Side, now: UnixTime) -> Result<(), Fault> {
        self.check_dates(now)?;
        let purpose = match side {
            Side::Client => rfc5280::ID_KP_CLIENT_AUTH,
            Side::Server => rfc5280::ID_KP_SERVER_AUTH,
        };
        match self.extension::<ExtendedKeyUsage>()? {
            Some(purposes) if !purposes.0.contains(&purpose) => Err(Fault::WrongUse(side)),
            _ => Ok(()),
        }
    }

    /// All that can be asked of a peer's certificate without its issuer.
    pub fn check_as_peer(&self, side: Side, now: UnixTime) -> Result<(), Fault> {
        const UNDERSTOOD: [ObjectIdentifier; 5] = [
            BasicConstraints::OID,
            KeyUsage::OID,
            ExtendedKeyUsage::OID,
            SubjectAltName::OID,
            NETSCAPE_TYPE,
        ];
        self.check_use(side, now)?;
        let mut is_allowed = self.extension::<KeyUsage>()?.is_none_or(|usage| {
            usage.digital_signature()
                || usage.key_agreement()
                || (usage.key_encipherment() && side == Side::Server)
        });
        for extension in self.fields().extensions.iter().flatten() {
            if extension.extn_id == NETSCAPE_TYPE {
                let types = BitString::from_der(extension.extn_value.as_bytes())?;
                is_allowed &= types.bits().nth(usize::from(side == Side::Server)) == Some(true);
            } else if extension.critical && !UNDERSTOOD.contains(&extension.extn_id) {
                return Err(Fault::UnknownExtension);
            }
        }
        is_allowed.then_some(()).ok_or(Fault::WrongUse(side))
    }

    pub fn is_signed_by(
        &self,
        issuer: &Self,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Result<bool, Fault> {
        if self.fields().issuer != issuer.fields().subject {
            return Ok(false);
        }
        let named = contents(&self.fields().signature)?;
        let fitting = algorithms.iter().filter(|it| *it.signature_alg_id() == *named);
        let fitting = Vec::from_iter(fitting.copied());
        if fitting.is_empty() {
            return Err(Fault::Algorithm);
        }
        let signature = self.whole.signature.as_bytes().ok_or(Fault::Malformed)?;
        issuer.has_signed(&self.fields().to_der()?, signature, &fitting)
    }

    /// Whether its key made that signature, by one of `algorithms`.
    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Result<bool, Fault> {
        let key = self.public_key[..].into();
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(Fault::Chain)?;
        Ok(algorithms.iter().any(|it| key.verify_signature(*it, message, signature).is_ok()))
    }
}

/// An algorithm's identifier as `rustls` has it, without the sequence around it.
fn contents(algorithm: &AlgorithmIdentifierOwned) -> Result<Vec<u8>, Fault> {
    Ok(Any::encode_from(algorithm)?.value().to_vec())
}
