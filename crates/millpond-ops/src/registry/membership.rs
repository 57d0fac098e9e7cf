//! What a registry knows of its place in a fleet. `millpond-store` does the joining.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use crate::config::FleetConfig;

/// How long a program may take to join before the log is told.
const PATIENCE_SECONDS: u64 = 10;

/// The whole fleet as JSON, or why it cannot be read now.
pub(crate) type View =
    Arc<dyn Fn() -> Pin<Box<dyn Future<Output = Result<Arc<str>, String>> + Send>> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Membership {
    /// The section at start, with the cache's path resolved.
    pub(crate) config: Option<FleetConfig>,
    /// There from joining to leaving.
    pub(crate) view: Option<View>,
    pub(crate) has_joined: bool,
    pub(crate) troubles: Vec<String>,
    seconds: u64,
}

impl Membership {
    pub(crate) fn new(config: Option<FleetConfig>, folder: &Path) -> Self {
        let config =
            config.map(|config| FleetConfig { cache: folder.join(&config.cache), ..config });
        Self { config, ..Self::default() }
    }

    pub(crate) fn joined(&self) -> Option<String> {
        self.view.as_ref().and(self.config.as_ref()).map(|config| config.name.clone())
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.neglect().into_iter().chain(self.troubles.iter().cloned()).collect()
    }

    /// Counts a second, and gives a warning that has become due for the log.
    pub(crate) fn tick(&mut self) -> Option<String> {
        self.seconds += 1;
        (self.seconds == PATIENCE_SECONDS).then(|| self.neglect()).flatten()
    }

    fn neglect(&self) -> Option<String> {
        let name = &self.config.as_ref().filter(|_| !self.has_joined)?.name;
        Some(format!(
            "the config has a [fleet], but the program has not joined {name:?}; call \
             `millpond_store::Fleet::join(&registry)`"
        ))
    }
}
