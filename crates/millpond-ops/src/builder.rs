//! Puts a registry together, and starts what its config asks for.

use std::fmt;
use std::path::{Path, PathBuf};

use millpond::{Builder, ManualClock};

use crate::admin::Server;
use crate::registry::{Desk, Follower, Hook, Place};
use crate::settings::Journal;
use crate::{Error, FileSource, Registry, Source};

/// Describes a [`Registry`]. Nothing is read until [`build`](Self::build).
#[derive(Default)]
#[must_use]
pub struct RegistryBuilder {
    source: Option<Result<Box<dyn Source>, Error>>,
    /// What relative paths in the config start from.
    folder: PathBuf,
    cache: Option<PathBuf>,
    history_file: Option<PathBuf>,
    hooks: Vec<(String, Hook)>,
    clock: Option<ManualClock>,
}

impl Registry {
    /// Builds the pools and limiters of a TOML, YAML or JSON file, serves as it says, and follows it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder().file(path).build()
    }

    /// Starts describing a registry. One with no config holds only what code registers.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }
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
        let Self { source, folder, cache, history_file, hooks, clock } = self;
        let follower = source.map(|source| Follower::start(source?, cache)).transpose()?;
        let config = follower.as_ref().map(Follower::first).cloned().unwrap_or_default();
        // First, so that a second copy of the program fails before it touches the history file.
        let server = config.admin.as_ref().map(Server::from_config).transpose()?;

        let mut desk = Desk::default();
        desk.hooks = hooks;
        if let Some(path) = config.history_file.as_ref().map(|p| folder.join(p)).or(history_file) {
            let (journal, pasts) = Journal::open(&path)?;
            (desk.journal, desk.pasts) = (Some(journal), pasts);
        }
        let registry = Registry::new(desk, clock);
        *registry.0.fleet.lock() = Place::new(config.fleet, &folder);
        follower.map_or(Ok(()), |follower| registry.follow(follower))?;
        registry.start_threads()?;
        if let Some(server) = server {
            let _ = registry.0.admin_address.set(server.start(&registry)?);
        }
        Ok(registry)
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
