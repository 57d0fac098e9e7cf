//! The folder of incident files. Several processes may share one, and it may hold other files too.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, Incident, IncidentList, IncidentSummary};

pub(super) const FORMAT: u32 = 1;
/// The most bytes in a file that is written.
const MAX_BYTES: usize = 4 << 20;
/// The most in one that is read, which somebody may have reformatted.
const MAX_READ: u64 = 64 << 20;
const PREFIX: &str = "incident-";
const SUFFIX: &str = ".json";
const DRAFT_PREFIX: &str = ".incident-draft-";
/// A draft that is this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    /// The most incident files.
    pub(super) keep: usize,
}

impl Folder {
    /// A kill leaves the old file or the new one. `open` are the ids that must not be removed.
    pub(super) fn write(&self, incident: Incident, open: &[String]) -> io::Result<()> {
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.path)?;
        let id = incident.summary.id.clone();
        let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(&self.path)?;
        draft.write_all(&within_bounds(incident)?)?;
        draft.as_file().sync_all()?;
        draft.persist(self.file(&id))?;

        let all = ids_in(&self.path)?;
        let removable = all.iter().rev().filter(|other| **other != id && !open.contains(other));
        for old in removable.take(all.len().saturating_sub(self.keep)) {
            // Another process may have been quicker.
            let _ = fs::remove_file(self.file(old));
        }
        self.remove_abandoned_drafts()
    }

    pub(super) fn read(&self, id: &str) -> Result<Incident, Error> {
        if !is_id(id) || !self.file(id).exists() {
            return Err(Error::new(ErrorKind::NotFound, "there is no incident with that id"));
        }
        Incident::read(self.file(id))
    }

    fn file(&self, id: &str) -> PathBuf {
        file_in(&self.path, id)
    }

    fn remove_abandoned_drafts(&self) -> io::Result<()> {
        for file in fs::read_dir(&self.path)?.flatten() {
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            let is_draft = file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX);
            if is_draft && age().is_some_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(file.path());
            }
        }
        Ok(())
    }
}

/// Leaves out the least important parts until it fits.
fn within_bounds(mut incident: Incident) -> io::Result<Vec<u8>> {
    loop {
        let bytes = serde_json::to_vec(&incident)?;
        if bytes.len() <= MAX_BYTES {
            return Ok(bytes);
        }
        let Incident { subjects, alerts, left_behind, changes, jobs, .. } = &mut incident;
        let has_shrunk = subjects.iter_mut().rev().any(|subject| subject.between.pop().is_some())
            || subjects.iter_mut().rev().any(|subject| subject.last.take().is_some())
            || subjects.len() > 1 && subjects.pop().is_some()
            || alerts.iter_mut().fold(false, |any, it| it.alert.diagnosis.take().is_some() | any)
            || subjects.iter_mut().any(|subject| subject.first.stacks.take().is_some())
            || halve(left_behind) | halve(changes) | halve(jobs)
            || subjects.pop().is_some()
            || halve(alerts);
        if !has_shrunk {
            return Err(io::Error::other("the incident is too large to record"));
        }
    }
}

/// False if it was empty.
fn halve<T>(items: &mut Vec<T>) -> bool {
    let had_any = !items.is_empty();
    items.truncate(items.len() / 2);
    had_any
}

fn file_in(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{PREFIX}{id}{SUFFIX}"))
}

/// As in `20261231-031200-9f3a2c`. A file that somebody has renamed is no longer ours to remove.
fn is_id(text: &str) -> bool {
    let parts = text.split('-');
    parts.clone().map(str::len).eq([8, 6, 6])
        && parts.flat_map(str::chars).all(|c| c.is_ascii_hexdigit())
}

/// Newest first.
fn ids_in(folder: &Path) -> io::Result<Vec<String>> {
    let names =
        fs::read_dir(folder)?.flatten().filter_map(|file| file.file_name().into_string().ok());
    let id_of = |name: String| Some(name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.to_owned());
    let mut ids: Vec<String> = names.filter_map(id_of).filter(|id| is_id(id)).collect();
    ids.sort_by(|a, b| b.cmp(a));
    Ok(ids)
}

fn read_as<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }

    let failed = |kind, why: String| Error::new(kind, format!("{}: {why}", path.display()));
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_READ + 1).read_to_string(&mut text));
    if read.map_err(|why| failed(ErrorKind::Io, why.to_string()))? as u64 > MAX_READ {
        return Err(failed(ErrorKind::Invalid, "it is too large for an incident file".into()));
    }
    let text = text.trim_start_matches('\u{feff}');
    let damaged =
        |why| failed(ErrorKind::Invalid, format!("it is not a whole incident file: {why}"));
    let Version { format } = serde_json::from_str(text).map_err(damaged)?;
    if format > FORMAT {
        let why = format!("it has format {format}, which needs a later version of Millpond");
        return Err(failed(ErrorKind::Invalid, why));
    }
    serde_json::from_str(text).map_err(damaged)
}

impl Incident {
    /// Reads an incident file of this release or an earlier one.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        read_as(path.as_ref())
    }
}

impl IncidentList {
    /// Lists the incident files in a folder.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Head {
            summary: IncidentSummary,
        }

        let folder = folder.as_ref();
        let ids = ids_in(folder)
            .map_err(|why| Error::new(ErrorKind::Io, format!("{}: {why}", folder.display())))?;
        let mut list = Self { dir: Some(folder.display().to_string()), ..Self::default() };
        for id in ids {
            match read_as(&file_in(folder, &id)) {
                Ok(Head { summary }) => list.incidents.push(summary),
                Err(error) => list.unreadable.push(error.to_string()),
            }
        }
        Ok(list)
    }
}
