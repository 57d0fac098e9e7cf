//! Makes every change to pools and limiters: from a person, the config, a fleet, a guard or an expiry.
//!
//! Changes take turns under one lock. It is the only lock that is held while a pool is retuned, which
//! can run user code, and no reader needs it. So the registry answers however stuck a pool is.

mod editor;
mod follower;
mod history_file;
mod history_writer;
mod reload;
mod stillness;

use std::path::Path;
use std::sync::MutexGuard;
use std::time::Duration;

use editor::State;
pub(crate) use editor::{Context, Editor, Hook};
pub(crate) use follower::Follower;
use follower::Polled;
use history_file::HistoryFile;
use history_writer::HistoryWriter;

use crate::lock::Lock;
use crate::membership::Cache;
use crate::settings::{SavedHistories, Subject};
use crate::{Change, Error, ErrorKind, Health, Receipt, SourceHealth};

/// How long a change waits for the history file to reach the disk.
const DISK_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Changes {
    context: Context,
    /// The change lock.
    state: Lock<State>,
    /// It is held while the source is read, which may be slow.
    follower: Lock<Option<Follower>>,
    source: Lock<Option<SourceHealth>>,
    /// What the config asks and does not get.
    warnings: Lock<Vec<String>>,
    history: Option<History>,
}

struct History {
    /// Names the file in messages.
    title: String,
    writer: HistoryWriter,
    /// What was found wrong with the file at the start.
    damage: Option<String>,
}

impl History {
    fn open(path: &Path) -> Result<(Self, SavedHistories), Error> {
        let title = format!("history file {}", path.display());
        let opened = HistoryFile::open(path);
        let (mut file, saved, damage) =
            opened.map_err(|error| Error::new(ErrorKind::Io, format!("{title}: {error}")))?;
        let damage = damage.map(|damage| format!("{title}: {damage}"));
        if let Some(damage) = &damage {
            millpond::report!(error, target: "millpond", "{damage}");
        }
        let write = move |lines: &[u8]| {
            file.append(lines)?;
            if let Err(error) = file.compact_if_large() {
                millpond::report!(warn, target: "millpond", %error, "the history file was not compacted");
            }
            Ok(())
        };
        Ok((Self { title, writer: HistoryWriter::start(DISK_PATIENCE, write)?, damage }, saved))
    }

    fn problem(&self) -> Option<String> {
        let problem = self.writer.problem()?;
        Some(format!("{}: {problem}; a restart would forget the latest changes", self.title))
    }
}

impl Changes {
    pub(crate) fn new(
        context: Context,
        hooks: Vec<(String, Hook)>,
        history_file: Option<&Path>,
    ) -> Result<Self, Error> {
        let (history, saved) = history_file.map(History::open).transpose()?.unzip();
        let fleet = context.fleet.config.as_ref().and_then(|config| Cache::open(config).settings);
        let state = State { hooks, saved: saved.unwrap_or_default(), fleet, ..State::default() };
        Ok(Self {
            context,
            state: Lock::new(state),
            follower: Lock::default(),
            source: Lock::default(),
            warnings: Lock::default(),
            history,
        })
    }

    /// Waits for its turn, makes changes, and then waits for the disk with the lock given up.
    pub(crate) fn edit<T>(&self, changes: impl FnOnce(&mut Editor<'_>) -> T) -> T {
        let value = changes(&mut self.editor(self.state.lock()));
        self.wait_for_disk();
        value
    }

    fn editor<'a>(&'a self, state: MutexGuard<'a, State>) -> Editor<'a> {
        let writer = self.history.as_ref().map(|history| &history.writer);
        Editor { context: &self.context, writer, state }
    }

    pub(crate) fn wait_for_disk(&self) {
        if let Some(history) = &self.history {
            history.writer.wait();
        }
    }

    pub(crate) fn apply(&self, change: &Change) -> Result<Receipt, Error> {
        let mut receipt = self.edit(|editor| editor.apply(change))?;
        if receipt.applied {
            receipt.warnings.extend(self.history.as_ref().and_then(History::problem));
        }
        Ok(receipt)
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
            self.editor(state).do_what_is_due();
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
        let history_file_error = self.history.as_ref().and_then(History::problem);
        let mut warnings = self.warnings.lock().clone();
        warnings.extend(self.history.as_ref().and_then(|history| history.damage.clone()));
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
                millpond::report!(error, target: "millpond", error, "keeping the last good config");
            }
            None => tracing::info!(target: "millpond", source = name, "the config is good again"),
        }
    }
}

fn log_warning(warning: &str) {
    millpond::report!(warn, target: "millpond", warning, "the config is not fully followed");
}
