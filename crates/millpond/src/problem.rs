//! Why settings are refused, as data, for those who read them from a file or a request.

use crate::error::{Error, ErrorKind};

/// What is wrong with the settings of a pool or a limiter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingsProblem {
    /// The fields that it is about. The first is the likeliest to be the mistake.
    pub keys: &'static [&'static str],
    /// What is wrong and what to do, without the name of the pool or limiter.
    pub message: String,
}

impl SettingsProblem {
    pub(crate) fn new(keys: &'static [&'static str], message: impl Into<String>) -> Self {
        Self { keys, message: message.into() }
    }

    /// `what` is "pool" or "limiter".
    pub(crate) fn into_error(self, what: &str, name: &str) -> Error {
        Error::new(ErrorKind::Invalid, format!("{what} {name:?}: {}", self.message))
    }
}
