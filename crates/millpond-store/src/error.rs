//! Why an operation failed.

use std::fmt;

/// A refusal or failure. The message is for people, may change, and holds no password.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is wrong, or past its limit.
    Invalid,
    /// There is no such job, revision or store.
    NotFound,
    /// What is stored does not allow it now.
    Conflict,
    /// The database could not be reached, or was too busy. A write may or may not have happened.
    Unavailable,
    /// The database refused the user, the password or a privilege.
    Denied,
    /// The disk is full.
    DiskFull,
    /// The database is damaged, or belongs to something else.
    Unreadable,
    /// A later version of Millpond wrote the schema.
    NewerSchema,
    /// An earlier version of Millpond wrote the schema, and this caller does not migrate it.
    OlderSchema,
    /// Any other failure of the database or the system.
    Other,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// `place` names the file or the database.
    pub(crate) fn newer_schema(place: &str, found: i64, known: usize) -> Self {
        let message = format!(
            "{place} has schema version {found}, and this program knows versions up to {known}; \
             upgrade Millpond"
        );
        Self::new(ErrorKind::NewerSchema, message)
    }

    /// `place` names the file or the database.
    pub(crate) fn older_schema(place: &str, found: usize, known: usize) -> Self {
        let message = format!(
            "{place} has schema version {found}, and this program uses version {known}; nothing was \
             changed. A service of this version migrates it when it starts. Until then, use the \
             version of Millpond that the service has"
        );
        Self::new(ErrorKind::OlderSchema, message)
    }

    /// What sort it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
