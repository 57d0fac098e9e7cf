//! The files of an open database: whether they are still there, and how much room they have.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use rusqlite::Connection;

use super::errors::explain;
use crate::lock::Lock;
use crate::{Error, ErrorKind};

/// The most space that is kept free for finishing the jobs that are stored.
const RESERVE: u64 = 64 << 20;
/// How long a disk is believed when it says that it has plenty of room.
const FRESH: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Files {
    /// As the user gave it, for messages.
    path: PathBuf,
    /// The database, its log and the log's index, as they were found when it was opened.
    opened: Vec<(PathBuf, Identity)>,
    /// What the disk last said. Asking costs as much as storing a small job.
    space: Lock<Option<Space>>,
}

#[derive(Debug)]
struct Space {
    total: u64,
    /// Less what has been written since.
    available: u64,
    asked: Instant,
}

impl Space {
    /// `None` if the file system does not say.
    fn of(file: &Path) -> Option<Self> {
        let disk = fs4::statvfs(file).ok().filter(|disk| disk.total_space() > 0)?;
        let total = disk.total_space();
        let available = disk.available_space();
        Some(Self { total, available, asked: Instant::now() })
    }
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
        Ok(Self { path: path.to_owned(), opened, space: Lock::default() })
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
        let mut space = self.space.lock();
        let is_plenty = |space: &Space| space.available > 2 * (RESERVE + bytes as u64);
        if !space.as_ref().is_some_and(|space| is_plenty(space) && space.asked.elapsed() < FRESH) {
            *space = Space::of(&self.opened[0].0);
        }
        let Some(space) = &mut *space else { return Ok(None) };
        let reserve = match leaving {
            Leaving::All => RESERVE.min(space.total / 4),
            Leaving::AQuarter => RESERVE.min(space.total / 4) / 4,
        };
        // What is written goes first to the log, and then to the database.
        let needed = reserve + 2 * bytes as u64;
        if space.available >= needed {
            space.available -= 2 * bytes as u64;
            return Ok(None);
        }
        let sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
        let reusable: i64 = db.query_row(sql, [], |row| row.get(0))?;
        let free = space.available + reusable as u64;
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

/// Tells a file from another of the same name.
#[derive(Debug, PartialEq, Eq)]
struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    /// Asking for a file's times as well would make Linux update them at the next write, and the next
    /// `fsync` take half as long again.
    #[cfg(target_os = "linux")]
    fn of(file: &Path) -> io::Result<Self> {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};

        let found = statx(CWD, file, AtFlags::empty(), StatxFlags::INO)?;
        Ok(Self { device: makedev(found.stx_dev_major, found.stx_dev_minor), inode: found.stx_ino })
    }

    #[cfg(all(unix, not(target_os = "linux")))]
    fn of(file: &Path) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;

        fs::metadata(file).map(|found| Self { device: found.dev(), inode: found.ino() })
    }

    /// Windows deletes no database that is open.
    #[cfg(not(unix))]
    fn of(_: &Path) -> io::Result<Self> {
        Ok(Self { device: 0, inode: 0 })
    }
}
