//! Why a pool does not take a task, and the error that says so.

use std::io;
use std::sync::atomic::Ordering;

use super::state::{Head, PoolGuard, Shared};
use crate::error::{Error, ErrorKind};
use crate::metrics::State;
use crate::task::Name;

pub(super) enum Refusal {
    ShutDown,
    NoRoom(Crowding),
    /// The task is larger than `queue_bytes`.
    TooLarge {
        bytes: usize,
        limit: usize,
    },
    /// This many timers and steps fill `scheduled_capacity`.
    NoTimer(usize),
    NoThread(io::Error),
}

/// What a full pool held. It is read under the locks, and put into words after them.
pub(super) struct Crowding {
    busy: usize,
    queued: usize,
    bytes: usize,
    paused: bool,
    is_adaptive: bool,
    /// Set if these are why there is no room.
    undropped: Option<usize>,
    /// Set if there is room, but not for this tenant, which holds this many places.
    over_share: Option<Box<(Name, usize)>>,
}

impl Crowding {
    fn of(pool: &PoolGuard<'_>) -> Self {
        let load = pool.load();
        Self {
            busy: load.busy_threads,
            queued: load.runnable + load.blocked,
            bytes: load.bytes,
            paused: load.paused,
            is_adaptive: pool.head.is_gate_shut(),
            undropped: load.is_clogged(&pool.head.settings).then_some(load.undropped),
            over_share: None,
        }
    }
}

impl Refusal {
    /// Fails if no amount of waiting would get a task of `bytes` in.
    #[inline]
    pub(super) fn check_open(head: &Head, bytes: usize) -> Result<(), Self> {
        if head.state != State::Running {
            Err(Self::ShutDown)
        } else if bytes > head.settings.queue_bytes {
            Err(Self::TooLarge { bytes, limit: head.settings.queue_bytes })
        } else {
            Ok(())
        }
    }

    pub(super) fn no_room(pool: &PoolGuard<'_>) -> Self {
        Self::NoRoom(Crowding::of(pool))
    }

    pub(super) fn over_share(pool: &PoolGuard<'_>, tenant: &Name, places: usize) -> Self {
        let over_share = Some(Box::new((tenant.clone(), places)));
        Self::NoRoom(Crowding { over_share, ..Crowding::of(pool) })
    }

    pub(super) fn kind(&self) -> ErrorKind {
        match self {
            Self::ShutDown => ErrorKind::ShutDown,
            Self::NoThread(_) => ErrorKind::NoThread,
            Self::NoRoom(_) | Self::TooLarge { .. } | Self::NoTimer(_) => ErrorKind::Full,
        }
    }

    pub(super) fn into_error(self, shared: &Shared) -> Error {
        let (name, kind) = (shared.name(), self.kind());
        let message = match self {
            Self::ShutDown => {
                let disowned = shared.disowned.load(Ordering::Relaxed);
                let why = if disowned { ": its last `Pool` was dropped" } else { "" };
                format!("pool {name:?} is shut down and takes no new tasks{why}")
            }
            Self::NoThread(cause) => {
                let message = format!("pool {name:?} has no thread and could not start one");
                return Error::new(kind, message).caused_by(cause.into());
            }
            Self::TooLarge { bytes, limit } => format!(
                "pool {name:?} can never hold a task of {bytes} bytes, because queue_bytes is {limit}"
            ),
            Self::NoTimer(booked) => format!(
                "pool {name:?} is full ({booked} timers and steps pending, its scheduled_capacity)"
            ),
            Self::NoRoom(Crowding { undropped: Some(closures), .. }) => format!(
                "pool {name:?} is full ({closures} closures of ended tasks wait for slow destructors)"
            ),
            Self::NoRoom(Crowding { over_share: Some(share), queued, .. }) => format!(
                "pool {name:?} is full for tenant {:?} ({} of the {queued} queued are its own, and \
                 the rest of the queue is kept for others)",
                share.0.text.as_str(),
                share.1
            ),
            Self::NoRoom(Crowding { busy, queued, bytes, paused, is_adaptive, .. }) => {
                let s = if busy == 1 { "" } else { "s" };
                let bytes =
                    if bytes > 0 { format!(" holding {bytes} bytes") } else { String::new() };
                let paused = if paused { ", paused" } else { "" };
                let why = if is_adaptive { " at its adaptive limit" } else { "" };
                format!(
                    "pool {name:?} is full ({busy} thread{s} busy{why}, {queued} queued{bytes}{paused})"
                )
            }
        };
        Error::new(kind, message)
    }
}
