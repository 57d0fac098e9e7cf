//! An error tells its whole story once, alone or in a chain.

use std::error::Error as StdError;
use std::panic::catch_unwind;
use std::{fmt, io, iter};

use millpond::{BoxError, Error, Limiter};

use crate::support::*;

/// A task's own error, with a source of its own.
#[derive(Debug)]
struct Export(io::Error);

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the export broke")
    }
}

impl StdError for Export {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.0)
    }
}

fn export() -> Export {
    Export(io::Error::other("the disk is full"))
}

fn failed_with(own: impl Into<BoxError> + Send + 'static) -> Error {
    outcome(sized(1, 1, 1).build().unwrap().run_fallible(|| Err::<(), _>(own))).unwrap_err()
}

/// The messages of `error` and its sources, as a reporter such as `anyhow` prints them.
fn chain(error: &Error) -> Vec<String> {
    let first: &dyn StdError = error;
    iter::successors(Some(first), |&error| error.source()).map(ToString::to_string).collect()
}

#[track_caller]
fn assert_tells_of_the_export_once(error: &Error) {
    let chain = chain(error);
    assert!(chain[0].ends_with(": the export broke"), "{chain:?}");
    assert_eq!(chain[1..], ["the disk is full"]);
}

#[test]
fn the_message_ends_with_the_tasks_error_and_the_chain_goes_on_from_there() {
    assert_tells_of_the_export_once(&failed_with(export()));
}

#[test]
fn the_error_of_a_nested_task_is_told_once() {
    assert_tells_of_the_export_once(&failed_with(failed_with(export())));
}

#[test]
fn the_error_of_a_scope_is_told_once() {
    let pool = sized(1, 1, 1).build().unwrap();
    let scoped = pool.task("t").scope(|_| Err::<(), _>(export().into()));
    assert_tells_of_the_export_once(&scoped.unwrap_err());
}

#[test]
fn the_cause_of_a_failed_thread_start_is_told_once() {
    let spawner = Spawner::default();
    spawner.fail();
    let error = spawner.build(sized(1, 1, 1)).execute(|| ()).unwrap_err();
    assert!(matches!(&chain(&error)[..], [only] if only.ends_with(": out of threads")));
}

#[test]
fn the_tasks_error_can_be_borrowed_by_its_type() {
    let error = failed_with(export());
    assert_eq!(error.downcast_ref::<Export>().unwrap().0.to_string(), "the disk is full");
    assert!(error.downcast_ref::<io::Error>().is_none());
    assert!(error.downcast::<Export>().is_ok());

    let panicked = outcome(sized(1, 1, 1).build().unwrap().run(boom::<()>)).unwrap_err();
    assert!(panicked.downcast_ref::<Export>().is_none() && panicked.source().is_none());
}

#[test]
fn a_limiter_with_a_bad_name_panics_with_the_builders_message() {
    for name in ["", "two\nlines"] {
        let refusal = Limiter::builder(name).build().unwrap_err().to_string();
        let panic = catch_unwind(|| drop(Limiter::new(name, 1))).unwrap_err();
        assert_mentions(panic.downcast_ref::<String>().unwrap(), &[&refusal]);
    }
}
