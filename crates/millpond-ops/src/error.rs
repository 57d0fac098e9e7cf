//! Why an operation was refused.

use std::collections::BTreeMap;
use std::fmt;

/// A refusal or failure. It has changed nothing. The message is for people, and may change.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// What is wrong with each key or term of a change, so that a form can mark them all.
    pub(crate) fields: BTreeMap<String, String>,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The config document is wrong.
    Config,
    /// The config source could not be read.
    Source,
    /// There is no such pool, limiter or revision.
    NotFound,
    /// A key, a value or their combination is wrong.
    Invalid,
    /// A value is outside the `bounds` of the config.
    OutOfBounds,
    /// The revision has moved on, or the name is taken.
    Conflict,
    /// A file, a socket or a thread could not be had.
    Io,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), fields: BTreeMap::new() }
    }

    pub(crate) fn with_fields(self, fields: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { fields: fields.into_iter().collect(), ..self }
    }

    /// Begins the message with what it is about, as in `pool "orders"`.
    pub(crate) fn about(self, title: &str) -> Self {
        Self { message: format!("{title}: {}", self.message), ..self }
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
