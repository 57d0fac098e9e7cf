//! A change that a guard is watching.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::layers::{Layers, LiveValues};
use crate::config::Key;
use crate::guard::{Evidence, Verdict, Waits, judge};
use crate::window::{Sample, Window};

#[derive(Debug)]
pub(super) struct Trial {
    pub(super) revision: u64,
    length: Duration,
    before: Window,
    after: Window,
    /// The keys that it set, with what they had.
    replaced: BTreeMap<Key, LiveValues>,
    /// Those of them that a later change has set again.
    overtaken: BTreeSet<Key>,
    /// The next guarded revision, and how many samples there were before it.
    rival: Option<(u64, usize)>,
    /// The seconds since a pause or a revert, while the tasks that queued up then are still there.
    recovering: Option<f64>,
    waits: Waits,
}

impl Trial {
    pub(super) fn new(
        revision: u64,
        length: Duration,
        window: &Window,
        replaced: BTreeMap<Key, LiveValues>,
    ) -> Self {
        Self {
            revision,
            length,
            before: window.last(length),
            after: Window::default(),
            replaced,
            overtaken: BTreeSet::new(),
            rival: None,
            recovering: None,
            waits: Waits::Count,
        }
    }

    /// A pause, and the backlog that it leaves, say nothing of the change.
    pub(super) fn observe(&mut self, sample: &Arc<Sample>) {
        if sample.gauges.paused {
            self.recovering = Some(0.0);
            return;
        }
        if let Some(seconds) = &mut self.recovering {
            *seconds += sample.seconds;
            let started = sample.queue_wait.most().unwrap_or(0.0);
            let has_leftovers = started.max(sample.gauges.longest_wait_seconds()) > *seconds;
            if has_leftovers && *seconds < self.length.as_secs_f64() {
                return;
            }
            self.recovering = None;
            self.waits =
                if sample.has_standing_backlog() { Waits::Inherited } else { Waits::Count };
        }
        self.after.push(Arc::clone(sample));
    }

    pub(super) fn watched_seconds(&self) -> f64 {
        self.after.seconds().min(self.length.as_secs_f64())
    }

    pub(super) fn is_over(&self) -> bool {
        self.after.seconds() + 0.5 >= self.length.as_secs_f64()
    }

    /// Notes that a later revision has set these keys. True if none of its own is left.
    pub(super) fn overtake<'a>(&mut self, keys: impl Iterator<Item = &'a Key>) -> bool {
        self.overtaken.extend(keys);
        self.replaced.keys().all(|key| self.overtaken.contains(key))
    }

    pub(super) fn meet_rival(&mut self, revision: u64) {
        self.rival.get_or_insert((revision, self.after.len()));
    }

    pub(super) fn judge(&self) -> (Verdict, Vec<String>, Evidence) {
        judge(&self.before, &self.after, self.waits)
    }

    /// The later guarded revision, if this one had shown itself harmless before that came.
    pub(super) fn excuse(&self) -> Option<u64> {
        let (rival, samples) = self.rival?;
        let (alone, ..) = judge(&self.before, &self.after.slice(0, samples), self.waits);
        (alone == Verdict::Kept).then_some(rival)
    }

    /// Begins again, because what it has seen was under `reverted`, which did harm.
    pub(super) fn start_over_without(&mut self, reverted: &Self) {
        if reverted.revision < self.revision {
            self.before = reverted.before.clone();
        }
        self.after = Window::default();
        self.rival = None;
        self.recovering = Some(0.0);
    }

    /// Takes the change out of `layers`, and leaves the keys that were set again.
    pub(super) fn undo(&self, layers: &mut Layers) {
        for (key, earlier) in self.replaced.iter().filter(|(key, _)| !self.overtaken.contains(key))
        {
            layers.put_back(*key, earlier);
        }
    }

    /// As `undo`, for where the keys that were set again do not fit with the rest.
    pub(super) fn undo_all(&self, layers: &mut Layers) {
        for (key, earlier) in &self.replaced {
            layers.put_back(*key, earlier);
        }
    }
}
