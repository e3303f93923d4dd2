use std::fs;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use engine::settings::Setting;
use pkcs8::PrivateKeyInfo;
use pkcs8::pkcs5::pbes2;
use rcgen::{
    BasicConstraints, CertificateParams, CustomExtension, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, NameConstraints, SigningKey, date_time_ymd,
};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use x509_cert::der::asn1::BitString;
use x509_cert::der::{Decode, Encode};

use super::*;

/// A certificate with its key.
struct Holder {
    params: CertificateParams,
    key: KeyPair,
    der: Vec<u8>,
}

fn armour(label: &str, der: &[u8]) -> String {
    let body = BASE64_STANDARD.encode(der);
    let lines = Vec::from_iter(body.as_bytes().chunks(64).map(String::from_utf8_lossy));
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

fn as_authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn expired(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2001, 1, 1);
}

impl Holder {
    fn new(name: &str, issuer: Option<&Self>, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        edit(&mut params);
        let signed = match issuer {
            Some(it) => params.signed_by(&key, &Issuer::from_params(&it.params, &it.key)),
            None => params.self_signed(&key),
        };
        Self { der: signed.unwrap().der().to_vec(), params, key }
    }

    /// As `openssl x509 -req` makes them before OpenSSL 3.2.
    fn v1(issuer: &Self, edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let holder = Self::new("old", Some(issuer), edit);
        let mut whole = x509_cert::Certificate::from_der(&holder.der).unwrap();
        let fields = &mut whole.tbs_certificate;
        (fields.version, fields.extensions) = (x509_cert::Version::V1, None);
        let signature = issuer.key.sign(&fields.to_der().unwrap()).unwrap();
        whole.signature = BitString::from_bytes(&signature).unwrap();
        Self { der: whole.to_der().unwrap(), ..holder }
    }

    fn pem(&self) -> String {
        armour("CERTIFICATE", &self.der)
    }
}

/// A server's folder, with its settings.
struct Home(TempDir, Settings);

impl Home {
    /// It shows `chain`, and trusts `trusted`.
    fn new(chain: &[&Holder], trusted: &[&Holder]) -> Self {
        let mut home = Self(TempDir::new().unwrap(), Settings::default());
        (home.1.dir, home.1.tls_cluster) = (home.0.path().into(), true);
        home.file("tls-cert-file", String::from_iter(chain.iter().map(|it| it.pem())));
        home.file("tls-key-file", chain[0].key.serialize_pem());
        home.file("tls-ca-cert-file", String::from_iter(trusted.iter().map(|it| it.pem())));
        home
    }

    fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.1.set(Setting::find(name.as_bytes()).unwrap(), value.as_bytes()).unwrap();
        self
    }

    fn file(&mut self, setting: &str, contents: impl AsRef<[u8]>) -> &mut Self {
        fs::write(self.0.path().join(setting), contents).unwrap();
        self.set(setting, setting)
    }

    fn loaded(&self) -> Arc<Settings> {
        let mut settings = self.1.clone();
        settings.tls = load(&settings).unwrap();
        Arc::new(settings)
    }

    #[track_caller]
    fn refuses(&self, words: &str) {
        let error = format!("{:#}", load(&self.1).unwrap_err());
        assert!(error.contains(words) && !error.contains("hunter"), "{error}");
    }
}

/// The server's end, and the client's.
async fn meet(server: &Home, client: &Home) -> [std::io::Result<Stream>; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (far, settings) = (listener.accept().await.unwrap().0, client.loaded());
    tokio::join!(accept_node(far, server.loaded()), connect(near, &settings)).into()
}

/// What a peer that trusts `trusted` says of `chain`, whichever side shows it in whichever version.
async fn check(chain: &[&Holder], trusted: &[&Holder], expected: [Option<&str>; 2]) {
    let own = Holder::new("judge", None, |_| {});
    let (mut judge, judged) = (Home::new(&[&own], trusted), Home::new(chain, &[&own]));
    for version in ["TLSv1.2", "TLSv1.3"] {
        judge.set("tls-protocols", version);
        let ([of_client, _], [_, of_server]) =
            (meet(&judge, &judged).await, meet(&judged, &judge).await);
        for (verdict, expected) in [of_client, of_server].into_iter().zip(expected) {
            let verdict = verdict.err().map(|error| error.to_string());
            let agrees =
                verdict.as_ref().zip(expected).is_some_and(|(it, words)| it.contains(words));
            assert!(
                agrees || (verdict.is_none() && expected.is_none()),
                "{verdict:?}, {expected:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_certificates_that_people_have_are_accepted() {
    let root = Holder::new("root", None, as_authority);
    let middle = Holder::new("middle", Some(&root), as_authority);
    let (lone, deep) = (Holder::new("lone", None, |_| {}), Holder::new("x", Some(&middle), |_| {}));
    check(&[&Holder::new("no names", Some(&root), |_| {})], &[&lone, &root], [None; 2]).await;
    check(&[&Holder::v1(&root, |_| {})], &[&root], [None; 2]).await;
    check(&[&Holder::v1(&middle, |_| {})], &[&root, &middle], [None; 2]).await;
    check(&[&deep, &middle], &[&root], [None; 2]).await;
    check(&[&middle], &[&root], [None; 2]).await;
    check(&[&root], &[&root], [None; 2]).await;
    check(&[&lone], &[&lone], [None; 2]).await;
}

#[tokio::test]
async fn other_certificates_are_refused_with_the_cause() {
    let root = Holder::new("root", None, as_authority);
    let refused = async |chain: &[&Holder], trusted: &Holder, words| {
        check(chain, &[trusted], [Some(words); 2]).await;
    };
    let (unknown, indirect) = ("no valid authority", "signed directly");
    let namesake = Holder::new("root", None, as_authority);
    refused(&[&Holder::new("x", Some(&namesake), |_| {})], &root, "InvalidSignature").await;
    refused(&[&Holder::v1(&namesake, |_| {})], &root, indirect).await;
    refused(&[&namesake], &root, indirect).await;
    refused(&[&Holder::new("x", None, |_| {})], &root, unknown).await;
    refused(&[&Holder::new("x", Some(&root), expired)], &root, "expired at 2001-01-01").await;
    refused(&[&Holder::v1(&root, expired)], &root, "expired").await;

    let lone = Holder::new("lone", None, |_| {});
    refused(&[&Holder::new("x", Some(&lone), |_| {})], &lone, unknown).await;
    refused(&[&Holder::v1(&lone, |_| {})], &lone, indirect).await;
    let old =
        Holder::new("old", None, |it| [as_authority, expired].iter().for_each(|edit| edit(it)));
    refused(&[&Holder::new("x", Some(&old), |_| {})], &old, unknown).await;
    refused(&[&old], &old, "expired").await;

    let flat =
        Holder::new("flat", None, |it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)));
    let middle = Holder::new("middle", Some(&flat), as_authority);
    refused(&[&Holder::new("x", Some(&middle), |_| {}), &middle], &flat, "PathLen").await;
    let narrow = Holder::new("narrow", None, |it| {
        as_authority(it);
        let permitted_subtrees = vec![GeneralSubtree::DnsName("a.example".into())];
        it.name_constraints =
            Some(NameConstraints { permitted_subtrees, excluded_subtrees: vec![] });
    });
    refused(&[&Holder::v1(&narrow, |_| {})], &narrow, indirect).await;

    let for_servers = |it: &mut CertificateParams| {
        it.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
    };
    let server = Holder::new("x", Some(&root), for_servers);
    check(&[&server], &[&root], [Some("use by a client"), None]).await;
    let netscape =
        CustomExtension::from_oid_content(&[2, 16, 840, 1, 113730, 1, 1], vec![3, 2, 7, 0x80]);
    let client = Holder::new("x", Some(&root), |it| it.custom_extensions.push(netscape));
    check(&[&client], &[&root], [None, Some("use by a server")]).await;
}

#[tokio::test]
async fn a_write_counts_only_what_the_socket_has_taken() {
    let lone = Holder::new("lone", None, |_| {});
    let home = Home::new(&[&lone], &[&lone]);
    let [mut writer, mut reader] = meet(&home, &home).await.map(Result::unwrap);
    let mut rng = fastrand::Rng::with_seed(9);
    let data = Vec::from_iter((0..251).cycle().take(1 << 20).map(|byte| byte as u8));
    let (mut written, mut read, mut piece) = (0, 0, vec![0; 70_000]);
    for _ in 0..3 {
        // Until the socket is full, and a write is given up half done. The next may be shorter.
        while let Ok(bytes) =
            timeout(Duration::ZERO, writer.write(&data[written % 251..][..rng.usize(1..200_000)]))
                .await
        {
            written += bytes.unwrap();
        }
        while read < written {
            let reading = timeout(Duration::from_secs(60), reader.read(&mut piece));
            let bytes = reading.await.unwrap().unwrap();
            assert!(bytes > 0 && piece[..bytes] == data[read % 251..][..bytes]);
            read += bytes;
        }
    }
    assert!(written > 0);
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let root = Holder::new("root", None, as_authority);
    let (key, other) = (root.key.serialize_pem(), Holder::new("x", None, |_| {}));
    let clean = root.pem() + &other.pem();
    let read = |text: &str| {
        Vec::from_iter(pem::parse(text.as_bytes()).unwrap().into_iter().map(|it| it.der))
    };
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n\t"),
        format!("\u{feff}{}\u{feff}{}", root.pem(), other.pem()),
        root.pem().trim_end().to_owned() + other.pem().trim_end(),
        format!(
            "Bag Attributes\n  subject=é\n{}\n# -----BEGIN X-----\n{}end",
            root.pem(),
            other.pem()
        ),
    ] {
        assert_eq!(read(&text), [&root.der[..], &other.der], "{text:?}");
    }
    let (mut home, all) = (Home::new(&[&root], &[&root]), key + &clean);
    home.file("tls-cert-file", &all).file("tls-key-file", &all).loaded();
}

#[test]
fn a_fault_names_its_setting_and_its_cause() {
    let root = Holder::new("root", None, as_authority);
    let (home, pem) = (|| Home::new(&[&root], &[&root]), root.pem());
    let key = root.key.serialize_pem();
    home().file("tls-cert-file", &root.der).refuses("tls-cert-file\": it is binary");
    home().file("tls-cert-file", &key).refuses("no '-----BEGIN CERTIFICATE-----'");
    home().file("tls-cert-file", &pem[..100]).refuses("line 1 has no '-----END");
    home().file("tls-ca-cert-file", pem[9..].to_owned() + &pem).refuses("has no '-----BEGIN");
    home().file("tls-ca-cert-file", pem.replacen("\nM", "\n?", 1)).refuses("not base64");
    home()
        .file("tls-ca-cert-file", armour("CERTIFICATE", b"x"))
        .refuses("1: the certificate is mal");
    home().file("tls-key-file", &pem).refuses("no '-----BEGIN PRIVATE KEY-----'");
    home().file("tls-key-file", armour("PRIVATE KEY", b"x")).refuses("not of a kind");
    home()
        .file("tls-key-file", KeyPair::generate().unwrap().serialize_pem())
        .refuses("not the key");
    let old_form =
        key.replacen("-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1);
    home().file("tls-key-file", old_form).refuses("openssl pkcs8 -topk8");
    home().set("tls-key-file", "").refuses("tls-key-file is not set");
    home().set("tls-key-file", "absent").refuses("\"absent\": No such file");
    home().set("tls-key-file", ".").refuses("not a regular file");
    home().set("tls-ca-cert-file", "").refuses("need tls-ca-cert-file");
    home().set("tls-protocols", "SSLv3").refuses("tls-protocols has \"SSLv3\"");
    home().set("tls-protocols", "TLSv1 TLSv1.1").refuses("must have TLSv1.2");
    home().set("tls-ciphers", "DHE-RSA-AES128-SHA").refuses("tls-ciphers leaves none");
    home().set("tls-ciphers", "HIGH:@SECLEVEL=3").refuses("@SECLEVEL=3 cannot be enforced");
    home()
        .set("tls-ciphersuites", "TLS_AES_128_CCM_SHA256")
        .refuses("tls-ciphersuites leaves none");
    home().set("tls-ciphers", "DHE-RSA-AES128-SHA").set("tls-protocols", "tlsv1.3").loaded();

    let mut home = home();
    home.set("tls-ca-cert-file", "").set("tls-ca-cert-dir", ".").refuses("openssl rehash");
    fs::write(home.0.path().join("5ad8a5d6.0"), pem).unwrap();
    home.loaded();
}

#[test]
fn an_encrypted_key_needs_its_password() {
    let root = Holder::new("root", None, as_authority);
    let scheme = pbes2::Parameters::pbkdf2_sha256_aes256cbc(8, b"pepper", &[7; 16]).unwrap();
    let key = PrivateKeyInfo::try_from(root.key.serialized_der()).unwrap();
    let key = key.encrypt_with_params(scheme, "hunter2").unwrap();
    let mut home = Home::new(&[&root], &[&root]);
    home.file("tls-key-file", armour("ENCRYPTED PRIVATE KEY", key.as_bytes()));
    home.refuses("so set tls-key-file-pass");
    home.set("tls-key-file-pass", "hunter3").refuses("tls-key-file-pass does not decrypt it");
    home.set("tls-key-file-pass", "hunter2").loaded();
}

/// The right sides are from `openssl ciphers`, without those that are absent here.
#[test]
fn cipher_lists_mean_what_they_do_to_openssl() {
    for (list, expected) in [
        ("DEFAULT:!MEDIUM", "E256 R256 Echa Rcha E128 R128"),
        ("HIGH:!aNULL:!MD5:!RSA:!SHA256:!ECDSA", "R256 Rcha R128"),
        ("EECDH+CHACHA20:EECDH+AES128,aRSA+AESGCM", "Echa Rcha E128 R128 R256"),
        ("ECDHE-RSA-AES128-GCM-SHA256 ECDHE-RSA-AES256-GCM-SHA384", "R128 R256"),
        ("AES128:AES256:@STRENGTH", "E256 R256 E128 R128"),
        ("ALL:-AES:+aECDSA:AES128@SECLEVEL=2", "Rcha Echa E128 R128"),
        ("AES128:DEFAULT", "E128 R128"),
        ("!AESGCM:ALL", "Echa Rcha"),
        ("HIGH:!kEECDH", ""),
    ] {
        let short = |(name, _): ciphers::Named| {
            let size =
                if name.contains("CHA") { "cha" } else { &name.split("AES").nth(1).unwrap()[..3] };
            format!("{}{size}", &name[6..7])
        };
        let chosen = Vec::from_iter(ciphers::for_tls12(list).unwrap().into_iter().map(short));
        assert_eq!(chosen.join(" "), expected, "{list}");
    }
}
