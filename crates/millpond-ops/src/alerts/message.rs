//! One alert, as it was when it fired.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::config::printable;
use crate::{Diagnosis, Rule};

/// What a rule says of a pool. It carries its own figures, however late it is delivered.
///
/// `rule` and `name` together are its identity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Alert {
    /// The rule that fired.
    pub rule: Rule,
    /// The pool, limiter, job queue or executor; `None` for the config source and the fleet.
    pub name: Option<String>,
    /// Whether it is firing or over.
    pub state: AlertState,
    /// How urgent it is.
    pub severity: Severity,
    /// When it first fired.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub since: SystemTime,
    /// When these figures were taken.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// It still fires, but it is below its threshold or its backlog is draining.
    #[serde(default)]
    pub recovering: bool,
    /// What happened, in a sentence with its figures.
    pub summary: String,
    /// The same figures by name, thresholds included.
    pub figures: BTreeMap<String, f64>,
    /// The diagnosis at that time.
    pub diagnosis: Option<Diagnosis>,
}

/// `critical stall on orders (firing): Nothing has finished for 15s…`
impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.name.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        let Self { severity, rule, state, summary, .. } = self;
        f.write_str(&printable(&format!("{severity} {rule}{subject} ({state}): {summary}")))
    }
}

/// Where an alert stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AlertState {
    /// Its condition holds.
    Firing,
    /// It no longer does.
    Resolved,
    /// Something happened once, such as a change, and there is nothing to resolve.
    Event,
}

/// How urgent an alert is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// For the record.
    Info,
    /// Somebody should look.
    Warning,
    /// Callers get nothing, or a `critical` pool is in trouble.
    Critical,
}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_in_json!(Rule, AlertState, Severity);
