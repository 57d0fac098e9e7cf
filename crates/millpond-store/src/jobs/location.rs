//! Tells what sort of store a user has named. No error repeats the text, which may hold a password.

use std::ffi::OsStr;
use std::path::{Component, Path};

use crate::{Error, ErrorKind};

/// Connection strings have these, and so do variables that were never expanded.
const NOT_IN_NEW_NAMES: &[char] = &['=', ';', ':', '@', '?', '$', '{', '"', '\''];

pub(super) enum Location<'a> {
    Postgres(&'a str),
    File(&'a Path),
}

impl<'a> Location<'a> {
    pub(super) fn of(given: &'a OsStr) -> Result<Self, Error> {
        let text = given.to_str().unwrap_or_default().trim();
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text)),
            None if is_plainly_a_path(Path::new(given)) => Ok(Self::File(Path::new(given))),
            _ => {
                let signs = String::from_iter(NOT_IN_NEW_NAMES);
                let message = format!(
                    "a job store is the path of a file on a local disk, or a postgres:// URL, and \
                     this is neither; a new file's name has no control character and none of {signs}"
                );
                Err(Error::new(ErrorKind::Invalid, message))
            }
        }
    }
}

/// The part that exists is a path, whatever it looks like. The rest must look like one.
fn is_plainly_a_path(path: &Path) -> bool {
    let existing = path.ancestors().find(|ancestor| ancestor.exists());
    let mut new_parts = path.components().skip(existing.map_or(0, |it| it.components().count()));
    new_parts.all(|part| match part {
        Component::Normal(name) => {
            let is_odd = |sign: char| sign.is_control() || NOT_IN_NEW_NAMES.contains(&sign);
            !name.to_string_lossy().contains(is_odd)
        }
        _ => true,
    })
}
