//! TLS with rustls, by libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

mod verify;

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use ring::digest;
use rustls::ClientConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Socket;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_rustls::TlsConnector;

use self::verify::{Trust, Verifier};
use super::target::invalid;
use crate::Error;

#[derive(Default)]
pub(super) struct TlsOptions {
    pub(super) mode: Option<String>,
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl TlsOptions {
    pub(super) fn build(&self) -> Result<(SslMode, Tls), Error> {
        let roots = self.roots.as_deref();
        let default = if roots == Some("system") { "verify-full" } else { "prefer" };
        let name = self.mode.as_deref().unwrap_or(default);
        let mode = match name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(invalid(&format!("has an unknown sslmode; use {modes}")));
            }
        };
        let trust = match (name, roots) {
            ("verify-full", None | Some("system")) => {
                Trust::Named(rustls_native_certs::load_native_certs().certs)
            }
            // Anyone can get a certificate from a public authority, for some name.
            (_, Some("system")) => {
                return Err(invalid("needs sslmode=verify-full for sslrootcert=system"));
            }
            ("verify-ca", None) => return Err(invalid("needs sslrootcert for sslmode=verify-ca")),
            ("disable", _) | (_, None) => Trust::Anyone,
            ("verify-full", Some(file)) => Trust::Named(certificates("sslrootcert", file)?),
            (_, Some(file)) => Trust::Signed(certificates("sslrootcert", file)?),
        };

        let unusable = |error| invalid(&format!("has TLS settings that cannot be used: {error}"));
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is simple to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier::new(trust, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| unreadable("sslkey", key, &error))?;
                let chain = certificates("sslcert", chain)?;
                builder.with_client_auth_cert(chain, key).map_err(unusable)?
            }
            _ => return Err(invalid("needs both sslcert and sslkey, or neither")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, Tls { connector: Arc::new(config).into(), host: String::new() }))
    }
}

fn certificates(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unreadable(option, file, &error))
}

fn unreadable(option: &str, file: &str, error: &pem::Error) -> Error {
    // The other errors may quote a line of the file, which may be a key.
    let cause = match error {
        pem::Error::Io(error) => error.to_string(),
        _ => "it holds no such item in unencrypted PEM".to_owned(),
    };
    invalid(&format!("has {option}={file:?}, which cannot be read: {cause}"))
}

/// Joins rustls to the driver.
#[derive(Clone)]
pub(super) struct Tls {
    connector: TlsConnector,
    host: String,
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = Stream;
    type TlsConnect = Self;
    type Error = Infallible;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self, Infallible> {
        Ok(Self { connector: self.connector.clone(), host: host.to_owned() })
    }
}

impl TlsConnect<Socket> for Tls {
    type Stream = Stream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let name = ServerName::try_from(self.host).map_err(io::Error::other)?;
            self.connector.connect(name, socket).await.map(Stream)
        })
    }
}

pub(super) struct Stream(tokio_rustls::client::TlsStream<Socket>);

impl TlsStream for Stream {
    /// RFC 5929: the server's certificate, under the hash of its own signature.
    fn channel_binding(&self) -> ChannelBinding {
        let certificate = self.0.get_ref().1.peer_certificates().and_then(<[_]>::first);
        match certificate.and_then(|der| Some(digest::digest(signature_hash(der)?, der))) {
            Some(hash) => ChannelBinding::tls_server_end_point(hash.as_ref().to_vec()),
            None => ChannelBinding::none(),
        }
    }
}

fn signature_hash(certificate: &[u8]) -> Option<&'static digest::Algorithm> {
    const RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01";
    const ECDSA: &[u8] = b"\x2a\x86\x48\xce\x3d\x04\x03";

    let (fields, _) = element(certificate)?;
    let (_signed_part, rest) = element(fields)?;
    let (algorithm, _) = element(rest)?;
    match element(algorithm)?.0.split_last()? {
        (5 | 11, RSA) | (2, ECDSA) => Some(&digest::SHA256),
        (12, RSA) | (3, ECDSA) => Some(&digest::SHA384),
        (13, RSA) | (4, ECDSA) => Some(&digest::SHA512),
        _ => None,
    }
}

/// The contents of the first DER element, and what follows it.
fn element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    let ([_tag, length], rest) = der.split_first_chunk()?;
    let Some(digits) = length.checked_sub(0x80) else {
        return rest.split_at_checked(usize::from(*length));
    };
    let (digits, rest) = rest.split_at_checked(digits.into())?;
    rest.split_at_checked(digits.iter().fold(0, |sum, &digit| sum << 8 | usize::from(digit)))
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
