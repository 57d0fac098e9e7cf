//! The fleet's last good settings, in a file, for a start while the database is down.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::config::FleetConfig;
use crate::file::replace_file;

const FORMAT: u32 = 1;

/// By pool or limiter and then by key, each value as it would be typed.
pub(crate) type FleetSettings = BTreeMap<String, BTreeMap<String, String>>;

/// One revision of a fleet's settings, as an instance needs it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Proposal {
    /// The fleet's number for it. Revision 0 sets nothing.
    pub(crate) revision: u64,
    pub(crate) settings: FleetSettings,
    pub(crate) author: Option<String>,
    pub(crate) reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    fleet: String,
    #[serde(flatten)]
    proposal: Proposal,
}

/// It never holds a rollout's settings, so a canary that they kill does not come back with them.
pub(crate) struct Cache {
    path: PathBuf,
    fleet: String,
    /// `None` if there is no good file.
    pub(crate) settings: Option<FleetSettings>,
    /// The file is something else, such as the config, and must not be replaced.
    is_foreign: bool,
    /// What was last not done to the file, and why.
    failure: Option<(&'static str, io::Error)>,
}

impl Cache {
    pub(crate) fn open(config: &FleetConfig) -> Self {
        let (path, fleet) = (config.cache.clone(), config.name.clone());
        let mut cache = Self { path, fleet, settings: None, is_foreign: false, failure: None };
        match cache.read() {
            Ok(settings) => cache.settings = Some(settings),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(_) if is_foreign(&cache.path) => {
                cache.is_foreign = true;
                cache.failure = Some(("used", io::Error::other("the file is not a fleet's cache")));
            }
            Err(error) => cache.failure = Some(("read", error)),
        }
        cache
    }

    fn read(&self) -> io::Result<FleetSettings> {
        match serde_json::from_slice(&fs::read(&self.path)?)? {
            Stored { format: FORMAT, fleet, proposal } if fleet == self.fleet => {
                Ok(proposal.settings)
            }
            Stored { format, fleet, .. } => {
                Err(io::Error::other(format!("it is of the fleet {fleet:?}, in format {format}")))
            }
        }
    }

    /// Replaces the file, unless it has these settings. No file is made for no settings.
    pub(crate) fn keep(&mut self, proposal: Proposal) {
        if self.is_foreign {
            return;
        }
        let is_kept = match &self.settings {
            Some(settings) => *settings == proposal.settings,
            None => proposal.settings.is_empty() && !self.path.exists(),
        };
        if is_kept {
            self.failure = None;
            return;
        }
        let stored = Stored { format: FORMAT, fleet: self.fleet.clone(), proposal };
        let text = serde_json::to_string_pretty(&stored).map_err(io::Error::from);
        self.failure = match text.and_then(|text| replace_file(&self.path, text)) {
            Ok(()) => {
                self.settings = Some(stored.proposal.settings);
                None
            }
            // The error's own text names a temporary file, and so would differ with each attempt.
            Err(error) => Some(("written", error.kind().into())),
        };
    }

    pub(crate) fn trouble(&self) -> Option<String> {
        let (done, error) = self.failure.as_ref()?;
        Some(format!(
            "the fleet's cache {} was not {done}: {error}; `cache` in [fleet] names a file that the \
             service can write",
            self.path.display()
        ))
    }
}

/// Whether a file that cannot be read as a cache is something else, and not a damaged one.
fn is_foreign(path: &Path) -> bool {
    let has_our_name = path.to_string_lossy().ends_with(".fleet.json");
    !has_our_name && fs::read(path).is_ok_and(|bytes| !begins_like_a_cache(&bytes))
}

/// It is true of one that is cut short too, down to nothing.
fn begins_like_a_cache(bytes: &[u8]) -> bool {
    let text = bytes.iter().filter(|byte| !byte.is_ascii_whitespace() && !byte.is_ascii_digit());
    text.zip(br#"{"format":,"fleet":"#).all(|(found, expected)| found == expected)
}
