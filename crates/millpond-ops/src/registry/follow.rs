//! Follows a config source, and keeps the last good settings while it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use super::{Registry, SourceHealth};
use crate::file::replace_file;
use crate::{Config, Error, ErrorKind, Source};

/// A changed document must read the same again after this long, or it is still being written.
const SETTLE: Duration = Duration::from_millis(50);

pub(crate) struct Follower {
    source: Box<dyn Source>,
    name: String,
    cache: Option<PathBuf>,
    /// The document in force.
    text: Option<String>,
    /// The config at start, for what cannot change live.
    first: Config,
    /// Why the source was passed over for the cache at start.
    failure: Option<Error>,
}

impl Follower {
    /// Reads the first config: from the source, or else from the cache.
    pub(crate) fn start(source: Box<dyn Source>, cache: Option<PathBuf>) -> Result<Self, Error> {
        let (name, first) = (source.name(), Config::default());
        let mut follower = Self { source, name, cache, text: None, first, failure: None };
        let read = follower.fetch().and_then(|text| Ok((follower.parse(&text)?, text)));
        match (read, &follower.cache) {
            (Ok((config, text)), _) => (follower.first, follower.text) = (config, Some(text)),
            (Err(error), None) => return Err(error),
            (Err(error), Some(cache)) => {
                let origin = cache.display().to_string();
                let cached = fs::read_to_string(cache)
                    .map_err(|why| Error::new(ErrorKind::Io, format!("{origin}: {why}")))
                    .and_then(|text| Config::parse(&text, follower.source.format(), &origin));
                follower.first = cached.map_err(|why| {
                    Error::new(error.kind(), format!("{error}\nand the cache is no help: {why}"))
                })?;
                follower.failure = Some(error);
            }
        }
        Ok(follower)
    }

    pub(crate) fn first(&self) -> &Config {
        &self.first
    }

    fn fetch(&mut self) -> Result<String, Error> {
        let fetched = catch_unwind(AssertUnwindSafe(|| self.source.fetch()));
        fetched.unwrap_or_else(|_| Err("the source panicked".into())).map_err(|why| {
            let (why, name) = (why.to_string(), &self.name);
            let message = if why.contains(name) { why } else { format!("{name}: {why}") };
            Error::new(ErrorKind::Source, message)
        })
    }

    fn parse(&self, text: &str) -> Result<Config, Error> {
        Config::parse(text, self.source.format(), &self.name)
    }

    /// Notes that `text` is in force, and adds what there is to warn of.
    fn accept(&mut self, text: String, warnings: &mut Vec<String>) {
        if let Some(cache) = &self.cache
            && let Err(error) = replace_file(cache, &text)
        {
            warnings.push(format!("the cache {} was not written: {error}", cache.display()));
        }
        self.text = Some(text);
    }
}

impl Registry {
    /// Puts the follower's first config in force.
    pub(crate) fn follow(&self, mut follower: Follower) -> Result<(), Error> {
        let mut warnings = self.reload(follower.first.clone(), &follower.name)?;
        if let Some(text) = follower.text.take() {
            follower.accept(text, &mut warnings);
        }
        self.note_warnings(warnings);
        self.note_source(&follower.name, follower.failure.take());
        *self.0.follower.lock() = Some(follower);
        Ok(())
    }

    pub(super) fn poll_source(&self) {
        if let Some(follower) = &mut *self.0.follower.lock() {
            match self.catch_up(follower) {
                Ok(false) => {}
                polled => self.note_source(&follower.name, polled.err()),
            }
        }
    }

    /// False if the document is changing as it is read.
    fn catch_up(&self, follower: &mut Follower) -> Result<bool, Error> {
        let text = follower.fetch()?;
        if follower.text.as_ref() == Some(&text) {
            return Ok(true);
        }
        if self.0.manual.is_none() {
            thread::sleep(SETTLE);
            if follower.fetch()? != text {
                return Ok(false);
            }
        }
        let config = follower.parse(&text)?;
        let fixed = [
            ("[admin]", config.admin != follower.first.admin),
            ("[fleet]", config.fleet != follower.first.fleet),
            ("[history]", config.history_file != follower.first.history_file),
        ];
        // A hook that customises a new pool is user code.
        let reloaded = catch_unwind(AssertUnwindSafe(|| self.reload(config, &follower.name)));
        let mut warnings = reloaded.map_err(|_| {
            Error::new(ErrorKind::Config, "the program's code for a new pool panicked")
        })??;
        let changed = fixed.iter().filter(|(_, changed)| *changed);
        warnings.extend(changed.map(|(table, _)| format!("{table} only changes with a restart")));
        follower.accept(text, &mut warnings);
        self.note_warnings(warnings);
        Ok(true)
    }

    fn note_warnings(&self, warnings: Vec<String>) {
        for warning in &warnings {
            tracing::warn!(target: "millpond", warning, "the config is not fully followed");
        }
        self.0.health.lock().warnings = warnings;
    }

    fn note_source(&self, name: &str, failure: Option<Error>) {
        let (now, error) = (self.now(), failure.map(|error| error.to_string()));
        let mut health = self.0.health.lock();
        let old = health.source.take();
        let (old_error, since) = old.map_or((None, None), |old| (old.error, old.failing_since));
        let failing_since = error.as_ref().map(|_| since.unwrap_or(now));
        health.source =
            Some(SourceHealth { name: name.into(), error: error.clone(), failing_since });
        drop(health);
        match error {
            _ if error == old_error => {}
            Some(error) => {
                tracing::error!(target: "millpond", error, "keeping the last good config");
            }
            None => tracing::info!(target: "millpond", source = name, "the config is good again"),
        }
    }
}
