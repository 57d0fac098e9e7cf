//! Puts a registry together, and starts what its config asks for.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use millpond::{Builder, ManualClock};

use super::Registry;

#[cfg(feature = "admin")]
use crate::admin::Server;
use crate::changes::{Follower, Hook};
use crate::membership::Membership;
use crate::parts::{Files, Parts};
use crate::{Error, FileSource, Source};

/// Guards are judged and incidents written this long after each sample, so that they have it.
const AFTER_SAMPLE: Duration = Duration::from_millis(100);

/// Describes a [`Registry`]. Nothing is read until [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct RegistryBuilder {
    source: Option<Result<Box<dyn Source>, Error>>,
    /// What relative paths in the config start from.
    folder: PathBuf,
    cache: Option<PathBuf>,
    history_file: Option<PathBuf>,
    incident_dir: Option<PathBuf>,
    hooks: Vec<(String, Hook)>,
    clock: Option<ManualClock>,
}

impl RegistryBuilder {
    /// Follows a config file. Relative paths in it start from its folder.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        self.source = Some(FileSource::new(path).map(|file| Box::new(file) as Box<dyn Source>));
        self.folder = path.parent().map(Path::to_owned).unwrap_or_default();
        self
    }

    /// Follows any source, such as a [`UrlSource`](crate::UrlSource), in place of a file.
    pub fn source(self, source: impl Source) -> Self {
        Self { source: Some(Ok(Box::new(source))), folder: PathBuf::new(), ..self }
    }

    /// Keeps a copy of the last good config there, and starts from it if the source is down or broken.
    ///
    /// It is a plain config in the source's format, so one can be shipped for the first start.
    pub fn cache(self, path: impl Into<PathBuf>) -> Self {
        Self { cache: Some(path.into()), ..self }
    }

    /// Keeps revisions and overrides across restarts, unless the config's `[history]` names a file.
    pub fn history_file(self, path: impl Into<PathBuf>) -> Self {
        Self { history_file: Some(path.into()), ..self }
    }

    /// Writes a file there for each [`Incident`](crate::Incident), unless the config's `[incidents]`
    /// names a folder.
    pub fn incident_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { incident_dir: Some(path.into()), ..self }
    }

    /// Adds what only code can give to a pool that the config describes: observers, `overflow`,
    /// `propagate`, a thread spawner. Settings made here yield to the pool's own section.
    ///
    /// `f` must not call the registry. It may be called for a config that is then refused.
    pub fn customize(
        mut self,
        pool: impl Into<String>,
        f: impl Fn(Builder) -> Builder + Send + Sync + 'static,
    ) -> Self {
        self.hooks.push((pool.into(), Box::new(f)));
        self
    }

    /// For tests: its pools and limiters use this clock, and it samples and reloads only on
    /// [`Registry::tick`].
    pub fn clock(self, clock: &ManualClock) -> Self {
        Self { clock: Some(clock.clone()), ..self }
    }

    /// Reads the config, builds what it describes, and starts sampling and any `[admin]` server.
    pub fn build(self) -> Result<Registry, Error> {
        let Self { source, folder, cache, history_file, incident_dir, hooks, clock } = self;
        let follower = source.map(|source| Follower::start(source?, cache)).transpose()?;
        let config = follower.as_ref().map(Follower::first).cloned().unwrap_or_default();
        // First, so that a second copy of the program fails before it touches the history file.
        #[cfg(feature = "admin")]
        let server = config.admin.as_ref().map(Server::from_config).transpose()?;

        let history_file =
            config.history_file.as_ref().map(|path| folder.join(path)).or(history_file);
        let is_manual = clock.is_some();
        let fleet = Membership::new(config.fleet, &folder);
        let files = Files { base: folder, history: history_file, incidents: incident_dir };
        let registry = Registry::new(Parts::new(clock, hooks, files, fleet)?);
        let has_source = follower.is_some();
        if let Some(follower) = follower {
            registry.parts().changes.follow(follower)?;
        }
        if !is_manual {
            registry.each_second("millpond-sample", Duration::ZERO, Parts::sample)?;
            registry.each_second("millpond-change", AFTER_SAMPLE, Parts::do_what_is_due)?;
        }
        if !is_manual && (has_source || registry.parts().incidents.is_recording()) {
            registry.each_second("millpond-record", AFTER_SAMPLE, Parts::record_incidents)?;
        }
        if !is_manual && has_source {
            registry.each_second("millpond-config", Duration::ZERO, |parts| {
                parts.changes.poll_source()
            })?;
        }
        #[cfg(feature = "admin")]
        if let Some(server) = server {
            let (address, stop) = server.start(registry.weak_parts())?;
            registry.attach(stop);
            let _ = registry.0.admin_address.set(address);
        }
        Ok(registry)
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
