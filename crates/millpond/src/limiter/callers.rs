//! Who asked for a permit, and the list of those who hold one or wait for one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::panic::Location;
use std::ptr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::metrics::Kind;
use crate::task::{Owner, Site, frame};
use crate::time::{Nanos, between};

/// Callers of a limiter that asked from one place, in tasks of one pool and kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Callers {
    /// The pool whose tasks asked. It is `None` for async code and other threads.
    pub pool: Option<String>,
    /// The kind of those tasks or jobs. A pool that steals work cannot tell.
    pub kind: Option<&'static str>,
    /// Where they asked. For a `LimiterLayer`, it is where the layer was made.
    pub location: &'static Location<'static>,
    /// How many they are.
    pub count: usize,
    /// How long the first of them has held its permit, or has waited.
    pub oldest: Duration,
    /// The same for the last of them.
    pub newest: Duration,
}

/// It is made for every permit, so it holds no text and takes no lock.
#[derive(Clone)]
pub(super) struct Caller {
    site: Site,
    pool: Option<Weak<dyn Owner>>,
    label: Label,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Unknown,
    /// A row among its pool's kinds.
    Row(Kind),
    Text(&'static str),
}

/// It is equal for callers that ask from one place, in tasks of one pool and kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CallerId {
    site: usize,
    pool: Option<usize>,
    label: Label,
}

impl Caller {
    #[inline]
    pub(super) fn id(&self) -> CallerId {
        let pool = self.pool.as_ref().map(|pool| pool.as_ptr().addr());
        CallerId { site: ptr::from_ref(self.site).addr(), pool, label: self.label }
    }

    /// The task that this thread is running, if any.
    #[inline]
    pub(super) fn current(site: Site) -> Self {
        let in_task = frame::inspect(|frame| {
            let is_known = frame.runner.is_some() && !frame.is_shared;
            let label = if is_known { Label::Row(frame.signal.kind()) } else { Label::Unknown };
            Self { site, pool: Some(Arc::downgrade(&frame.owner)), label }
        });
        in_task.unwrap_or(Self { site, pool: None, label: Label::Unknown })
    }

    pub(super) fn job(kind: &'static str, site: Site) -> Self {
        Self { site, pool: None, label: Label::Text(kind) }
    }
}

/// Callers that have been counted under the limiter's lock, and are still to be named.
pub(super) struct Tally(Vec<Group>);

struct Group {
    caller: Caller,
    count: usize,
    first: Nanos,
    last: Nanos,
}

impl Tally {
    pub(super) fn of<'a>(callers: impl Iterator<Item = (&'a Caller, Nanos)>) -> Self {
        let mut groups: HashMap<CallerId, Group> = HashMap::new();
        for (caller, since) in callers {
            let blank = || Group { caller: caller.clone(), count: 0, first: since, last: since };
            let group = groups.entry(caller.id()).or_insert_with(blank);
            group.count += 1;
            group.first = group.first.min(since);
            group.last = group.last.max(since);
        }
        Self(groups.into_values().collect())
    }

    /// Oldest first. No lock may be held, since this can drop the last reference to a pool.
    pub(super) fn named(self, now: Nanos) -> Vec<Callers> {
        let mut named: Vec<Callers> = self.0.iter().map(|group| group.named(now)).collect();
        named.sort_by_key(|callers| (Reverse(callers.oldest), callers.location, callers.kind));
        named
    }
}

impl Group {
    fn named(&self, now: Nanos) -> Callers {
        let owner = self.caller.pool.as_ref().and_then(Weak::upgrade);
        let reporter = owner.as_deref().and_then(Owner::reporter);
        let kind = match self.caller.label {
            Label::Unknown => None,
            Label::Row(row) => reporter.map(|reporter| reporter.kinds.label(row)),
            Label::Text(text) => Some(text),
        };
        Callers {
            pool: reporter.map(|reporter| reporter.pool.to_string()),
            kind,
            location: self.caller.site,
            count: self.count,
            oldest: between(self.first, now),
            newest: between(self.last, now),
        }
    }
}
