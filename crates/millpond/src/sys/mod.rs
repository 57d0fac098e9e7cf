//! What only the operating system can do. Linux has all of it. Elsewhere CPU time and threads'
//! ids are unknown, sleeps keep their default precision, and threads keep the scheduling that they
//! inherit.

#[cfg(not(any(loom, miri)))]
mod exit;
#[cfg(all(target_os = "linux", not(any(loom, miri, millpond_portable))))]
mod linux;
#[cfg(not(all(target_os = "linux", not(any(loom, miri, millpond_portable)))))]
mod portable;

#[cfg(not(any(loom, miri)))]
pub(crate) use exit::at_exit;
#[cfg(all(target_os = "linux", not(any(loom, miri, millpond_portable))))]
pub(crate) use linux::*;
#[cfg(not(all(target_os = "linux", not(any(loom, miri, millpond_portable)))))]
pub(crate) use portable::*;

/// A model has no process to exit.
#[cfg(any(loom, miri))]
pub(crate) fn at_exit(_handler: extern "C" fn()) {}
