//! The value of a setting, its bounds, and the values that are words.

use std::cmp::Ordering;
use std::fmt;
use std::time::Duration;

use millpond::{Growth, UNBOUNDED, WhenFull};

use super::duration::{self, show_duration};
use super::suggest::{closest, fold};
use super::{number, rate};

/// What a key is set to. What it displays, its key parses back to the same value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Count(usize),
    Bytes(usize),
    Flag(bool),
    Duration(Duration),
    /// Permits a second.
    Rate(f64),
    /// No timeout, or no rate.
    None,
    WhenFull(WhenFull),
    Growth(Growth),
}

impl Value {
    /// Finite amounts are numbers, flags are booleans, and the rest is text.
    pub(crate) fn to_json(self) -> serde_json::Value {
        match self {
            Self::Count(n) | Self::Bytes(n) if n != UNBOUNDED => n.into(),
            Self::Flag(on) => on.into(),
            Self::Rate(rate) => rate.into(),
            _ => self.to_string().into(),
        }
    }

    /// For people. `Display` gives every rate by the second, which is the form that is stored.
    pub(crate) fn shown(self) -> String {
        match self {
            Self::Rate(rate) => rate::show(rate),
            _ => self.to_string(),
        }
    }

    /// Orders two values of one ordered key.
    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Count(a), Self::Count(b)) | (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(&b)),
            (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(&b)),
            (Self::Rate(a), Self::Rate(b)) => a.partial_cmp(&b),
            (Self::None, Self::None) => Some(Ordering::Equal),
            (Self::None, _) => Some(Ordering::Greater),
            (_, Self::None) => Some(Ordering::Less),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Count(UNBOUNDED) | Self::Bytes(UNBOUNDED) => "unbounded".into(),
            Self::Count(n) => n.to_string(),
            Self::Bytes(n) => number::show_bytes(n),
            Self::Flag(on) => on.to_string(),
            Self::Duration(d) => show_duration(d),
            Self::Rate(rate) => format!("{rate}/s"),
            Self::None => "none".into(),
            Self::WhenFull(WhenFull::Wait(d)) => format!("wait {}", show_duration(d)),
            Self::WhenFull(policy) => word_for(policy, POLICIES),
            Self::Growth(growth) => word_for(growth, GROWTHS),
        })
    }
}

/// The least and the most that a key may be set to, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bound {
    pub(crate) least: Value,
    pub(crate) most: Value,
}

impl Bound {
    /// `unbounded` and `none` are above every amount.
    pub(crate) fn contains(&self, value: Value) -> bool {
        self.least.compare(value).is_some_and(Ordering::is_le)
            && value.compare(self.most).is_some_and(Ordering::is_le)
    }
}

const POLICIES: &[(&str, WhenFull)] = &[
    ("reject", WhenFull::Reject),
    ("discard", WhenFull::Discard),
    ("discard-oldest", WhenFull::DiscardOldest),
    ("caller-runs", WhenFull::CallerRuns),
];

/// Java's and Spring's handlers, folded and without their `Policy`.
const FOREIGN_POLICIES: &[(&str, &str)] = &[
    ("abort", "reject"),
    ("discard", "discard"),
    ("discardoldest", "discard-oldest"),
    ("callerruns", "caller-runs"),
    ("callerblocks", "wait 500ms"),
    ("block", "wait 500ms"),
    ("syncputqueue", "wait 500ms"),
];

const GROWTHS: &[(&str, Growth)] = &[
    ("queue-first", Growth::QueueFirst),
    ("threads-first", Growth::ThreadsFirst),
    ("adaptive", Growth::Adaptive),
];

fn word_for<T: PartialEq + fmt::Debug>(value: T, words: &[(&str, T)]) -> String {
    let word = words.iter().find(|(_, known)| *known == value);
    word.map_or_else(|| format!("{value:?}"), |(word, _)| (*word).into())
}

/// One of `words`, in any case and with any separator. `all` lists the choices.
fn choose<T: Copy>(text: &str, words: &[(&str, T)], all: &str) -> Result<T, String> {
    let folded = fold(text);
    let found = words.iter().find(|(word, _)| fold(word) == folded);
    found.map(|(_, value)| *value).ok_or_else(|| {
        match closest(text, words.iter().map(|(word, _)| *word)) {
            Some(word) => format!("unknown choice; did you mean \"{word}\"?"),
            None => format!("unknown choice; write {all}"),
        }
    })
}

pub(super) fn when_full(text: &str) -> Result<WhenFull, String> {
    if let Some((word, rest)) = text.split_at_checked(4)
        && word.eq_ignore_ascii_case("wait")
    {
        return match rest.trim_matches([' ', ':', '=', '(', ')']) {
            "" => Err("\"wait\" does not say how long; write it as in \"wait 500ms\"".into()),
            time => duration::parse(time).map(WhenFull::Wait),
        };
    }
    let all = "reject, discard, discard-oldest, caller-runs or \"wait 500ms\"";
    choose(text, POLICIES, all).map_err(|unknown| {
        let class = fold(text.rsplit(['.', '$']).next().unwrap_or(text));
        let class = class.strip_suffix("policy").unwrap_or(&class);
        match FOREIGN_POLICIES.iter().find(|(foreign, _)| *foreign == class) {
            Some((_, ours)) => format!("that is Java's name for the policy; write \"{ours}\""),
            None => unknown,
        }
    })
}

pub(super) fn growth(text: &str) -> Result<Growth, String> {
    choose(text, GROWTHS, "queue-first, threads-first or adaptive")
}

pub(super) fn flag(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

pub(super) fn timeout(text: &str) -> Result<Value, String> {
    if number::is_none(text) || number::is_unbounded(text) || text.eq_ignore_ascii_case("never") {
        return Ok(Value::None);
    }
    // Elsewhere a bare 0 often turns a timeout off. Here it would fail every task.
    if text.parse() == Ok(0.0) {
        return Err("0 is ambiguous; write \"none\" for no timeout, or \"0s\" for no time".into());
    }
    duration::parse(text).map(Value::Duration)
}

#[cfg(test)]
mod tests;
