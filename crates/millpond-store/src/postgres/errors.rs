//! PostgreSQL's errors in an operator's words.

use std::error::Error as _;
use std::fmt::Display;
use std::io;

use rustls::{AlertDescription, CertificateError};
use tokio_postgres::error::{DbError, Severity, SqlState};

use crate::{Error, ErrorKind};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A kind of error, and what to say of the database.
type Verdict = (ErrorKind, &'static str);

const OUTAGE: Verdict = (ErrorKind::Unavailable, "is unavailable");
const REJECTED: Verdict =
    (ErrorKind::Denied, "refused the login; check the user, password and sslmode");
const UNPRIVILEGED: Verdict = (ErrorKind::Denied, "needs a privilege that the user lacks");

/// Why a call failed. `?` takes the driver's errors and ours; the caller gets an [`Error`].
#[derive(Debug)]
pub(crate) enum Failure {
    Driver(tokio_postgres::Error),
    Ours(Error),
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

impl Failure {
    /// The server's code, if it was the server that refused.
    pub(crate) fn code(&self) -> Option<&SqlState> {
        self.refusal().map(DbError::code)
    }

    /// The server's own error, unchanged.
    pub(crate) fn refusal(&self) -> Option<&DbError> {
        match self {
            Self::Driver(error) => error.as_db_error(),
            Self::Ours(_) => None,
        }
    }

    /// The session has ended, or is with a server that a failover has made a standby.
    pub(super) fn needs_new_connection(&self) -> bool {
        self.refusal().is_some_and(|refusal| {
            refusal.parsed_severity() != Some(Severity::Error)
                || refusal.code() == &SqlState::READ_ONLY_SQL_TRANSACTION
        })
    }

    pub(super) fn explain(self, place: &str) -> Error {
        match self {
            Self::Driver(cause) => {
                let error: Error = of_statement(&cause);
                Error::new(error.kind(), format!("{place} {error}"))
            }
            Self::Ours(error) => error,
        }
    }
}

// The messages below have no subject. The caller puts the database's name before them.

fn of_statement(error: &tokio_postgres::Error) -> Error {
    if let Some(refusal) = error.as_db_error() {
        return of_refusal(refusal, refused_statement(refusal));
    }
    if error.is_closed() || socket_error(error).is_some() {
        return described((ErrorKind::Unavailable, "cannot be reached"), error);
    }
    described((ErrorKind::Other, "failed"), error)
}

/// A login that fails is an outage, unless it is known to be the user's to mend. Proxies report
/// their own troubles under any code, or in no form that the protocol knows.
pub(super) fn of_login(error: &tokio_postgres::Error) -> Error {
    if let Some(refusal) = error.as_db_error() {
        return of_refusal(refusal, refused_login(refusal).unwrap_or(OUTAGE));
    }
    if let Some(error) = socket_error(error) {
        return of_socket(error);
    }
    // The driver tells its own failures apart only by their text.
    if error.to_string().contains("authentication") {
        return described((ErrorKind::Denied, "offers no login that fits the options"), error);
    }
    described((ErrorKind::Unavailable, "cannot be reached"), error)
}

/// Whether the server turned down this user or certificate, as opposed to being unable to serve.
pub(super) fn is_rejection(error: &tokio_postgres::Error) -> bool {
    match error.as_db_error() {
        Some(refusal) => refused_login(refusal) == Some(REJECTED),
        None => socket_error(error).and_then(inner::<rustls::Error>).is_some(),
    }
}

/// Explains a failure of a socket before the session has begun.
pub(super) fn of_socket(error: &io::Error) -> Error {
    if let Some(ours) = inner::<Error>(error) {
        return ours.clone();
    }
    let cause: String = match inner::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(why))) => why.to_string(),
        // These come from a proxy that has nothing behind it, or that has cut in with plain text.
        None
        | Some(rustls::Error::AlertReceived(AlertDescription::InternalError))
        | Some(rustls::Error::InvalidMessage(_)) => return unreachable(error),
        Some(other) => other.to_string(),
    };
    let problem = format!("has no TLS that fits the sslmode and certificates ({cause})");
    Error::new(ErrorKind::Denied, problem)
}

pub(super) fn unreachable(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot be reached ({cause})"))
}

fn socket_error(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn inner<T: std::error::Error + 'static>(error: &io::Error) -> Option<&T> {
    error.get_ref()?.downcast_ref()
}

fn described((kind, problem): Verdict, error: &tokio_postgres::Error) -> Error {
    let source: String = error.source().map_or(String::new(), |source| format!(": {source}"));
    Error::new(kind, format!("{problem} ({error}{source})"))
}

/// The server's detail is left out, since it may quote a user's data.
fn of_refusal(refusal: &DbError, (kind, problem): Verdict) -> Error {
    Error::new(kind, format!("{problem} ({})", refusal.message()))
}

/// The refusals of a login that waiting will not cure.
fn refused_login(refusal: &DbError) -> Option<Verdict> {
    let code: &str = refusal.code().code();
    // PgBouncer has one code for all of its own refusals, and hosted proxies have another.
    let says = |phrases: &[&str]| {
        matches!(code, "08P01" | "XX000")
            && phrases.iter().any(|phrase| refusal.message().contains(phrase))
    };
    if code == "3D000" || says(&["no such database"]) {
        Some((ErrorKind::NotFound, "does not exist; create it, or check the URL"))
    } else if code.starts_with("28")
        || says(&["authentication failed", "no such user", "login rejected", "SSL required"])
    {
        Some(REJECTED)
    } else if code == "42501" {
        Some(UNPRIVILEGED)
    } else if matches!(code, "22023" | "42601" | "42704" | "55P02")
        || says(&["unsupported startup parameter"])
    {
        Some((ErrorKind::Invalid, "refused the session's `options`"))
    } else {
        None
    }
}

fn refused_statement(refusal: &DbError) -> Verdict {
    let code: &str = refusal.code().code();
    // A pooler logs in to the server only when a statement needs it.
    let ends_session: bool = refusal.parsed_severity() != Some(Severity::Error);
    if let Some(verdict) = refused_login(refusal).filter(|_| ends_session) {
        return verdict;
    }
    match (code.get(..2).unwrap_or_default(), code) {
        (_, "42501") => UNPRIVILEGED,
        (_, "53100") => (ErrorKind::DiskFull, "cannot grow; free some disk space"),
        (_, "25006") => (ErrorKind::Unavailable, "is read-only; it may be a standby"),
        (_, "XX001" | "XX002") => (ErrorKind::Unreadable, "is damaged; restore a backup"),
        (_, "3F000" | "42P01" | "42703" | "42883") => {
            (ErrorKind::Unreadable, "has a schema `millpond` that is not as Millpond left it")
        }
        ("40", _) | (_, "55P03" | "57014" | "25P03") => (ErrorKind::Unavailable, "is too busy"),
        ("08" | "53" | "57" | "58", _) | (_, "XX000") => OUTAGE,
        ("22" | "54", _) => (ErrorKind::Invalid, "refused a value"),
        ("23", _) => (ErrorKind::Conflict, "refused a change"),
        _ if ends_session => OUTAGE,
        _ => (ErrorKind::Other, "failed"),
    }
}
