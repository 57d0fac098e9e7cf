//! A document in a file.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{self, Path, PathBuf};

use millpond::BoxError;

use super::Source;
use crate::config::problem::printable;
use crate::config::{Format, limits};
use crate::{Error, ErrorKind};

/// A config file of up to 1 MiB.
///
/// Each fetch opens the path afresh, so it follows an editor that saves by renaming, and the links
/// that Kubernetes swaps to update a ConfigMap.
#[derive(Clone)]
pub struct FileSource {
    name: String,
    /// Absolute, in case the process changes directory. Links are left unresolved.
    path: PathBuf,
    format: Format,
    /// Which file the path led to at the last fetch, and what that held.
    last: Option<(Option<u64>, Vec<u8>)>,
    /// Whether its latest change was made in place, and not by putting another file there.
    is_rewritten: bool,
}

impl FileSource {
    /// The extension gives the [`Format`]. The file need not exist yet.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let format = Format::of(path)?;
        let name = printable(&path.to_string_lossy());
        let path = path::absolute(path)
            .map_err(|why| Error::new(ErrorKind::Source, format!("{name}: {why}")))?;
        Ok(Self { name, path, format, last: None, is_rewritten: false })
    }
}

impl Source for FileSource {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn format(&self) -> Format {
        self.format
    }

    fn fetch(&mut self) -> Result<String, BoxError> {
        let last = self.last.take();
        // Opening a pipe would wait for a writer.
        if !fs::metadata(&self.path)?.is_file() {
            return Err("it is not a regular file".into());
        }
        let file = File::open(&self.path)?;
        let identity = identity(&file.metadata()?);
        let mut bytes = Vec::new();
        file.take(limits::BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limits::BYTES {
            return Err(limits::too_large().into());
        }
        // A file that was missing a moment ago is being written anew.
        match last {
            Some((_, before)) if before == bytes => {}
            last => self.is_rewritten = last.is_none_or(|(before, _)| before == identity),
        }
        self.last = Some((identity, bytes.clone()));
        super::text(bytes)
    }

    fn may_be_partial(&self) -> bool {
        self.is_rewritten
    }
}

#[cfg(unix)]
fn identity(metadata: &fs::Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(metadata))
}

/// With no way to tell one file from another, every change counts as made in place.
#[cfg(not(unix))]
fn identity(_: &fs::Metadata) -> Option<u64> {
    None
}

/// It leaves out the text, which may hold passwords.
impl fmt::Debug for FileSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSource").field("path", &self.path).finish_non_exhaustive()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn it_tells_a_rewrite_from_a_rename() {
        let folder = tempfile::tempdir().unwrap();
        let [path, draft] = ["millpond.toml", "draft"].map(|name| folder.path().join(name));
        fs::write(&path, "first").unwrap();
        let mut source = FileSource::new(&path).unwrap();
        let mut is_partial = || source.fetch().map(|_| source.may_be_partial()).unwrap();
        is_partial();
        fs::write(&draft, "second").unwrap();
        fs::rename(&draft, &path).unwrap();
        assert_eq!([is_partial(), is_partial()], [false; 2]);
        fs::write(&path, "third").unwrap();
        assert_eq!([is_partial(), is_partial()], [true; 2]);
    }
}
