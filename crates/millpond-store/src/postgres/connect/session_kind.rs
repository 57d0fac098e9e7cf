//! Which hosts will do: those that take writes, standbys, or any.

use crate::postgres::defaults::Defaults;
use crate::postgres::options::Options;
use crate::{Error, ErrorKind};

/// libpq's `target_session_attrs`.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::postgres) enum SessionKind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl SessionKind {
    pub(in crate::postgres) fn new(options: &Options, hosts: usize) -> Result<Self, Error> {
        let kinds = [
            ("any", Self::Any),
            ("read-write", Self::ReadWrite),
            ("read-only", Self::ReadOnly),
            ("primary", Self::Primary),
            ("standby", Self::Standby),
            ("prefer-standby", Self::PreferStandby),
        ];
        // Millpond has to write, so where there is a choice it looks for the host that lets it.
        let default: Self = if hosts > 1 { Self::ReadWrite } else { Self::Any };
        Ok(options.choice("target_session_attrs", &kinds)?.unwrap_or(default))
    }

    pub(super) fn check(self, session: &Defaults) -> Result<(), Error> {
        let problem: &str = match self {
            Self::ReadWrite | Self::Primary if session.is_standby => "is a read-only standby",
            Self::ReadWrite if session.is_read_only => "is read-only",
            Self::ReadOnly if !session.is_read_only => "is not read-only",
            Self::Standby | Self::PreferStandby if !session.is_standby => "is not a standby",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Unavailable, problem))
    }
}
