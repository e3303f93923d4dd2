//! Versions and ciphers, chosen in OpenSSL's words. What is on offer is always a part of what
//! OpenSSL would offer for the same words.

use anyhow::{Context, Result, bail, ensure};
use engine::settings::Settings;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, cipher_suite as suite};
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

pub type Versions = Vec<&'static SupportedProtocolVersion>;

/// A cipher, and its name in OpenSSL.
pub type Named = (&'static str, &'static SupportedCipherSuite);

// Both are in OpenSSL's order.
static TLS13_CIPHERS: [Named; 3] = [
    ("TLS_AES_256_GCM_SHA384", &suite::TLS13_AES_256_GCM_SHA384),
    ("TLS_CHACHA20_POLY1305_SHA256", &suite::TLS13_CHACHA20_POLY1305_SHA256),
    ("TLS_AES_128_GCM_SHA256", &suite::TLS13_AES_128_GCM_SHA256),
];
static TLS12_CIPHERS: [Named; 6] = [
    ("ECDHE-ECDSA-AES256-GCM-SHA384", &suite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-RSA-AES256-GCM-SHA384", &suite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", &suite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-RSA-CHACHA20-POLY1305", &suite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
    ("ECDHE-ECDSA-AES128-GCM-SHA256", &suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
    ("ECDHE-RSA-AES128-GCM-SHA256", &suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
];

pub fn versions(protocols: &str) -> Result<Versions> {
    let mut versions = Versions::new();
    for word in protocols.split_whitespace() {
        match &*word.to_ascii_lowercase() {
            "tlsv1" | "tlsv1.1" => tracing::warn!("{word} is obsolete, and is not offered"),
            "tlsv1.2" => versions.push(&TLS12),
            "tlsv1.3" => versions.push(&TLS13),
            _ => bail!("tls-protocols has {word:?}, and may have TLSv1.2 and TLSv1.3"),
        }
    }
    if protocols.trim().is_empty() {
        return Ok(vec![&TLS13, &TLS12]);
    }
    ensure!(!versions.is_empty(), "tls-protocols must have TLSv1.2 or TLSv1.3");
    Ok(versions)
}

pub fn provider(settings: &Settings, versions: &Versions) -> Result<CryptoProvider> {
    let lists = [
        (&TLS13, "tls-ciphersuites", &TLS13_CIPHERS[..], Ok(for_tls13(&settings.tls_ciphersuites))),
        (&TLS12, "tls-ciphers", &TLS12_CIPHERS[..], for_tls12(&settings.tls_ciphers)),
    ];
    let mut cipher_suites = Vec::new();
    for (version, setting, known, chosen) in lists {
        let chosen = chosen.context(setting)?;
        ensure!(
            !chosen.is_empty() || !versions.contains(&version),
            "{setting} leaves none of the ciphers that this server has, which are {}",
            Vec::from_iter(known.iter().map(|(name, _)| *name)).join(":")
        );
        cipher_suites.extend(chosen.into_iter().map(|(_, suite)| *suite));
    }
    #[expect(deprecated, reason = "`ring` has no post-quantum key exchange, but builds in seconds")]
    Ok(CryptoProvider { cipher_suites, ..ring::default_provider() })
}

pub fn for_tls13(list: &str) -> Vec<Named> {
    if list.is_empty() {
        return TLS13_CIPHERS.into();
    }
    let find = |word: &str| TLS13_CIPHERS.into_iter().find(|(name, _)| *name == word.trim());
    list.split(':').filter_map(find).collect()
}

/// Follows the rules of `openssl-ciphers(1)`.
pub fn for_tls12(list: &str) -> Result<Vec<Named>> {
    // Each cipher that is not struck out for good, and whether it is chosen.
    let has_default = list.is_empty() || list.starts_with("DEFAULT");
    let mut all = Vec::from(TLS12_CIPHERS.map(|cipher| (cipher, has_default)));
    for rule in list.split([':', ',', ' ', ';']).filter(|rule| !rule.is_empty()) {
        let (rule, command) = rule.split_once('@').map_or((rule, None), |(a, b)| (a, Some(b)));
        let (operator, words) = rule.split_at(usize::from(rule.starts_with(['!', '-', '+'])));
        ensure!(
            words.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-._".contains(&byte)),
            "{rule:?} is not a rule of OpenSSL's"
        );
        ensure!(!words.starts_with("SUITEB"), "Suite B cannot be enforced");
        let is_meant = |cipher: &Named| words.split('+').all(|word| describes(word, cipher));
        match operator {
            "!" => all.retain(|(cipher, _)| !is_meant(cipher)),
            "+" => all.sort_by_key(|(cipher, is_chosen)| *is_chosen && is_meant(cipher)),
            "-" => {
                all.sort_by_key(|(cipher, is_chosen)| !(*is_chosen && is_meant(cipher)));
                all.iter_mut().for_each(|(cipher, is_chosen)| *is_chosen &= !is_meant(cipher));
            }
            _ => {
                all.sort_by_key(|(cipher, is_chosen)| !*is_chosen && is_meant(cipher));
                all.iter_mut().for_each(|(cipher, is_chosen)| *is_chosen |= is_meant(cipher));
            }
        }
        match command {
            // Up to level 2 it asks for nothing that is not always so here.
            None | Some("SECLEVEL=0" | "SECLEVEL=1" | "SECLEVEL=2") => {}
            Some("STRENGTH") => all.sort_by_key(|((name, _), _)| name.contains("AES128")),
            Some(other) => bail!("@{} cannot be enforced", other.escape_debug()),
        }
    }
    Ok(all.into_iter().filter_map(|(cipher, is_chosen)| is_chosen.then_some(cipher)).collect())
}

/// Any other word means ciphers that are absent here. `RSA`, `SHA256` and `SHA384` are among
/// those: they stand for the key exchange and for a separate MAC.
fn describes(word: &str, (name, suite): &Named) -> bool {
    match word {
        "ALL" | "HIGH" | "TLSv1.2" => true,
        "ECDH" | "ECDHE" | "EECDH" | "kECDHE" | "kEECDH" => true,
        "aRSA" => name.contains("-RSA-"),
        "aECDSA" | "ECDSA" => name.contains("ECDSA"),
        "AES" | "AESGCM" | "FIPS" => name.contains("AES"),
        "AES128" | "AES256" | "CHACHA20" => name.contains(word),
        _ => word == *name || suite.suite().as_str() == Some(word),
    }
}
