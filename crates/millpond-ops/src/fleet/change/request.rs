//! A change as somebody asks for it.

use std::fmt;
use std::time::Duration;

use crate::{Change, Error, ErrorKind};

/// A change to a whole fleet, for `Fleet::apply`.
#[derive(Clone, Debug)]
#[must_use]
pub struct FleetChange {
    pub(super) action: Action,
    /// A key with no value is unset.
    pub(super) edits: Vec<(String, Option<String>)>,
    pub(super) canaries: Option<Canaries>,
    pub(super) guard: Option<Duration>,
    pub(super) hold: bool,
    pub(super) author: Option<String>,
    pub(super) reason: Option<String>,
    pub(super) revision: Option<u64>,
    pub(super) dry_run: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Edit(String),
    Promote,
    Rollback(Option<u64>),
    Budget(String, Option<u32>),
}

/// Which of the live instances try a change first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Canaries {
    /// Those with these names.
    Named(Vec<String>),
    /// Those with this label and value.
    Label(String, String),
    /// This share of them, from 1 to 100, rounded up.
    Percent(u8),
}

impl FleetChange {
    fn new(action: Action) -> Self {
        Self {
            action,
            edits: Vec::new(),
            canaries: None,
            guard: None,
            hold: false,
            author: None,
            reason: None,
            revision: None,
            dry_run: false,
        }
    }

    pub(super) fn is_rollout(&self) -> bool {
        self.canaries.is_some() || self.guard.is_some()
    }

    /// The same request as a local change, whose rules hold for it too.
    pub(super) fn as_local(&self) -> Change {
        let mut change = match &self.action {
            Action::Edit(name) => Change::to(name),
            _ => Change::rollback("", None),
        };
        change.edits.clone_from(&self.edits);
        change.author.clone_from(&self.author);
        change.reason.clone_from(&self.reason);
        change.guard = self.guard;
        change
    }

    /// What is wrong with it, whatever the fleet's state.
    pub(super) fn check(&self) -> Result<(), Error> {
        let is_edit = matches!(self.action, Action::Edit(_));
        let problem = if !is_edit && (self.is_rollout() || !self.edits.is_empty()) {
            "only a change of settings takes keys, canaries or a guard"
        } else if self.hold && !self.is_rollout() {
            "only a rollout can be held; choose its canaries"
        } else {
            return self.as_local().check();
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }

    /// Starts a change to the settings of the pool or limiter `name`.
    pub fn to(name: impl Into<String>) -> Self {
        Self::new(Action::Edit(name.into()))
    }

    /// Gives the rollout in progress to every instance.
    pub fn promote() -> Self {
        Self::new(Action::Promote)
    }

    /// Goes back to the settings and budgets of revision `to`. With `None` it gives up the rollout
    /// in progress, or else undoes the last change.
    pub fn rollback(to: Option<u64>) -> Self {
        Self::new(Action::Rollback(to))
    }

    /// Sets the budget of the limiter `name`. With `None`, the config decides again.
    pub fn budget(name: impl Into<String>, permits: Option<u32>) -> Self {
        Self::new(Action::Budget(name.into(), permits))
    }

    /// Sets a key. Both are written as in the config file.
    pub fn set(mut self, key: impl Into<String>, value: impl fmt::Display) -> Self {
        self.edits.push((key.into(), Some(value.to_string())));
        self
    }

    /// Lets each instance's config decide a key again.
    pub fn unset(mut self, key: impl Into<String>) -> Self {
        self.edits.push((key.into(), None));
        self
    }

    /// Makes it a rollout. It is rolled back if it harms these, and promoted if they do well.
    pub fn canaries(self, canaries: Canaries) -> Self {
        Self { canaries: Some(canaries), ..self }
    }

    /// How long the canaries are watched: 1 s to 15 min, and a minute by default. Where none are
    /// chosen, every instance is one.
    pub fn guard(self, window: Duration) -> Self {
        Self { guard: Some(window), ..self }
    }

    /// Leaves a rollout that does well on its canaries, until it is promoted by hand.
    pub fn hold(self) -> Self {
        Self { hold: true, ..self }
    }

    /// Who asks, for the record; at most 200 characters.
    pub fn author(self, author: impl Into<String>) -> Self {
        Self { author: Some(author.into()), ..self }
    }

    /// Why, for the record; at most 2,000 characters.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Refuses with `Conflict` unless this is still the fleet's last revision.
    pub fn if_revision(self, revision: u64) -> Self {
        Self { revision: Some(revision), ..self }
    }

    /// Gives the revision that it would make, and stores nothing.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}
