//! The limits on what is stored. The SQL entry points of both stores repeat the first four.

use std::time::Duration;

use crate::{Error, ErrorKind};

/// Bytes of JSON in a payload, and in a result.
pub(super) const JSON: usize = 1 << 20;
pub(super) const KIND: usize = 128;
pub(super) const UNIQUE_KEY: usize = 512;
pub(super) const TRACE: usize = 1024;
/// Bytes of an error's message; the rest is cut.
const MESSAGE: usize = 4096;
/// Jobs in one `enqueue_all`.
pub(super) const BATCH: usize = 10_000;
/// Their bytes.
pub(super) const BATCH_BYTES: usize = 64 << 20;
/// Bytes of payloads or results that travel together, unless one caller's batch has more.
pub(super) const TRANSFER_BYTES: usize = 2 << 20;
/// Bytes of jobs on their way to the database, over all callers.
pub(super) const UNWRITTEN: usize = 256 << 20;
/// Longer delays, leases and retentions are cut to this, which both databases can add to a time.
pub(super) const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(super) fn check(what: &str, text: &str, limit: usize) -> Result<(), Error> {
    let problem = if text.is_empty() {
        "is empty".to_owned()
    } else if text.len() > limit {
        format!("has {} bytes, and the limit is {limit}", text.len())
    } else if text.contains('\0') {
        "holds a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Invalid, format!("a job's {what} {problem}")))
}

/// An error's message as both databases can keep it.
pub(super) fn storable(message: &str) -> String {
    message[..message.floor_char_boundary(MESSAGE)].replace('\0', "\u{fffd}")
}
