//! Logs in at one address, with or without TLS as `sslmode` has it.

use std::io;
use std::rc::Rc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::error::SqlState;
use tokio_postgres::{CancelToken, Client};

use super::auth::AuthCheck;
use super::host::{Address, Host};
use super::stream::{Negotiated, Stream};
use crate::postgres::errors::{self, unreachable};
use crate::postgres::target::Target;
use crate::postgres::tls::{self, TlsMode};
use crate::{Error, ErrorKind};

/// The protocol's SSLRequest.
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// A session, and the half of the driver that moves its bytes.
pub(in crate::postgres) struct Login {
    pub(in crate::postgres) client: Client,
    pub(in crate::postgres) socket: tokio_postgres::Connection<Stream, Stream>,
    pub(in crate::postgres) route: Route,
}

/// One way to reach a server.
#[derive(Clone)]
pub(in crate::postgres) struct Route {
    target: Rc<Target>,
    /// An index into the target's hosts.
    host: usize,
    address: Address,
    encryption: Encryption,
}

#[derive(Clone, Copy, PartialEq)]
enum Encryption {
    Off,
    IfOffered,
    Required,
}

/// Why one try failed.
struct Refusal {
    error: Error,
    /// Whether the server may take us if TLS is switched from on to off, or from off to on.
    invites_switch: bool,
    is_wrong_password: bool,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, invites_switch: false, is_wrong_password: false }
    }
}

/// Under `prefer` and `allow`, a server that refuses one kind of connection is offered the other.
pub(super) async fn log_in(
    target: &Rc<Target>,
    host: usize,
    address: Address,
) -> Result<Login, Error> {
    let (first, second): (Encryption, Option<Encryption>) = match target.tls.mode {
        // As in libpq, a Unix socket has no TLS whatever the mode.
        _ if target.hosts[host].is_socket() => (Encryption::Off, None),
        TlsMode::Disable => (Encryption::Off, None),
        TlsMode::Allow => (Encryption::Off, Some(Encryption::IfOffered)),
        TlsMode::Prefer => (Encryption::IfOffered, Some(Encryption::Off)),
        TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => (Encryption::Required, None),
    };
    let route = Route { target: Rc::clone(target), host, address, encryption: first };
    let refusal: Refusal = match route.clone().log_in().await {
        Ok(login) => return Ok(login),
        Err(refusal) => refusal,
    };
    let Some(encryption) = second.filter(|_| refusal.invites_switch) else {
        return Err(refusal.error);
    };
    let again: Error = match (Route { encryption, ..route }).log_in().await {
        Ok(login) => return Ok(login),
        Err(again) => again.error,
    };
    // A server that takes only one kind of connection always refuses the other, which must not
    // hide an outage or a wrong password.
    let is_first_telling: bool =
        refusal.is_wrong_password || refusal.error.kind() == ErrorKind::Unavailable;
    let kind: ErrorKind = if is_first_telling { refusal.error.kind() } else { again.kind() };
    if again.to_string() == refusal.error.to_string() {
        return Err(again);
    }
    let how: &str = if encryption == Encryption::Off { "without" } else { "with" };
    Err(Error::new(kind, format!("{}, and {how} TLS it {again}", refusal.error)))
}

impl Route {
    fn host(&self) -> &Host {
        &self.target.hosts[self.host]
    }

    async fn log_in(mut self) -> Result<Login, Refusal> {
        let mut stream: Stream = self.open().await?;
        let is_encrypted: bool = stream.is_encrypted;
        // A cancel request holds the session's key, so it is as well protected as the login.
        self.encryption = if is_encrypted { Encryption::Required } else { Encryption::Off };
        let (target, host): (&Target, &Host) = (&self.target, self.host());
        if !is_encrypted {
            target.tls.check_client_certificate(false)?;
        }

        let mut config = Negotiated::config();
        config.user(&target.user).dbname(&target.database);
        config.application_name(&target.application_name).channel_binding(target.channel_binding);
        if let Some(options) = &target.server_options {
            config.options(options);
        }
        let (name, port) = (host.name_in_password_file(), host.port.to_string());
        let password = target.password.find([&name, &port, &target.database, &target.user]);
        if let Ok(password) = &password {
            config.password(password);
        }
        stream.auth_check = Some(AuthCheck::new(target.auth_methods.clone(), password.err()));

        match config.connect_raw(stream, Negotiated).await {
            Ok((client, socket)) => Ok(Login { client, socket, route: self }),
            Err(cause) => {
                let error: Error = errors::of_login(&cause);
                // An outage is no reason to give up encryption.
                let invites_switch: bool = match is_encrypted {
                    true => errors::is_rejection(&cause),
                    false => target.tls.mode == TlsMode::Allow && cause.as_db_error().is_some(),
                };
                let is_wrong_password: bool = cause.code() == Some(&SqlState::INVALID_PASSWORD);
                Err(Refusal { error, invites_switch, is_wrong_password })
            }
        }
    }

    /// Opens a socket, and settles whether it has TLS.
    async fn open(&self) -> Result<Stream, Refusal> {
        let tls = &self.target.tls;
        let mut socket = self.address.open(&self.target.tcp).await.map_err(unreachable)?;
        if self.encryption == Encryption::Off {
            return Ok(Stream::plain(socket));
        }
        if !tls.is_direct {
            socket.write_all(&TLS_REQUEST).await.map_err(unreachable)?;
            // Only one byte is read, so nothing that was sent in the clear is taken as encrypted.
            match socket.read_u8().await.map_err(unreachable)? {
                b'S' => {}
                b'N' if self.encryption == Encryption::IfOffered => {
                    return Ok(Stream::plain(socket));
                }
                b'N' => {
                    let problem = "offers no TLS, which the sslmode requires";
                    return Err(Error::new(ErrorKind::Denied, problem).into());
                }
                _ => {
                    let cause = "it answered a request for TLS with neither yes nor no";
                    return Err(unreachable(io::Error::other(cause)).into());
                }
            }
        }
        let handshake = tls.prepare(&self.host().name).map_err(|error| {
            Error::new(error.kind(), format!("offers TLS, but Millpond {error}"))
        })?;
        let socket = handshake.run(socket).await.map_err(|error| Refusal {
            invites_switch: true,
            ..Refusal::from(errors::of_socket(&error))
        })?;
        tls.check_client_certificate(handshake.has_sent_certificate())?;
        let certificate_hash: Option<Vec<u8>> = tls::certificate_hash(socket.get_ref().1);
        Ok(Stream { is_encrypted: true, certificate_hash, ..Stream::plain(Box::new(socket)) })
    }

    /// Asks the server to stop a session's statement. Nothing says whether it did.
    pub(in crate::postgres) async fn cancel(&self, token: CancelToken) {
        if let Ok(stream) = self.open().await {
            let _ = token.cancel_query_raw(stream, Negotiated).await;
        }
    }
}
