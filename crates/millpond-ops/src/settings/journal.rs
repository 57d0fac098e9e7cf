//! The history file: one JSON object a line, only ever appended to.
//!
//! Each line is a [`Revision`] with `format` and the `overrides` that a restart restores. When a guard
//! ends, its record is written again, and the later line counts.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Revision;
use super::history::MAX_RECORDS;
use super::layers::Override;
use crate::config::{Key, Resource};
use crate::{Error, ErrorKind};

const FORMAT: u32 = 1;
/// How every line begins.
const START: &[u8] = b"{\"format\":";
/// The most bytes held back while the file cannot be written.
const MAX_UNWRITTEN: usize = 16 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    format: u32,
    #[serde(flatten)]
    pub(crate) record: Revision,
    overrides: Vec<Stored>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stored {
    key: String,
    value: String,
    #[serde(default, with = "crate::time::optional")]
    expires: Option<SystemTime>,
    config: Option<String>,
}

fn store(overrides: &[Override]) -> Vec<Stored> {
    let stored = overrides.iter().map(|over| Stored {
        key: over.key.name().to_owned(),
        value: over.value.to_string(),
        expires: over.expires,
        config: over.config.map(|value| value.to_string()),
    });
    stored.collect()
}

impl Line {
    pub(super) fn new(record: &Revision, overrides: &[Override]) -> Self {
        Self { format: FORMAT, record: record.clone(), overrides: store(overrides) }
    }
}

/// What is known of a name from before its history was opened.
#[derive(Clone, Debug, Default)]
pub(crate) struct SavedHistory {
    pub(super) records: VecDeque<Revision>,
    overrides: Vec<Stored>,
}

impl SavedHistory {
    pub(super) fn new(records: VecDeque<Revision>, overrides: &[Override]) -> Self {
        Self { records, overrides: store(overrides) }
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
            })
        });
        known.collect()
    }

    fn add(&mut self, line: Line) {
        self.records.pop_back_if(|last| last.revision == line.record.revision);
        if self.records.len() == MAX_RECORDS {
            self.records.pop_front();
        }
        self.records.push_back(line.record);
        self.overrides = line.overrides;
    }
}

#[derive(Debug)]
pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    /// The end of the last whole line.
    length: u64,
    unwritten: Vec<u8>,
    problem: Option<String>,
}

impl Journal {
    /// Opens or creates the file, locks it, and reads each name's past from it.
    pub(crate) fn open(path: &Path) -> Result<(Self, BTreeMap<String, SavedHistory>), Error> {
        Self::read(path).map_err(|error| {
            Error::new(ErrorKind::Io, format!("history file {}: {error}", path.display()))
        })
    }

    fn read(path: &Path) -> io::Result<(Self, BTreeMap<String, SavedHistory>)> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("it is in use; give each process its own"),
            TryLockError::Error(error) => error,
        })?;
        let (mut pasts, mut length) = (BTreeMap::<String, SavedHistory>::new(), 0);
        let (mut reader, mut text, mut unwritten) = (BufReader::new(&file), Vec::new(), Vec::new());
        for number in 1.. {
            text.clear();
            if reader.read_until(b'\n', &mut text)? == 0 {
                break;
            }
            let whole = text.ends_with(b"\n");
            match parse(&text) {
                Ok(line) => pasts.entry(line.record.name.clone()).or_default().add(line),
                Err(_) if text.trim_ascii().is_empty() => {}
                Err(_) if !whole && is_torn(&text) => break,
                Err(problem) => return Err(io::Error::other(format!("line {number} {problem}"))),
            }
            length += text.len() as u64;
            unwritten = if whole { Vec::new() } else { b"\n".to_vec() };
        }
        Ok((Self { path: path.to_owned(), file, length, unwritten, problem: None }, pasts))
    }

    /// Writes these lines, and any that could not be written before, through to the disk.
    pub(crate) fn append(&mut self, lines: &[Line]) {
        for line in lines {
            if self.unwritten.len() < MAX_UNWRITTEN
                && let Ok(text) = serde_json::to_vec(line)
            {
                self.unwritten.extend(text.into_iter().chain([b'\n']));
            }
        }
        if !self.unwritten.is_empty() {
            self.problem = self.flush().err().map(|error| {
                let path = self.path.display();
                format!("history file {path}: {error}; a restart would forget the latest changes")
            });
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        // Somebody may have emptied the file, and growing it back would fill it with zeros.
        self.length = self.length.min(self.file.metadata()?.len());
        self.file.set_len(self.length)?;
        self.file.write_all(&self.unwritten)?;
        self.file.sync_data()?;
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }

    /// Why the last write failed, until one succeeds.
    pub(crate) fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }
}

impl Drop for Journal {
    /// Closing is not enough: a child process that is just being started shares the lock.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// Whether a crash cut this write short, before its change was acknowledged. Some file systems
/// show the missing bytes as zeros.
fn is_torn(tail: &[u8]) -> bool {
    let text = &tail[..tail.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
    (text.starts_with(START) || START.starts_with(text))
        && serde_json::from_slice::<IgnoredAny>(tail).is_err()
}

fn parse(text: &[u8]) -> Result<Line, String> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }

    let foreign = |_| "is not a record of a change; mend it, or move the file away".to_owned();
    match serde_json::from_slice::<Version>(text).map_err(foreign)?.format {
        FORMAT => serde_json::from_slice(text).map_err(foreign),
        other => Err(format!("has format {other}, and this release reads {FORMAT}; upgrade")),
    }
}
