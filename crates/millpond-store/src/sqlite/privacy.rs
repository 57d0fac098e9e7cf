//! Keeps a store's files from other users, since payloads may hold anything. SQLite gives its log
//! the permissions of the database.

use std::fs::File;
use std::path::Path;

/// A failure is left for SQLite to meet and explain.
pub(super) fn create_if_missing(path: &Path) {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    if !path.exists() {
        let _ = options.append(true).create(true).open(path);
    }
}

/// Makes the files private if they have the permissions that SQLite gives by default. Any others were
/// chosen by somebody. It goes by their paths, and so opens none.
#[cfg(unix)]
pub(super) fn tighten(path: &Path) {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    let Ok(path) = fs::canonicalize(path) else { return };
    for ending in ["", "-wal", "-shm"] {
        let mut file = path.clone().into_os_string();
        file.push(ending);
        if fs::metadata(&file).is_ok_and(|found| found.permissions().mode() & 0o777 == 0o644) {
            let _ = fs::set_permissions(&file, Permissions::from_mode(0o600));
        }
    }
}

#[cfg(not(unix))]
pub(super) fn tighten(_: &Path) {}
