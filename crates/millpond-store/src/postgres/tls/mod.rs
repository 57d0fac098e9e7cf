//! TLS with rustls, by the rules of libpq's `ssl…` options.

mod chain;
mod files;
mod names;
mod revocation;
mod verify;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ring::digest;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, SignatureScheme, SupportedProtocolVersion};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use x509_parser::signature_algorithm::SignatureAlgorithm;

use self::files::Files;
use self::verify::Verifier;
use super::options::{Options, invalid};
use crate::{Error, ErrorKind};

/// The protocol's name in ALPN.
const PROTOCOL: &[u8] = b"postgresql";

/// libpq's `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum TlsMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// libpq's `sslcertmode`: whether the server gets a certificate from us.
#[derive(Clone, Copy, PartialEq)]
enum CertificateMode {
    Disable,
    Allow,
    Require,
}

pub(super) struct Tls {
    pub(super) mode: TlsMode,
    /// The handshake begins at once, with no request for it in the clear.
    pub(super) is_direct: bool,
    certificate_mode: CertificateMode,
    sends_host_name: bool,
    versions: Vec<&'static SupportedProtocolVersion>,
    files: Files,
}

impl Tls {
    pub(super) fn new(options: &Options) -> Result<Self, Error> {
        let modes = [
            ("disable", TlsMode::Disable),
            ("allow", TlsMode::Allow),
            ("prefer", TlsMode::Prefer),
            ("require", TlsMode::Require),
            ("verify-ca", TlsMode::VerifyCa),
            ("verify-full", TlsMode::VerifyFull),
        ];
        let has_system_roots: bool = options.bytes("sslrootcert") == Some(b"system");
        let default = if has_system_roots { TlsMode::VerifyFull } else { TlsMode::Prefer };
        let mode: TlsMode = options.choice("sslmode", &modes)?.unwrap_or(default);
        // Anyone can get a certificate from a public authority, for some name.
        if has_system_roots && mode != TlsMode::VerifyFull {
            return Err(options.invalid("sslmode", "sslrootcert=system needs verify-full"));
        }
        let negotiations = [("postgres", false), ("direct", true)];
        let is_direct: bool = options.choice("sslnegotiation", &negotiations)?.unwrap_or(false);
        if is_direct && mode < TlsMode::Require {
            return Err(options.invalid("sslnegotiation", "it needs sslmode=require or stronger"));
        }
        let certificate_modes = [
            ("disable", CertificateMode::Disable),
            ("allow", CertificateMode::Allow),
            ("require", CertificateMode::Require),
        ];
        Ok(Self {
            mode,
            is_direct,
            certificate_mode: options
                .choice("sslcertmode", &certificate_modes)?
                .unwrap_or(CertificateMode::Allow),
            sends_host_name: options.text("sslsni").is_none_or(|value| value.starts_with('1')),
            versions: versions(options)?,
            files: Files::new(options),
        })
    }

    /// Fails if a handshake with `host` could not even begin.
    pub(super) fn check_files(&self, host: &str) -> Result<(), Error> {
        self.prepare(host).map(drop)
    }

    /// Reads the files afresh, so that each new connection has the current certificates.
    pub(super) fn prepare(&self, host: &str) -> Result<Handshake, Error> {
        let checks_name: bool = self.mode == TlsMode::VerifyFull;
        if checks_name && host.is_empty() {
            return Err(invalid("cannot use sslmode=verify-full with no `host` beside `hostaddr`"));
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is simple to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier {
            trust: self.files.trust(self.mode)?,
            host: checks_name.then(|| host.to_owned()),
            algorithms: provider.signature_verification_algorithms,
        };
        let key: Option<CertifiedKey> = match self.certificate_mode {
            CertificateMode::Disable => None,
            CertificateMode::Allow | CertificateMode::Require => self.files.identity(&provider)?,
        };
        let identity =
            Arc::new(Identity { key: key.map(Arc::new), is_sent: AtomicBool::new(false) });
        let mut config: ClientConfig = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(|error| invalid(format!("cannot use the TLS settings: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(identity.clone());
        config.alpn_protocols = vec![PROTOCOL.to_vec()];
        config.enable_sni = self.sends_host_name;
        // The verifier knows the host, so this name is only for SNI, which leaves out an address.
        let name = ServerName::try_from(host.to_owned()).unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        Ok(Handshake {
            connector: Arc::new(config).into(),
            name,
            identity,
            is_direct: self.is_direct,
        })
    }

    /// Enforces `sslcertmode=require`.
    pub(super) fn check_client_certificate(&self, is_sent: bool) -> Result<(), Error> {
        if self.certificate_mode == CertificateMode::Require && !is_sent {
            let problem = "took no client certificate, which sslcertmode=require demands";
            return Err(Error::new(ErrorKind::Denied, problem));
        }
        Ok(())
    }
}

fn versions(options: &Options) -> Result<Vec<&'static SupportedProtocolVersion>, Error> {
    let bound = |key: &str| match options.bytes(key) {
        Some(_) => {
            options.choice(key, &[("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)])
        }
        None => Ok(None),
    };
    let oldest: u8 = bound("ssl_min_protocol_version")?.unwrap_or(2).max(2);
    let newest: u8 = bound("ssl_max_protocol_version")?.unwrap_or(3);
    if newest < oldest {
        let problem = "it is below TLSv1.2 or ssl_min_protocol_version";
        return Err(options.invalid("ssl_max_protocol_version", problem));
    }
    Ok((oldest..=newest).map(|minor| if minor == 2 { &TLS12 } else { &TLS13 }).collect())
}

/// What one connection needs for its handshake.
pub(super) struct Handshake {
    connector: TlsConnector,
    name: ServerName<'static>,
    identity: Arc<Identity>,
    is_direct: bool,
}

impl Handshake {
    pub(super) async fn run<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        socket: S,
    ) -> io::Result<TlsStream<S>> {
        let socket: TlsStream<S> = self.connector.connect(self.name.clone(), socket).await?;
        // With no request beforehand, only ALPN shows that the server speaks PostgreSQL.
        if self.is_direct && socket.get_ref().1.alpn_protocol() != Some(PROTOCOL) {
            return Err(io::Error::other(rustls::Error::NoApplicationProtocol));
        }
        Ok(socket)
    }

    pub(super) fn has_sent_certificate(&self) -> bool {
        self.identity.is_sent.load(Ordering::Relaxed)
    }
}

/// Our certificate and key, which a server gets only if it asks.
#[derive(Debug)]
struct Identity {
    key: Option<Arc<CertifiedKey>>,
    is_sent: AtomicBool,
}

impl ResolvesClientCert for Identity {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.is_sent.store(self.key.is_some(), Ordering::Relaxed);
        self.key.clone()
    }

    fn has_certs(&self) -> bool {
        self.key.is_some()
    }
}

/// The channel binding of RFC 5929: the server's certificate, under the hash of its own signature.
pub(super) fn certificate_hash(connection: &ClientConnection) -> Option<Vec<u8>> {
    let der: &[u8] = connection.peer_certificates()?.first()?;
    let signature = chain::parse(der).ok()?.signature_algorithm;
    let id: String = match SignatureAlgorithm::try_from(&signature) {
        Ok(SignatureAlgorithm::RSASSA_PSS(pss)) => pss.hash_algorithm_oid().to_id_string(),
        _ => signature.algorithm.to_id_string(),
    };
    // Each arm has the identifiers for RSA, ECDSA and the bare hash. SHA-256 stands in for SHA-1.
    let algorithm: &digest::Algorithm = match id.as_str() {
        "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" | "1.3.14.3.2.26" => &digest::SHA256,
        "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" | "2.16.840.1.101.3.4.2.1" => {
            &digest::SHA256
        }
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" | "2.16.840.1.101.3.4.2.2" => {
            &digest::SHA384
        }
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" | "2.16.840.1.101.3.4.2.3" => {
            &digest::SHA512
        }
        _ => return None,
    };
    Some(digest::digest(algorithm, der).as_ref().to_vec())
}
