//! PEM files, as people save and join them. No error quotes one, since it may hold a key.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;

/// Many times the size of a system's whole store of authorities.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct Block {
    pub label: String,
    /// It is a key in OpenSSL's old encrypted form.
    pub has_headers: bool,
    pub der: Vec<u8>,
}

pub fn read(path: &Path) -> Result<Vec<Block>> {
    // Opening a pipe could stop the server.
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over {} MB", MAX_FILE_BYTES >> 20);
    parse(&bytes)
}

/// Gives at least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let mut found = Vec::new();
    for Block { label, der, .. } in read(path)? {
        match &*label {
            "CERTIFICATE" | "X509 CERTIFICATE" => found.push(der.into()),
            "TRUSTED CERTIFICATE" => bail!(
                "OpenSSL's own marks of trust cannot be honoured; drop them with \
                 'openssl x509 -in FILE -out NEW'"
            ),
            _ => {}
        }
    }
    ensure!(!found.is_empty(), "it has no '-----BEGIN CERTIFICATE-----' block");
    Ok(found)
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Block>> {
    ensure!(
        !bytes.contains(&0),
        "it is binary (DER or PKCS#12) or UTF-16, and must be PEM text in ASCII or UTF-8"
    );
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    // Joined files have a byte order mark in the middle, or no line break between them.
    let lines = (1..).zip(text.split(['\n', '\r'])).flat_map(|(number, line)| {
        let line = line.replace('\u{feff}', "").replace("----------BEGIN ", "-----\n-----BEGIN ");
        Vec::from_iter(line.lines().map(|part| (number, part.trim().to_owned())))
    });
    let (mut lines, mut blocks) = (lines, Vec::new());
    while let Some((start, line)) = lines.next() {
        if line.starts_with("-----END ") {
            bail!("line {start} ends a block that has no '-----BEGIN ...-----' line");
        }
        let Some(label) = boundary(&line, "BEGIN") else { continue };
        let (mut body, mut has_headers) = (String::new(), false);
        loop {
            match lines.next() {
                Some((_, line)) if boundary(&line, "END") == Some(label) => break,
                Some((_, line)) if line.starts_with("Proc-Type:") => has_headers = true,
                Some((_, line)) if line.starts_with("DEK-Info:") => has_headers = true,
                Some((_, line)) if !line.starts_with("-----") => {
                    body.extend(line.split_whitespace());
                }
                _ => bail!("the block at line {start} has no '-----END ...-----' line to match"),
            }
        }
        let der = BASE64_STANDARD.decode(body).ok();
        let der = der.with_context(|| format!("the block at line {start} is not base64"))?;
        blocks.push(Block { label: label.to_owned(), has_headers, der });
    }
    Ok(blocks)
}

fn boundary<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.strip_prefix("-----")?.strip_prefix(word)?.strip_prefix(' ')?.strip_suffix("-----")
}
