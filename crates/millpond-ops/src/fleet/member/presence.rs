//! What an instance's two threads, its registry and its program tell each other.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use millpond::ExitWork;

use crate::fleet::revision::FleetRevision;
use crate::fleet::roster::Outcome;
use crate::lock::Lock;
use crate::membership::Member;
use crate::model::FleetHealth;

/// The longest that joining, dropping a registry or exiting waits for the store.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
/// How long the consoles that ask one instance get the same answer.
const VIEW_LIFE: Duration = Duration::from_secs(1);

type ReadStatus = Box<dyn Fn() -> Result<String, String> + Send + Sync>;

/// An instance in its fleet.
pub struct Presence {
    state: Lock<State>,
    changed: Condvar,
    read_status: ReadStatus,
    /// The fleet's status as JSON, and when it was read. It is held during that read.
    view: Lock<Option<(Instant, Arc<str>)>>,
}

#[derive(Default)]
pub(super) struct State {
    /// What has been asked for.
    pub(super) wanted: Stage,
    /// The last stage that the heartbeat has tried to tell the store of.
    pub(super) attempted: Stage,
    /// Whether the heartbeat is over.
    pub(super) has_ended: bool,
    /// Whether the store knows that the instance holds nothing.
    pub(super) has_left: bool,
    /// A revision that the follower has yet to take.
    pub(super) revision: Option<FleetRevision>,
    pub(super) progress: Progress,
    /// Whether `progress` has changed since the heartbeat read it.
    pub(super) has_news: bool,
    /// The heartbeat's part of the health.
    pub(super) health: FleetHealth,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Staying,
    Leaving,
    /// The process is about to end, and its permits with it.
    Exiting,
}

/// How far the follower has come.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Progress {
    /// Whether it has had a revision from the store.
    pub(super) has_followed: bool,
    /// The last revision whose changes it applied.
    pub(super) applied: u64,
    pub(super) refusal: Option<String>,
    pub(super) warnings: Vec<String>,
    pub(super) outcome: Option<Outcome>,
}

impl Presence {
    pub(super) fn new(read_status: ReadStatus) -> Self {
        Self { state: Lock::default(), changed: Condvar::new(), read_status, view: Lock::default() }
    }

    /// For a change that nobody waits for.
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the state, and wakes whoever waits on it.
    pub(super) fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    pub(super) fn wanted(&self) -> Stage {
        self.state.lock().wanted
    }

    pub(super) fn wait(&self, timeout: Duration, is_over: impl Fn(&State) -> bool) {
        let waited = self.changed.wait_timeout_while(self.state.lock(), timeout, |it| !is_over(it));
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    /// Asks for a stage, and waits until the store has been told or could not be.
    pub(super) fn announce(&self, stage: Stage) {
        self.update(|state| state.wanted = state.wanted.max(stage));
        self.wait(PATIENCE, |state| state.has_ended || state.attempted >= stage);
    }

    /// Stops taking permits, and waits until the store knows that all are back. False if `timeout`
    /// came first, or the store could not be reached.
    pub fn leave(&self, timeout: Duration) -> bool {
        self.update(|state| state.wanted = state.wanted.max(Stage::Leaving));
        self.wait(timeout, |state| state.has_ended);
        self.state.lock().has_left
    }
}

impl Member for Presence {
    fn health(&self) -> FleetHealth {
        let state = self.state.lock();
        if state.wanted != Stage::Staying {
            return FleetHealth { is_leaving: true, ..FleetHealth::default() };
        }
        let mut health = state.health.clone();
        let refusal = state.progress.refusal.iter();
        health
            .warnings
            .extend(refusal.map(|why| format!("the fleet's settings are refused: {why}")));
        health.warnings.extend(state.progress.warnings.iter().cloned());
        health
    }

    fn view(&self) -> Result<Arc<str>, String> {
        let mut view = self.view.lock();
        if let Some((_, json)) = view.as_ref().filter(|(at, _)| at.elapsed() < VIEW_LIFE) {
            return Ok(Arc::clone(json));
        }
        let json: Arc<str> = (self.read_status)()?.into();
        *view = Some((Instant::now(), Arc::clone(&json)));
        Ok(json)
    }

    fn leave(&self, timeout: Duration) -> bool {
        Self::leave(self, timeout)
    }

    fn has_ended(&self) -> bool {
        self.state.lock().has_ended
    }
}

impl ExitWork for Presence {
    /// Tasks may need permits for as long as the exit waits for them, so it leaves only then.
    fn finish_exit(&self) {
        self.announce(Stage::Exiting);
    }
}

/// Its state changes in single steps under a lock, and reading the status changes nothing.
impl RefUnwindSafe for Presence {}

impl fmt::Debug for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Presence").field("stage", &self.wanted()).finish_non_exhaustive()
    }
}
