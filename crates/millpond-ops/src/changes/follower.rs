//! Follows a config source, and keeps the last good settings while it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::stillness::Stillness;
use crate::file::replace_file;
use crate::{Config, Error, ErrorKind, Source};

/// A changed document must read the same again after this long, or it is still being written.
const SETTLE: Duration = Duration::from_millis(50);

pub(crate) struct Follower {
    source: Box<dyn Source>,
    pub(super) name: String,
    cache: Option<PathBuf>,
    /// The document in force.
    text: Option<String>,
    stillness: Stillness,
    /// The config at start, for what cannot change live.
    first: Config,
    /// Why the source was passed over for the cache at start.
    pub(super) failure: Option<Error>,
}

pub(super) enum Polled {
    Unchanged,
    BeingWritten,
    Reloaded { warnings: Vec<String> },
}

impl Follower {
    /// Reads the first config: from the source, or else from the cache.
    pub(crate) fn start(source: Box<dyn Source>, cache: Option<PathBuf>) -> Result<Self, Error> {
        let (name, first) = (source.name(), Config::default());
        let mut follower = Self {
            source,
            name,
            cache,
            text: None,
            stillness: Stillness::default(),
            first,
            failure: None,
        };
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

    /// Notes that the first config is in force, and adds what there is to warn of.
    pub(super) fn accept_first(&mut self, warnings: &mut Vec<String>) {
        if let Some(text) = self.text.take() {
            self.accept(text, warnings);
        }
    }

    /// Reads the source, and gives a new document to `reload`, which says what it could not follow.
    pub(super) fn poll(
        &mut self,
        is_manual: bool,
        reload: impl FnOnce(Config, &str) -> Result<Vec<String>, Error>,
    ) -> Result<Polled, Error> {
        let text = self.fetch()?;
        if self.text.as_ref() == Some(&text) {
            self.stillness = Stillness::default();
            return Ok(Polled::Unchanged);
        }
        if !is_manual {
            if self.source.may_be_partial() && !self.stillness.is_still(&text, Instant::now()) {
                return Ok(Polled::BeingWritten);
            }
            thread::sleep(SETTLE);
            if self.fetch()? != text {
                return Ok(Polled::BeingWritten);
            }
        }
        let config = self.parse(&text)?;
        let fixed = [
            ("[admin]", config.admin != self.first.admin),
            ("[fleet]", config.fleet != self.first.fleet),
            ("[history]", config.history_file != self.first.history_file),
        ];
        // A hook that customises a new pool is user code.
        let reloaded = catch_unwind(AssertUnwindSafe(|| reload(config, &self.name)));
        let mut warnings = reloaded.map_err(|_| {
            Error::new(ErrorKind::Config, "the program's code for a new pool panicked")
        })??;
        let changed = fixed.iter().filter(|(_, changed)| *changed);
        warnings.extend(changed.map(|(table, _)| format!("{table} only changes with a restart")));
        self.accept(text, &mut warnings);
        Ok(Polled::Reloaded { warnings })
    }

    /// Notes that `text` is in force, and adds what there is to warn of.
    fn accept(&mut self, text: String, warnings: &mut Vec<String>) {
        if let Some(cache) = &self.cache
            && let Err(error) = replace_file(cache, &text)
        {
            warnings.push(format!("the cache {} was not written: {error}", cache.display()));
        }
        self.text = Some(text);
        self.stillness = Stillness::default();
    }
}
