//! A change as somebody asks for it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Trigger;
use crate::config::{Key, Resource, Value, Values, show_duration};
use crate::{Error, ErrorKind};

const MAX_AUTHOR: usize = 200;
const MAX_REASON: usize = 2000;
const GUARDS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(15 * 60));
const MAX_LIFE: Duration = Duration::from_secs(366 * 24 * 3600);

/// A change to one pool or limiter, for [`Registry::apply`](crate::Registry::apply).
///
/// What it sets is an override: it wins over the config until it expires, is unset, or the config
/// changes that same key.
///
/// ```
/// use std::time::Duration;
/// use millpond::Pool;
/// use millpond_ops::{Change, Registry};
///
/// let registry = Registry::builder().build()?;
/// let orders = Pool::builder("orders").threads(4).build()?;
/// registry.register(&orders)?;
///
/// let change = Change::to("orders")
///     .set("threads", 8)
///     .set("queue_timeout", "800ms")
///     .reason("sale starts at noon")
///     .guard(Duration::from_secs(30))
///     .expires_after(Duration::from_secs(3600));
/// assert_eq!(registry.apply(change)?.revision, 2);
/// assert_eq!(orders.settings().max_threads, 8);
/// # Ok::<(), millpond::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Change {
    pub(crate) name: String,
    pub(crate) action: Action,
    /// A key with no value is unset.
    pub(crate) edits: Vec<(String, Option<String>)>,
    pub(crate) trigger: Trigger,
    pub(crate) author: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) revision: Option<u64>,
    pub(crate) guard: Option<Duration>,
    pub(crate) life: Option<Duration>,
    pub(crate) dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Edit,
    Rollback(Option<u64>),
    Pause(bool),
}

/// The keys and values that typed edits stand for.
pub(crate) fn read_edits(
    resource: Resource,
    edits: &[(String, Option<String>)],
) -> Result<Vec<(Key, Option<Value>)>, String> {
    let mut read = Vec::new();
    for (name, text) in edits {
        for &key in Key::lookup(resource, name)? {
            if read.iter().any(|(seen, _)| *seen == key) {
                return Err(format!("{} is given twice; give it once", key.name()));
            }
            let value = text.as_ref().map(|text| key.parse(text)).transpose();
            read.push((key, value.map_err(|why| format!("{name}: {why}"))?));
        }
    }
    Ok(read)
}

/// The values that typed settings stand for.
pub(crate) fn read_values(
    resource: Resource,
    typed: &BTreeMap<String, String>,
) -> Result<Values, String> {
    let edits = typed.iter().map(|(key, text)| (key.clone(), Some(text.clone())));
    let values = read_edits(resource, &edits.collect::<Vec<_>>())?.into_iter();
    Ok(values.filter_map(|(key, value)| Some((key, value?))).collect())
}

impl Change {
    fn new(name: String, action: Action, trigger: Trigger) -> Self {
        Self {
            name,
            action,
            edits: Vec::new(),
            trigger,
            author: None,
            reason: None,
            revision: None,
            guard: None,
            life: None,
            dry_run: false,
        }
    }

    /// Starts a change to the settings of `name`.
    pub fn to(name: impl Into<String>) -> Self {
        Self::new(name.into(), Action::Edit, Trigger::Set)
    }

    /// Goes back to the settings of revision `to`, or else to those before their last change.
    /// That is a new revision. Values that were temporary keep their ends.
    ///
    /// Without `to`, it refuses to redo a change that a rollback or a guard has undone.
    ///
    /// The settings come back as overrides wherever the config now differs, and today's bounds
    /// apply. A value that has expired comes back only with [`expires_after`](Self::expires_after).
    pub fn rollback(name: impl Into<String>, to: Option<u64>) -> Self {
        Self::new(name.into(), Action::Rollback(to), Trigger::Rollback)
    }

    /// Pauses a pool. A restart resumes it.
    pub fn pause(name: impl Into<String>) -> Self {
        Self::new(name.into(), Action::Pause(true), Trigger::Pause)
    }

    /// Resumes a pool.
    pub fn resume(name: impl Into<String>) -> Self {
        Self::new(name.into(), Action::Pause(false), Trigger::Resume)
    }

    /// Overrides a key. Both are written as in the config file.
    pub fn set(mut self, key: impl Into<String>, value: impl fmt::Display) -> Self {
        self.edits.push((key.into(), Some(value.to_string())));
        self
    }

    /// Ends the overrides of a key, so that the config decides again.
    pub fn unset(mut self, key: impl Into<String>) -> Self {
        self.edits.push((key.into(), None));
        self
    }

    /// Who asks, for the record; at most 200 characters.
    pub fn author(self, author: impl Into<String>) -> Self {
        Self { author: Some(author.into()), ..self }
    }

    /// Why, for the record; at most 2,000 characters.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Refuses with `Conflict` unless this is still the revision in force.
    pub fn if_revision(self, revision: u64) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Compares the next `window` (1 s to 15 min) with the one before, and reverts if it is worse.
    pub fn guard(self, window: Duration) -> Self {
        Self { guard: Some(window), ..self }
    }

    /// Ends these overrides after `life`, at most a year.
    ///
    /// When an override expires, any longer-lived override beneath it is in force again.
    pub fn expires_after(self, life: Duration) -> Self {
        Self { life: Some(life), ..self }
    }

    /// Checks it and says what it would do, but changes nothing.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// What is wrong with it whatever it is applied to.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let over = |text: &Option<String>, most| text.iter().any(|t| t.chars().count() > most);
        let (field, problem) = match (self.action, self.guard, self.life) {
            _ if over(&self.author, MAX_AUTHOR) => {
                ("author", format!("the author is longer than {MAX_AUTHOR} characters"))
            }
            _ if over(&self.reason, MAX_REASON) => {
                ("reason", format!("the reason is longer than {MAX_REASON} characters"))
            }
            (Action::Edit, ..) if self.edits.is_empty() => ("set", "no setting was given".into()),
            (Action::Rollback(_) | Action::Pause(_), ..) if !self.edits.is_empty() => {
                ("set", "a rollback, pause or resume takes no settings".into())
            }
            (Action::Pause(_), guard, life) if guard.or(life).is_some() => (
                if guard.is_some() { "guard" } else { "expires_after" },
                "a pause or resume can neither be guarded nor expire".into(),
            ),
            (_, Some(guard), _) if !(GUARDS.0..=GUARDS.1).contains(&guard) => {
                ("guard", format!("a guard lasts from 1s to 15m, not {}", show_duration(guard)))
            }
            (_, _, Some(life)) if life.is_zero() || life > MAX_LIFE => (
                "expires_after",
                format!("an override lasts from a moment to a year, not {}", show_duration(life)),
            ),
            (_, Some(guard), Some(life)) if life <= guard => (
                "expires_after",
                "the override would expire before its guard could judge it; make it last longer"
                    .into(),
            ),
            (_, _, Some(_)) if self.edits.iter().any(|(_, value)| value.is_none()) => (
                "expires_after",
                "unsetting a key cannot expire; set it to the value that you want instead".into(),
            ),
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Invalid, &problem).with_fields([(field.to_owned(), problem)]))
    }
}
