//! The error that is not retried.

use std::error::Error;
use std::{fmt, iter};

use millpond::BoxError;

/// A handler's error that no retry can mend: the job is dead at once. It counts anywhere in a chain
/// of sources.
///
/// ```
/// # use millpond_store::Permanent;
/// # fn send(address: &str) -> Result<(), millpond::BoxError> {
/// if !address.contains('@') {
///     return Err(Permanent::new(format!("{address:?} is no address")).into());
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Permanent(Cause);

/// The mark is on the source, since wrappers such as `anyhow`'s hide the type of what they hold.
#[derive(Debug)]
struct Cause(BoxError);

impl Permanent {
    /// Marks `error` as one that is not to be retried.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(Cause(error.into()))
    }

    /// Whether `error` or one of its sources is one.
    pub(super) fn is_in(error: &(dyn Error + 'static)) -> bool {
        chain(error).any(|error| error.is::<Cause>())
    }
}

/// An error and its sources. The bound is for a chain that loops.
pub(super) fn chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source()).take(32)
}

impl fmt::Display for Permanent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "failed for good: {}", self.0)
    }
}

impl Error for Permanent {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for Cause {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
