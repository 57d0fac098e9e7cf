//! How large a document may be. `docs/config.md` lists the limits.

/// Bytes in a document, and bytes that YAML aliases may add to it.
pub(super) const BYTES: usize = 1 << 20;
/// Tables and lists inside one another.
pub(super) const DEPTH: usize = 16;
/// Pools and limiters together.
pub(super) const SECTIONS: usize = 1000;
/// Uses of YAML aliases.
pub(super) const ALIASES: usize = 2000;
/// Characters in the name of a pool or limiter.
pub(super) const NAME: usize = 128;
/// `[[notify]]` entries, each of which has a thread.
pub(super) const NOTIFIERS: usize = 32;
/// Labels in one table of a notifier.
pub(super) const LABELS: usize = 16;
/// Problems listed in one error.
pub(super) const PROBLEMS: usize = 20;

pub(super) fn too_large() -> String {
    format!("the document is larger than the limit of {} MiB", BYTES >> 20)
}

pub(super) fn too_deep() -> String {
    format!("tables and lists are nested deeper than the limit of {DEPTH}")
}
