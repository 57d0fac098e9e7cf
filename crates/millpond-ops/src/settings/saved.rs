//! What outlives a pool or its process: its revisions, and the overrides that may come back.

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::layers::{Layers, Override};
use super::{Revision, Trigger};
use crate::config::{Key, Resource};

/// The format of the history file's lines.
pub(crate) const FORMAT: u32 = 1;
/// The revisions that are kept of each name.
pub(super) const MAX_RECORDS: usize = 200;
/// The names that are remembered. Beyond that, those that changed longest ago are forgotten.
const MAX_NAMES: usize = 8192;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    format: u32,
    #[serde(flatten)]
    pub(crate) record: Revision,
    overrides: Vec<Stored>,
    /// What the fleet set beneath the overrides, which may make sense only with it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fleet: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    key: String,
    value: String,
    #[serde(default, with = "crate::time::optional")]
    expires: Option<SystemTime>,
    config: Option<String>,
    /// Whether code set it. The first release did not say.
    code: Option<bool>,
}

fn store(overrides: &[Override]) -> Vec<Stored> {
    let stored = overrides.iter().map(|over| Stored {
        key: over.key.name().to_owned(),
        value: over.value.to_string(),
        expires: over.expires,
        config: over.config.map(|value| value.to_string()),
        code: Some(over.is_from_code),
    });
    stored.collect()
}

/// The fleet's layer as it would be typed. With no overrides, nothing depends on it.
fn store_fleet(layers: &Layers) -> BTreeMap<String, String> {
    let needed = layers.fleet.iter().filter(|_| !layers.overrides.is_empty());
    needed.map(|(key, value)| (key.name().to_owned(), value.to_string())).collect()
}

impl Line {
    pub(super) fn new(record: &Revision, layers: &Layers) -> Self {
        let (overrides, fleet) = (store(&layers.overrides), store_fleet(layers));
        Self { format: FORMAT, record: record.clone(), overrides, fleet }
    }
}

/// What is known of a name from before its history was opened.
#[derive(Clone, Debug, Default)]
pub(crate) struct SavedHistory {
    pub(super) records: VecDeque<Revision>,
    overrides: Vec<Stored>,
    /// What the fleet set beneath those.
    pub(crate) fleet: BTreeMap<String, String>,
}

impl SavedHistory {
    pub(super) fn new(records: VecDeque<Revision>, layers: &Layers) -> Self {
        Self { records, overrides: store(&layers.overrides), fleet: store_fleet(layers) }
    }

    /// Those that suit `resource`, which the name may not always have been.
    pub(super) fn overrides(&self, resource: Resource) -> Vec<Override> {
        let known = self.overrides.iter().filter_map(|stored| {
            let key = *Key::lookup(resource, &stored.key).ok()?.first()?;
            let config = stored.config.as_ref().and_then(|text| key.parse(text).ok());
            Some(Override {
                key,
                value: key.parse(&stored.value).ok()?,
                expires: stored.expires,
                config,
                is_from_code: stored.code == Some(true),
            })
        });
        known.collect()
    }

    /// Whether the last word on it was a pause.
    pub(super) fn was_paused(&self) -> bool {
        let mut differences = self.records.iter().flat_map(|record| &record.differences);
        differences.rfind(|difference| difference.key == "paused").is_some_and(|it| it.new == true)
    }

    fn add(&mut self, Line { record, mut overrides, fleet, .. }: Line) {
        // Where a line does not say, the revision that brought the override in tells.
        for stored in overrides.iter_mut().filter(|stored| stored.code.is_none()) {
            let is_same = |old: &&Stored| Stored { code: old.code, ..stored.clone() } == **old;
            let earlier = self.overrides.iter().find(is_same);
            stored.code = earlier.map_or(Some(record.trigger == Trigger::Code), |old| old.code);
        }
        self.overrides = overrides;
        self.fleet = fleet;
        match self.records.iter_mut().rfind(|known| known.revision <= record.revision) {
            Some(known) if known.revision == record.revision => *known = record,
            _ => self.records.push_back(record),
        }
        if self.records.len() > MAX_RECORDS {
            self.records.pop_front();
        }
    }

    /// The lines that bring it back.
    fn lines(&self) -> impl Iterator<Item = Line> {
        let line = |(index, record): (usize, &Revision)| {
            let is_last = index + 1 == self.records.len();
            let overrides = if is_last { self.overrides.clone() } else { Vec::new() };
            let fleet = if is_last { self.fleet.clone() } else { BTreeMap::new() };
            Line { format: FORMAT, record: record.clone(), overrides, fleet }
        };
        self.records.iter().enumerate().map(line)
    }
}

/// By name.
#[derive(Debug, Default)]
pub(crate) struct SavedHistories(BTreeMap<String, SavedHistory>);

impl SavedHistories {
    pub(crate) fn get(&self, name: &str) -> Option<&SavedHistory> {
        self.0.get(name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn insert(&mut self, name: &str, saved: SavedHistory) {
        self.0.insert(name.to_owned(), saved);
        self.forget_oldest();
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Takes in the next line of a file.
    pub(crate) fn add(&mut self, line: Line) {
        self.0.entry(line.record.name.clone()).or_default().add(line);
        self.forget_oldest();
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = Line> {
        self.0.values().flat_map(SavedHistory::lines)
    }

    /// It forgets many at a time, so that it seldom has to look at them all.
    fn forget_oldest(&mut self) {
        if self.0.len() <= MAX_NAMES {
            return;
        }
        // Those with nothing to restore go first.
        let worth = |saved: &SavedHistory| {
            (!saved.overrides.is_empty(), saved.records.back().map(|last| last.time))
        };
        let mut names =
            Vec::from_iter(self.0.iter().map(|(name, saved)| (worth(saved), name.clone())));
        names.sort_unstable();
        for (_, name) in names.iter().take(MAX_NAMES / 8) {
            self.0.remove(name);
        }
    }
}
