//! Whether the registry's own machinery works.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::NotifierHealth;

/// Whether the registry can follow its config and keep its record. The pools run either way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Health {
    /// `None` for a registry with no config.
    pub source: Option<SourceHealth>,
    /// Why the history file cannot be written.
    pub history_file_error: Option<String>,
    /// What the last good config asks and does not get.
    pub warnings: Vec<String>,
    /// What else is failing, such as a gauge that does not answer or a fleet that is out of reach.
    #[serde(default)]
    pub problems: Vec<String>,
    /// How each notifier is doing.
    #[serde(default)]
    pub notifiers: Vec<NotifierHealth>,
}

impl Health {
    /// Whether nothing is failing. Warnings and notifiers do not count.
    pub fn is_healthy(&self) -> bool {
        self.problems.is_empty()
            && self.history_file_error.is_none()
            && self.source.iter().all(|source| source.error.is_none())
    }
}

/// How reading the config last went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct SourceHealth {
    /// The file or URL.
    pub name: String,
    /// Why it is missing, broken or refused. The last good settings are in force.
    pub error: Option<String>,
    /// Since when.
    #[serde(default, with = "crate::time::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub failing_since: Option<SystemTime>,
}

/// What is wrong with a registry's place in its fleet.
#[derive(Clone, Debug, Default)]
pub(crate) struct FleetHealth {
    /// Why the fleet's database cannot be used, and what that does to the budgets.
    pub(crate) cut_off: Option<String>,
    /// Why limiters with budgets give nothing.
    pub(crate) no_permits: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// It has stopped asking for permits, and so knows nothing more.
    pub(crate) is_leaving: bool,
}
