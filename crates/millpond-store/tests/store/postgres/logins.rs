//! Logins at a mock server, which behaves as no PostgreSQL can be made to.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use millpond_store::{Error, ErrorKind, Jobs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};

use super::refusals::assert_refused;
use crate::support::PATIENCE;
use crate::support::postgres::{Home, output, program};

const ASK_FOR_PASSWORD: &[u8] = b"R\0\0\0\x08\0\0\0\x03";
const OUTAGE: &[u8] = b"E\0\0\0\x1eSFATAL\0CXX000\0Mwaking up\0\0";

/// Takes one connection, with TLS, and answers its login with fixed bytes.
struct Mock {
    home: Home,
    port: u16,
    /// What the client sent after the answer. It is `None` if no login arrived.
    heard: Receiver<Option<Vec<u8>>>,
}

impl Mock {
    /// It presents the certificate `server`, and signs the handshake with the key of `signer`.
    fn start(
        signer: &str,
        version: &'static SupportedProtocolVersion,
        answer: &'static [u8],
    ) -> Self {
        let home = Home::new();
        for name in ["server", "stranger"] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1
                 -keyout {name}.key -out {name}.crt"
            );
            output(home.command(program("openssl")).args(arguments.split_whitespace()));
        }
        #[allow(deprecated, reason = "it is the provider that the store uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let certificate = CertificateDer::from_pem_file(home.path().join("server.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(home.path().join(format!("{signer}.key"))).unwrap();
        let key = provider.key_provider.load_private_key(key).unwrap();
        let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate], key));
        let config: ServerConfig = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(identity));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port: u16 = listener.local_addr().unwrap().port();
        let (tell, heard) = mpsc::channel();
        thread::spawn(move || {
            let (client, _) = listener.accept().unwrap();
            drop(listener);
            let _ = tell.send(serve(client, config, answer).ok());
        });
        Self { home, port, heard }
    }

    fn open(&self, options: &str) -> Result<Jobs, Error> {
        let (port, folder) = (self.port, self.home.path().display());
        let roots = format!("sslrootcert={folder}/server.crt");
        Jobs::open(format!("postgres://ann:secret@127.0.0.1:{port}/shop?{roots}&{options}"))
    }

    fn heard(&self) -> Option<Vec<u8>> {
        self.heard.recv_timeout(PATIENCE).unwrap()
    }
}

fn serve(mut client: TcpStream, config: ServerConfig, answer: &[u8]) -> io::Result<Vec<u8>> {
    client.read_exact(&mut [0; 8])?;
    client.write_all(b"S")?;
    let mut client = StreamOwned::new(ServerConnection::new(Arc::new(config)).unwrap(), client);
    let mut length = [0; 4];
    client.read_exact(&mut length)?;
    client.read_exact(&mut vec![0; u32::from_be_bytes(length) as usize - 4])?;
    client.write_all(answer)?;
    client.flush()?;
    let mut reply: Vec<u8> = vec![0; 100];
    let size: usize = client.read(&mut reply).unwrap_or(0);
    Ok(reply[..size].to_vec())
}

#[test]
#[ignore = "needs openssl"]
fn a_server_must_hold_the_key_of_its_certificate() {
    for version in [&TLS12, &TLS13] {
        let genuine = Mock::start("server", version, OUTAGE);
        assert_refused(genuine.open("sslmode=verify-full"), ErrorKind::Unavailable, "waking up");

        let keyless = Mock::start("stranger", version, OUTAGE);
        assert_refused(keyless.open("sslmode=verify-full"), ErrorKind::Denied, "BadSignature");
        assert_eq!(keyless.heard(), None);
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_forbidden_login_method_gets_no_password() {
    let allowed = Mock::start("server", &TLS13, ASK_FOR_PASSWORD);
    assert_refused(allowed.open("require_auth=password"), ErrorKind::Unavailable, "reached");
    assert!(allowed.heard().unwrap().ends_with(b"secret\0"));

    for option in ["require_auth=scram-sha-256", "channel_binding=require"] {
        let forbidden = Mock::start("server", &TLS13, ASK_FOR_PASSWORD);
        assert_refused(forbidden.open(option), ErrorKind::Denied, "login");
        assert_eq!(forbidden.heard().unwrap(), b"");
    }
}

#[test]
#[ignore = "needs openssl"]
fn an_outage_in_any_form_is_no_reason_to_drop_encryption() {
    for answer in [OUTAGE, b"Z\0\0\0\x05I", b"?\0\0\0\x04"] {
        let mock = Mock::start("server", &TLS13, answer);
        let error: Error = mock.open("sslmode=prefer").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        assert!(!error.to_string().contains("without TLS"), "{error}");
    }
}
