//! Why a task has no value.

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};
use std::{fmt, mem};

use crate::sync::{contain, dispose};

/// What a task's error becomes. Std errors, `anyhow::Error` and strings all convert.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why there is no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Refused: no room.
    #[doc(alias = "RejectedExecutionException")]
    Full,
    /// Refused: shut down.
    ShutDown,
    /// Refused: no thread could start.
    NoThread,
    /// Never ran: dropped by `when_full`.
    Discarded,
    /// Never ran: out of time in the queue.
    Expired,
    /// Never ran: dropped by `shutdown_now` or as an [`Unstarted`](crate::Unstarted).
    Abandoned,
    /// Out of time; it may still take effect.
    #[doc(alias = "TimeoutException")]
    TimedOut,
    /// Cancelled; it may still take effect.
    #[doc(alias = "CancellationException")]
    Cancelled,
    /// It returned `Err`.
    #[doc(alias = "ExecutionException")]
    Failed,
    /// It panicked.
    Panicked,
    /// The wait could never end.
    Deadlock,
    /// A bad setting or argument.
    Invalid,
}

impl ErrorKind {
    fn text(self) -> &'static str {
        match self {
            Self::Full => "there is no room",
            Self::ShutDown => "the pool is shut down",
            Self::NoThread => "no thread could start",
            Self::Discarded => "the task was discarded",
            Self::Expired => "the task ran out of time in the queue",
            Self::Abandoned => "the task was abandoned",
            Self::TimedOut => "the task timed out",
            Self::Cancelled => "the task was cancelled",
            Self::Failed => "the task failed",
            Self::Panicked => "the task panicked",
            Self::Deadlock => "the wait could never end",
            Self::Invalid => "a setting or argument is invalid",
        }
    }
}

/// Any failure: a refusal, a task's own error or panic, a timeout, a bad setting.
///
/// Match on [`kind`](Self::kind). The message is for people, and its wording may change. It ends with
/// the task's own error, so that `{error}` alone tells the whole story. As with `std::io::Error`,
/// [`source`](std::error::Error::source) goes on from there, so a printed chain says nothing twice.
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    message: Cow<'static, str>,
    cause: Cause,
    /// Called if the error is dropped before any user has seen it.
    if_unread: Option<Report>,
    /// `if_unread` is not called unless the error has also been through `mark_detached`.
    only_if_detached: bool,
}

type Report = Box<dyn FnOnce(&Error) + Send + Sync>;

#[derive(Default)]
enum Cause {
    #[default]
    None,
    Error(BoxError),
    /// The mutex only makes the payload `Sync`.
    Panic(Mutex<Box<dyn Any + Send>>),
}

impl Error {
    /// What happened to this task. A nested `Error` that it returned is still `Failed`.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether there was no room or no time for the work, so that a service should answer 503.
    ///
    /// That is `Full`, `Discarded`, `Expired` or `TimedOut`. It is also a task that failed by passing
    /// on such an error, as from a [`Limiter`](crate::Limiter) or another pool, or one of its own
    /// with that as a [`source`](std::error::Error::source).
    ///
    /// ```
    /// let database = millpond::Limiter::builder("db").concurrency(0).build()?;
    /// let pool = millpond::Pool::builder("orders").build()?;
    /// let error = pool.run_fallible(move || database.try_acquire().map(drop)).join().unwrap_err();
    /// assert_eq!(error.kind(), millpond::ErrorKind::Failed);
    /// assert!(error.is_overload());
    ///
    /// assert!(!pool.run_fallible(|| "x".parse::<u8>()).join().unwrap_err().is_overload());
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn is_overload(&self) -> bool {
        use ErrorKind::{Discarded, Expired, Failed, Full, TimedOut};
        match (self.0.kind, &self.0.cause) {
            (Full | Discarded | Expired | TimedOut, _) => true,
            (Failed, Cause::Error(own)) => {
                let own: &(dyn std::error::Error + 'static) = &**own;
                let mut chain = std::iter::successors(Some(own), |error| error.source());
                chain.find_map(|error| error.downcast_ref::<Self>()).is_some_and(Self::is_overload)
            }
            _ => false,
        }
    }

    /// The task's own error, if it is an `E`.
    ///
    /// ```
    /// # use std::num::ParseIntError;
    /// let pool = millpond::Pool::builder("parse").build()?;
    /// let error = pool.submit_fallible(|| "x".parse::<u8>())?.join().unwrap_err();
    /// assert!(error.downcast::<ParseIntError>().is_ok());
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn downcast<E: std::error::Error + 'static>(mut self) -> Result<E, Self> {
        self.0.cause = match mem::take(&mut self.0.cause) {
            Cause::Error(error) => match error.downcast() {
                Ok(error) => return Ok(*error),
                Err(error) => Cause::Error(error),
            },
            other => other,
        };
        Err(self)
    }

    /// As [`downcast`](Self::downcast), by reference: for an [`Observer`](crate::Observer).
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        match &self.0.cause {
            Cause::Error(error) => error.downcast_ref(),
            _ => None,
        }
    }

    /// The panic payload, if the task panicked, ready for [`std::panic::resume_unwind`].
    pub fn into_panic(mut self) -> Result<Box<dyn Any + Send>, Self> {
        self.0.cause = match mem::take(&mut self.0.cause) {
            Cause::Panic(payload) => {
                return Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner));
            }
            other => other,
        };
        Err(self)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            cause: Cause::None,
            if_unread: None,
            only_if_detached: false,
        }))
    }

    pub(crate) fn caused_by(mut self, source: BoxError) -> Self {
        self.0.cause = Cause::Error(source);
        self
    }

    pub(crate) fn panicked(who: impl fmt::Display, payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let message = match text.or_else(|| payload.downcast_ref::<String>().map(String::as_str)) {
            Some(text) => format!("{who} panicked: {text}"),
            None => format!("{who} panicked"),
        };
        let mut error = Self::new(ErrorKind::Panicked, message);
        error.0.cause = Cause::Panic(Mutex::new(payload));
        error
    }

    /// The kind and the words, for a second reader.
    pub(crate) fn echo(&self) -> Self {
        Self::new(self.0.kind, self.to_string())
    }

    /// Has `report` called if this error is dropped before [`mark_read`](Self::mark_read).
    pub(crate) fn if_unread(mut self, report: impl FnOnce(&Self) + Send + Sync + 'static) -> Self {
        self.0.if_unread = Some(Box::new(report));
        self
    }

    /// As [`if_unread`](Self::if_unread), but only after [`mark_detached`](Self::mark_detached).
    pub(crate) fn if_detached(self, report: impl FnOnce(&Self) + Send + Sync + 'static) -> Self {
        let mut error = self.if_unread(report);
        error.0.only_if_detached = true;
        error
    }

    /// Notes that the error's handle was let go with the work still wanted.
    pub(crate) fn mark_detached(mut self) -> Self {
        self.0.only_if_detached = false;
        self
    }

    pub(crate) fn mark_read(mut self) -> Self {
        self.0.if_unread = None;
        self
    }
}

impl Drop for Error {
    fn drop(&mut self) {
        if let Some(report) = self.0.if_unread.take().filter(|_| !self.0.only_if_detached) {
            contain(|| report(self));
        }
        dispose(mem::take(&mut self.0.cause));
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind, kind.text())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        match &self.0.cause {
            Cause::Error(source) => write!(f, ": {source}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Error");
        fields.field("kind", &self.0.kind).field("message", &self.0.message);
        if let Cause::Error(source) = &self.0.cause {
            fields.field("source", source);
        }
        fields.finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0.cause {
            Cause::Error(own) => own.source(),
            _ => None,
        }
    }
}
