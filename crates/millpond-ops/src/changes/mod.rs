//! Makes every change to pools and limiters: from a person, the config, a fleet, a guard or an expiry.
//!
//! Changes take turns under one lock. It is the only lock that is held while a pool is retuned, which
//! can run user code, and no reader needs it. So the registry answers however stuck a pool is.

mod editor;
mod follower;
mod reload;

use std::path::Path;

use editor::State;
pub(crate) use editor::{Context, Editor, Hook};
pub(crate) use follower::Follower;
use follower::Polled;

use crate::lock::Lock;
use crate::settings::{Journal, Subject};
use crate::{Change, Error, Health, Receipt, SourceHealth};

pub(crate) struct Changes {
    context: Context,
    /// The change lock.
    state: Lock<State>,
    /// It is held while the source is read, which may be slow.
    follower: Lock<Option<Follower>>,
    source: Lock<Option<SourceHealth>>,
    /// What the config asks and does not get.
    warnings: Lock<Vec<String>>,
    history_error: Lock<Option<String>>,
}

impl Changes {
    pub(crate) fn new(
        context: Context,
        hooks: Vec<(String, Hook)>,
        history_file: Option<&Path>,
    ) -> Result<Self, Error> {
        let (journal, saved) = history_file.map(Journal::open).transpose()?.unzip();
        let state = State { hooks, journal, saved: saved.unwrap_or_default(), ..State::default() };
        Ok(Self {
            context,
            state: Lock::new(state),
            follower: Lock::default(),
            source: Lock::default(),
            warnings: Lock::default(),
            history_error: Lock::default(),
        })
    }

    /// Waits for its turn, and makes changes.
    pub(crate) fn edit<T>(&self, changes: impl FnOnce(&mut Editor<'_>) -> T) -> T {
        let state = self.state.lock();
        changes(&mut Editor { context: &self.context, history_error: &self.history_error, state })
    }

    pub(crate) fn apply(&self, change: &Change) -> Result<Receipt, Error> {
        self.edit(|editor| editor.apply(change))
    }

    pub(crate) fn register(&self, subject: Subject) -> Result<(), Error> {
        if let Some(warning) = self.edit(|editor| reload::register(editor, subject))? {
            log_warning(&warning);
            self.warnings.lock().push(warning);
        }
        Ok(())
    }

    /// Reverts, expires and records what is due. If another change is under way, it leaves that to the
    /// next second.
    pub(crate) fn do_what_is_due(&self) {
        if let Some(state) = self.state.try_lock() {
            let history_error = &self.history_error;
            Editor { context: &self.context, history_error, state }.do_what_is_due();
        }
    }

    /// Puts the follower's first config in force.
    pub(crate) fn follow(&self, mut follower: Follower) -> Result<(), Error> {
        let config = follower.first().clone();
        let mut warnings = self.edit(|editor| reload::reload(editor, config, &follower.name))?;
        follower.accept_first(&mut warnings);
        self.note_warnings(warnings);
        self.note_source(&follower.name, follower.failure.take());
        *self.follower.lock() = Some(follower);
        Ok(())
    }

    pub(crate) fn poll_source(&self) {
        let Some(follower) = &mut *self.follower.lock() else { return };
        let reload = |config, name: &str| self.edit(|editor| reload::reload(editor, config, name));
        let failure = match follower.poll(self.context.clock.is_manual(), reload) {
            Ok(Polled::BeingWritten) => return,
            Ok(Polled::Unchanged) => None,
            Ok(Polled::Reloaded { warnings }) => {
                self.note_warnings(warnings);
                None
            }
            Err(error) => Some(error),
        };
        self.note_source(&follower.name, failure);
    }

    pub(crate) fn source(&self) -> Option<SourceHealth> {
        self.source.lock().clone()
    }

    /// Its part of the registry's health.
    pub(crate) fn health(&self) -> Health {
        let source = self.source();
        let history_file_error = self.history_error.lock().clone();
        let warnings = self.warnings.lock().clone();
        Health { source, history_file_error, warnings, ..Health::default() }
    }

    fn note_warnings(&self, warnings: Vec<String>) {
        warnings.iter().for_each(|warning| log_warning(warning));
        *self.warnings.lock() = warnings;
    }

    fn note_source(&self, name: &str, failure: Option<Error>) {
        let now = self.context.clock.now();
        let error = failure.map(|error| error.to_string());
        let mut source = self.source.lock();
        let (old_error, since) =
            source.take().map_or((None, None), |old| (old.error, old.failing_since));
        let failing_since = error.as_ref().map(|_| since.unwrap_or(now));
        *source = Some(SourceHealth { name: name.into(), error: error.clone(), failing_since });
        drop(source);
        match error {
            _ if error == old_error => {}
            Some(error) => {
                tracing::error!(target: "millpond", error, "keeping the last good config");
            }
            None => tracing::info!(target: "millpond", source = name, "the config is good again"),
        }
    }
}

fn log_warning(warning: &str) {
    tracing::warn!(target: "millpond", warning, "the config is not fully followed");
}
