//! The files of an open database: whether they are still there, and how much room they have.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::Connection;

use super::errors::explain;
use crate::{Error, ErrorKind};

/// The most space that is kept free for finishing the jobs that are stored.
const RESERVE: u64 = 64 << 20;

#[derive(Debug)]
pub(crate) struct Files {
    /// As the user gave it, for messages.
    path: PathBuf,
    /// The database, its log and the log's index, as they were found when it was opened.
    opened: Vec<(PathBuf, Identity)>,
}

/// How much of the reserve a write must leave.
#[derive(Clone, Copy)]
pub(crate) enum Leaving {
    All,
    AQuarter,
}

impl Files {
    /// A connection must have read the database, which makes its log.
    pub(super) fn find(path: &Path) -> Result<Self, Error> {
        let identify = |ending: &str| -> io::Result<(PathBuf, Identity)> {
            // SQLite keeps its log beside the file that a link leads to.
            let mut file = fs::canonicalize(path)?.into_os_string();
            file.push(ending);
            Ok((PathBuf::from(&file), Identity::of(file.as_ref())?))
        };
        let opened: io::Result<Vec<_>> = ["", "-wal", "-shm"].into_iter().map(identify).collect();
        let opened = opened.map_err(|error| {
            Error::new(ErrorKind::Other, format!("the store {path:?} cannot be examined: {error}"))
        })?;
        Ok(Self { path: path.to_owned(), opened })
    }

    pub(super) fn explain(&self, error: &rusqlite::Error) -> Error {
        explain(&self.path, error)
    }

    /// SQLite goes on writing to a file that has been deleted, where nobody will ever read it.
    pub(super) fn check_unchanged(&self) -> Result<(), Error> {
        let is_gone = |(file, identity): &&(PathBuf, Identity)| match Identity::of(file) {
            Ok(found) => found != *identity,
            // A process that has given up its privileges may no longer be able to look.
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        let Some((file, _)) = self.opened.iter().find(is_gone) else { return Ok(()) };
        let message = format!(
            "the store {:?} can keep nothing more, because {file:?} was deleted or replaced while it \
             was open; restart this program",
            self.path
        );
        Err(Error::new(ErrorKind::Unreadable, message))
    }

    /// The refusal for a write of `bytes`, if that would eat into the reserve. On a disk that is
    /// quite full, not even the end of a job could be recorded.
    pub(crate) fn lack_of_room(
        &self,
        db: &Connection,
        bytes: usize,
        leaving: Leaving,
    ) -> rusqlite::Result<Option<Error>> {
        let Ok(disk) = fs4::statvfs(&self.opened[0].0) else { return Ok(None) };
        let reserve = match leaving {
            Leaving::All => RESERVE.min(disk.total_space() / 4),
            Leaving::AQuarter => RESERVE.min(disk.total_space() / 4) / 4,
        };
        // What is written goes first to the log, and then to the database.
        let needed = reserve + 2 * bytes as u64;
        if disk.total_space() == 0 || disk.available_space() >= needed {
            return Ok(None);
        }
        let sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
        let reusable: i64 = db.query_row(sql, [], |row| row.get(0))?;
        let free = disk.available_space() + reusable as u64;
        let refusal = || {
            let message = format!(
                "the store {:?} has {} KiB of room, and keeps {} KiB for recording how jobs end; \
                 free some disk space, or delete finished jobs with `millpond jobs delete`",
                self.path,
                free >> 10,
                reserve >> 10
            );
            Error::new(ErrorKind::DiskFull, message)
        };
        Ok((free < needed).then(refusal))
    }
}

/// Tells a file from another of the same name. Windows needs none, as it deletes no open database.
#[derive(Debug, PartialEq, Eq)]
struct Identity {
    #[cfg(unix)]
    device_and_inode: (u64, u64),
}

impl Identity {
    #[cfg(unix)]
    fn of(file: &Path) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;

        fs::metadata(file).map(|found| Self { device_and_inode: (found.dev(), found.ino()) })
    }

    #[cfg(not(unix))]
    fn of(file: &Path) -> io::Result<Self> {
        fs::metadata(file).map(|_| Self {})
    }
}
