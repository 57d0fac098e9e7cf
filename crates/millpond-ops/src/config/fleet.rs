//! The `[fleet]` section.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// The largest budget.
pub(crate) const MAX_BUDGET: u32 = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FleetConfig {
    pub(crate) name: String,
    pub(crate) url: Given,
    /// `None` is the host's name.
    pub(crate) instance: Option<Given>,
    pub(crate) labels: BTreeMap<String, Given>,
    /// The limiters that draw on a budget, each with its size.
    pub(crate) budgets: BTreeMap<String, u32>,
    pub(crate) lease: Duration,
    /// The part of each budget that floors may take in all, from 0 to a half.
    pub(crate) floor_part: f64,
    /// How long an instance that is cut off keeps its floor.
    pub(crate) floor_life: Duration,
    /// As written, so perhaps relative.
    pub(crate) cache: PathBuf,
}

/// Text in the document, or the environment variable that holds it.
#[derive(Clone, PartialEq)]
pub(crate) enum Given {
    Text(String),
    Variable(String),
}

impl fmt::Debug for Given {
    /// A URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(_) => f.write_str("(not shown)"),
            Self::Variable(name) => write!(f, "${name}"),
        }
    }
}
