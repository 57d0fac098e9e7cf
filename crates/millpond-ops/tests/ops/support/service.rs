//! A registry on the manual clock, with its config in a folder of its own.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use millpond::ManualClock;
use millpond_ops::{Error, Layer, Registry, RegistryBuilder, Revision};
use serde_json::Value as Json;
use tempfile::TempDir;

pub(crate) struct Service {
    registry: Option<Registry>,
    folder: TempDir,
}

impl Service {
    /// The folder with `config` in it, and no registry yet.
    pub(crate) fn stopped(config: &str) -> Self {
        let service = Self { registry: None, folder: TempDir::new().unwrap() };
        service.write(config);
        service
    }

    #[track_caller]
    pub(crate) fn new(config: &str) -> Self {
        let mut service = Self::stopped(config);
        service.restart().unwrap();
        service
    }

    pub(crate) fn stop(&mut self) {
        self.registry = None;
    }

    pub(crate) fn restart(&mut self) -> Result<(), Error> {
        self.restart_with(|builder| builder)
    }

    pub(crate) fn restart_with(
        &mut self,
        more: impl FnOnce(RegistryBuilder) -> RegistryBuilder,
    ) -> Result<(), Error> {
        self.stop();
        self.registry = Some(more(self.builder()).build()?);
        Ok(())
    }

    pub(crate) fn builder(&self) -> RegistryBuilder {
        Registry::builder().file(self.path("millpond.toml")).clock(&ManualClock::default())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, config: &str) {
        fs::write(self.path("millpond.toml"), config).unwrap();
    }

    /// Saves the config, and gives the registry a second to notice.
    pub(crate) fn save(&self, config: &str) {
        self.write(config);
        self.tick();
    }

    pub(crate) fn pass(&self, seconds: usize) {
        (0..seconds).for_each(|_| self.tick());
    }

    /// A setting in force, and where it comes from.
    #[track_caller]
    pub(crate) fn setting(&self, name: &str, key: &str) -> (Json, Layer) {
        let status = self.status(name).unwrap();
        (status.settings[key].clone(), status.origins[key].layer)
    }

    #[track_caller]
    pub(crate) fn last(&self, name: &str) -> Revision {
        self.history(name).unwrap().pop().unwrap()
    }

    /// Why the config is not being followed.
    #[track_caller]
    pub(crate) fn complaint(&self) -> String {
        let health = self.health();
        assert!(!health.is_healthy());
        health.source.unwrap().error.unwrap()
    }
}

impl Deref for Service {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        self.registry.as_ref().expect("the service is stopped")
    }
}
