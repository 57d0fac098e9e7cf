//! The history file: one JSON object a line, appended to and now and then compacted.
//!
//! Each line is a revision with `format` and the `overrides` that a restart restores. When a guard
//! ends, its record is written again, and the later line counts.
//!
//! Each override has its `key`, `value` and `expires`, what the `config` said for the key, and
//! whether `code` set it. A line's `fleet` is what a fleet set beneath those overrides. The file is
//! private to its owner, and is synced before a change is acknowledged. A last line that a crash
//! tore is dropped.
//!
//! Once the file has 8 MiB and has doubled since the last time, it is cut to the last 200 revisions
//! of each name. The file before that is kept under the ending `.1`.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::mem;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::file;
use crate::settings::{FORMAT, Line, SavedHistories};

/// How every line begins.
const START: &[u8] = b"{\"format\":";
/// A file is compacted once it has this many bytes, and twice as many as it had after the last time.
const COMPACT_FROM: u64 = 8 << 20;

#[derive(Debug)]
pub(super) struct HistoryFile {
    /// With no link in it, so that replacing the file replaces no link.
    path: PathBuf,
    file: File,
    /// The end of the last whole line.
    length: u64,
    lacks_newline: bool,
    compact_from: u64,
}

/// What a file holds.
#[derive(Default)]
struct Contents {
    saved: SavedHistories,
    length: u64,
    lacks_newline: bool,
    /// The number of the first line that could not be read, and how many there are.
    damage: Option<(usize, usize)>,
}

impl HistoryFile {
    /// Opens or creates the file, locks it, and reads it. The text is a warning about any damage.
    pub(super) fn open(path: &Path) -> io::Result<(Self, SavedHistories, Option<String>)> {
        let file = file::open_private(path)?;
        lock(&file)?;
        let Contents { saved, length, lacks_newline, damage } = read(&file)?;
        if damage.is_some() && saved.is_empty() {
            let problem =
                "line 1 is not a record of a change, nor is any other; move the file away";
            return Err(io::Error::other(problem));
        }
        file::make_private(&file);
        let path = fs::canonicalize(path)?;
        let mut opened = Self { path, file, length, lacks_newline, compact_from: COMPACT_FROM };
        let warning = damage.map(|(first, count)| {
            let outcome = match opened.rewrite(&saved, "damaged") {
                Ok(copy) => format!("the file as it was is in {}", copy.display()),
                Err(error) => format!("it could not be set aside ({error})"),
            };
            let lines = if count == 1 { "1 line".to_owned() } else { format!("{count} lines") };
            format!(
                "{lines}, from line {first}, could not be read, so check the overrides; {outcome}"
            )
        });
        Ok((opened, saved, warning))
    }

    /// Writes whole lines through to the disk. After a failure, give them again.
    pub(super) fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        // Somebody may have emptied the file, and growing it back would fill it with zeros.
        self.length = self.length.min(self.file.metadata()?.len());
        self.file.set_len(self.length)?;
        let bytes = [if self.lacks_newline { &b"\n"[..] } else { b"" }, lines].concat();
        self.file.write_all(&bytes)?;
        self.file.sync_data()?;
        self.length += bytes.len() as u64;
        self.lacks_newline = false;
        Ok(())
    }

    /// Drops the revisions that can no longer be listed, if the file has grown large.
    pub(super) fn compact_if_large(&mut self) -> io::Result<()> {
        if self.length < self.compact_from {
            return Ok(());
        }
        let compacted = read(&self.file).and_then(|contents| self.rewrite(&contents.saved, "1"));
        self.compact_from = COMPACT_FROM.max(2 * self.length);
        compacted.map(drop)
    }

    /// Replaces the file with `saved`, and gives the path of a copy of what it held.
    fn rewrite(&mut self, saved: &SavedHistories, extension: &str) -> io::Result<PathBuf> {
        let copy = self.path.with_added_extension(extension);
        file::replace_file(&copy, fs::read(&self.path)?)?;
        let bytes = encode(saved.lines());
        let draft = file::draft(&self.path, &bytes)?;
        // It is locked before it has the name, so that no other process can take it.
        lock(draft.as_file())?;
        drop(mem::replace(&mut self.file, draft.persist(&self.path)?));
        self.length = bytes.len() as u64;
        self.lacks_newline = false;
        Ok(copy)
    }
}

impl Drop for HistoryFile {
    /// Closing is not enough: a child process that is just being started shares the lock.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

pub(super) fn encode(lines: impl IntoIterator<Item = Line>) -> Vec<u8> {
    let texts = lines.into_iter().filter_map(|line| serde_json::to_vec(&line).ok());
    texts.flat_map(|text| text.into_iter().chain([b'\n'])).collect()
}

fn lock(file: &File) -> io::Result<()> {
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("it is in use; give each process its own"),
        TryLockError::Error(error) => error,
    })
}

fn read(mut file: &File) -> io::Result<Contents> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }

    file.rewind()?;
    let mut reader = BufReader::new(file);
    let mut contents = Contents::default();
    for number in 1.. {
        let mut text: Vec<u8> = Vec::new();
        reader.read_until(b'\n', &mut text)?;
        let is_whole = text.ends_with(b"\n");
        if !is_whole && is_torn(&text) {
            break;
        }
        if let Ok(Version { format }) = serde_json::from_slice(&text)
            && format > FORMAT
        {
            let problem = format!("has format {format}, and this release reads {FORMAT}; upgrade");
            return Err(io::Error::other(format!("line {number} {problem}")));
        }
        match serde_json::from_slice(&text) {
            Ok(line) => contents.saved.add(line),
            Err(_) if text.trim_ascii().is_empty() => {}
            Err(_) => contents.damage.get_or_insert((number, 0)).1 += 1,
        }
        contents.length += text.len() as u64;
        contents.lacks_newline = !is_whole;
    }
    Ok(contents)
}

/// Whether a crash cut this write short, before its change was acknowledged. Some file systems
/// show the missing bytes as zeros. The end of the file counts too.
fn is_torn(tail: &[u8]) -> bool {
    let text = &tail[..tail.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
    (text.starts_with(START) || START.starts_with(text))
        && serde_json::from_slice::<IgnoredAny>(tail).is_err()
}
