//! The keys: one vocabulary for the file, the API, the command and JSON.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::value::{self, Value};
use super::{number, problem, rate, suggest};

/// What a name stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Resource {
    /// A [`millpond::Pool`].
    #[default]
    Pool,
    /// A [`millpond::Limiter`].
    Limiter,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pool => "pool",
            Self::Limiter => "limiter",
        })
    }
}

impl Resource {
    /// Its live settings.
    pub(super) fn keys(self) -> &'static [Key] {
        match self {
            Self::Pool => &[
                Key::CoreThreads,
                Key::MaxThreads,
                Key::KeepAlive,
                Key::CoreTimeout,
                Key::QueueCapacity,
                Key::QueueBytes,
                Key::ScheduledCapacity,
                Key::MaxWaiters,
                Key::WhenFull,
                Key::Growth,
                Key::QueueTimeout,
                Key::RunTimeout,
                Key::Deadline,
                Key::TenantThreads,
            ],
            Self::Limiter => &[
                Key::Concurrency,
                Key::Adaptive,
                Key::Rate,
                Key::Burst,
                Key::MaxWaiters,
                Key::Deadline,
            ],
        }
    }

    /// Every name that sets them.
    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        let shorthand = (self == Self::Pool).then_some("threads");
        shorthand.into_iter().chain(self.keys().iter().map(|key| key.name()))
    }

    /// The keys that `name` sets.
    pub(super) fn find(self, name: &str) -> Option<&'static [Key]> {
        if self == Self::Pool && name == "threads" {
            return Some(&[Key::CoreThreads, Key::MaxThreads]);
        }
        self.keys().iter().find(|key| key.name() == name).map(std::slice::from_ref)
    }
}

/// A setting that can change live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    CoreThreads,
    MaxThreads,
    KeepAlive,
    CoreTimeout,
    QueueCapacity,
    QueueBytes,
    ScheduledCapacity,
    MaxWaiters,
    WhenFull,
    Growth,
    QueueTimeout,
    RunTimeout,
    Deadline,
    TenantThreads,
    Concurrency,
    Adaptive,
    Rate,
    Burst,
}

impl Key {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::CoreThreads => "core_threads",
            Self::MaxThreads => "max_threads",
            Self::KeepAlive => "keep_alive",
            Self::CoreTimeout => "core_timeout",
            Self::QueueCapacity => "queue_capacity",
            Self::QueueBytes => "queue_bytes",
            Self::ScheduledCapacity => "scheduled_capacity",
            Self::MaxWaiters => "max_waiters",
            Self::WhenFull => "when_full",
            Self::Growth => "growth",
            Self::QueueTimeout => "queue_timeout",
            Self::RunTimeout => "run_timeout",
            Self::Deadline => "deadline",
            Self::TenantThreads => "tenant_threads",
            Self::Concurrency => "concurrency",
            Self::Adaptive => "adaptive",
            Self::Rate => "rate",
            Self::Burst => "burst",
        }
    }

    /// The keys that `name` sets, or a message that names it and makes a suggestion.
    pub(crate) fn lookup(resource: Resource, name: &str) -> Result<&'static [Key], String> {
        resource.find(name).ok_or_else(|| {
            let advice = suggest::setting(resource, name, &[]);
            format!("{}: {advice}", problem::shown(name))
        })
    }

    /// A value as people type it. The message says what would be right, and does not name the key.
    pub(crate) fn parse(self, text: &str) -> Result<Value, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("there is no value; give one, or leave the key out".into());
        }
        if text.contains("${") || text.contains("{{") {
            return Err("placeholders are not expanded; write the value itself".into());
        }
        match self {
            Self::CoreThreads
            | Self::MaxThreads
            | Self::QueueCapacity
            | Self::ScheduledCapacity
            | Self::MaxWaiters
            | Self::TenantThreads
            | Self::Concurrency
            | Self::Burst => number::count(text).map(Value::Count),
            Self::QueueBytes => number::bytes(text).map(Value::Bytes),
            Self::KeepAlive => super::duration::parse(text).map(Value::Duration),
            Self::QueueTimeout | Self::RunTimeout | Self::Deadline => value::timeout(text),
            Self::CoreTimeout | Self::Adaptive => value::flag(text).map(Value::Flag),
            Self::WhenFull => value::when_full(text).map(Value::WhenFull),
            Self::Growth => value::growth(text).map(Value::Growth),
            Self::Rate => rate::parse(text).map(|rate| rate.map_or(Value::None, Value::Rate)),
        }
    }

    /// As `parse`, for a lower bound. There 0 is plain enough, although as a setting it is not.
    pub(crate) fn parse_bound(self, text: &str) -> Result<Value, String> {
        match (self, text) {
            (Self::Rate, "0" | "0/s") => Ok(Value::Rate(0.0)),
            (Self::QueueTimeout | Self::RunTimeout | Self::Deadline, "0") => self.parse("0s"),
            _ => self.parse(text),
        }
    }

    /// Whether its values have an order, so that it can have bounds.
    pub(super) fn is_ordered(self) -> bool {
        !matches!(self, Self::CoreTimeout | Self::WhenFull | Self::Growth | Self::Adaptive)
    }
}
