//! Keeps a file for each time of trouble, so that it can be studied after the process has gone.

mod episode;
mod evidence;
mod folder;

use std::collections::BTreeMap;
use std::path::{self, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use millpond::ShutdownReport;

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::config::IncidentsConfig;
use crate::lock::Lock;
use crate::{Alert, Config, Error, ErrorKind, Incident, IncidentList, IncidentState, Overview};
use episode::{Episodes, Now};
use evidence::Evidence;
use folder::Folder;

/// How long one round of writes waits for stacks. A later round makes up for those that miss it.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Incidents {
    catalog: Arc<Catalog>,
    clock: Arc<Clock>,
    /// What a relative path in the config starts from.
    base: PathBuf,
    /// The folder that code has named, for when the config names none.
    fallback: Option<PathBuf>,
    folder: Lock<Option<Folder>>,
    episodes: Lock<Episodes>,
    /// By id. It is held while files are written, which may be slow.
    evidence: Lock<BTreeMap<String, Evidence>>,
    failure: Lock<Option<String>>,
}

impl Incidents {
    pub(crate) fn new(
        catalog: &Arc<Catalog>,
        clock: &Arc<Clock>,
        base: PathBuf,
        fallback: Option<PathBuf>,
    ) -> Self {
        let incidents = Self {
            catalog: Arc::clone(catalog),
            clock: Arc::clone(clock),
            base,
            fallback,
            folder: Lock::default(),
            episodes: Lock::default(),
            evidence: Lock::default(),
            failure: Lock::default(),
        };
        incidents.follow(&Config::default());
        incidents
    }

    pub(crate) fn follow(&self, config: &Config) {
        let IncidentsConfig { dir, keep } = &config.incidents;
        let path = dir.as_ref().map(|dir| self.base.join(dir)).or_else(|| self.fallback.clone());
        // The program may change its working folder later.
        let path = path.map(|path| path::absolute(&path).unwrap_or(path));
        if path.is_none() {
            *self.failure.lock() = None;
        }
        *self.folder.lock() = path.map(|path| Folder { path, keep: *keep });
    }

    fn now(&self) -> Now {
        Now { time: self.clock.now(), instant: self.clock.instant() }
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.folder.lock().is_some()
    }

    /// Takes in the alerts that fire in this second. It does not wait for the disk.
    pub(crate) fn observe(&self, firing: &[Alert]) {
        if self.is_recording() {
            let now = self.now();
            self.episodes.lock().observe(firing, now);
        }
    }

    pub(crate) fn note_shutdown(&self, reports: &[(String, ShutdownReport)]) {
        let left =
            reports.iter().filter_map(|(name, it)| evidence::left_behind(name, it)).collect();
        let now = self.now();
        self.episodes.lock().shut_down(left, now);
    }

    pub(crate) fn write_what_is_due(&self, overview: impl Fn() -> Overview) {
        let Some(folder) = self.folder.lock().clone() else { return };
        let mut all_evidence = self.evidence.lock();
        let (now, patience) = (self.now(), Instant::now() + PATIENCE);
        let (due, open) = {
            let mut episodes = self.episodes.lock();
            all_evidence.retain(|id, _| episodes.has(id));
            (episodes.take_due(now.instant), episodes.open_ids())
        };
        for episode in due {
            let evidence = all_evidence.entry(episode.id.clone()).or_default();
            evidence.gather(&episode, &self.catalog, now, patience);
            let overview = overview();
            evidence.note_executors(&overview.executors);
            let incident = evidence.incident(&episode, &self.catalog, &overview, now);
            let failure = folder.write(incident, &open).err().map(|why| {
                self.episodes.lock().write_again(&episode.id);
                format!("an incident cannot be written to {}: {why}", folder.path.display())
            });
            let earlier = std::mem::replace(&mut *self.failure.lock(), failure.clone());
            if let Some(failure) = failure.filter(|_| earlier.is_none()) {
                millpond::report!(error, target: "millpond", "{failure}");
            }
        }
    }

    /// Why the last write failed.
    pub(crate) fn problem(&self) -> Option<String> {
        self.failure.lock().clone()
    }

    pub(crate) fn list(&self) -> Result<IncidentList, Error> {
        let Some(folder) = self.folder.lock().clone() else { return Ok(IncidentList::default()) };
        let mut list = match folder.path.is_dir() {
            true => IncidentList::read(&folder.path)?,
            false => IncidentList {
                dir: Some(folder.path.display().to_string()),
                ..IncidentList::default()
            },
        };
        list.unreadable.extend(self.problem());
        let open = self.episodes.lock().open_ids();
        for summary in list.incidents.iter_mut().filter(|it| open.contains(&it.id)) {
            summary.state = IncidentState::Open;
        }
        Ok(list)
    }

    pub(crate) fn read(&self, id: &str) -> Result<Incident, Error> {
        let folder = self.folder.lock().clone().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "no incidents are recorded; set `[incidents] dir`")
        })?;
        let mut incident = folder.read(id)?;
        if self.episodes.lock().open_ids().contains(&incident.summary.id) {
            incident.summary.state = IncidentState::Open;
        }
        Ok(incident)
    }
}
