//! A pool's state, under two locks.
//!
//! A submitter of a plain task takes only `tail`, and a worker that finds a plain task only `head`.
//! Everything else takes both, `head` first, as a [`PoolGuard`](super::reconcile::PoolGuard). Releasing that
//! decides how far the two fast paths may go on their own: `Tail::credit` and `Head::fast_until`.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::Settings;
use super::deadlines::Limits;
use super::minders::TimedSleepers;
use super::runs::Runs;
use super::settings::Shape;
use super::shutdown::Watchers;
use super::threads::{Sleepers, Threads};
use super::waiters::Waiter;
use crate::Unstarted;
use crate::context::Propagator;
use crate::metrics::{CpuMeter, Kind, Ledger, MAX_KINDS, Stalls, State};
use crate::queue::{Inbox, Queue};
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Guard, Lock};
use crate::task::{Entry, Job, OwnerId, Reporter, Seq, Tag};
use crate::time::Nanos;
use crate::timer::Timetable;

pub(super) type Body = Box<dyn FnOnce() + Send>;
type Spawner = Box<dyn Fn(thread::Builder, Body) -> io::Result<JoinHandle<()>> + Send + Sync>;
type Overflow = Box<dyn Fn(Unstarted) -> Result<(), Unstarted> + Send + Sync>;

/// What is fixed at build time.
#[derive(Default)]
pub(super) struct Config {
    pub(super) shape: Shape,
    pub(super) overflow: Option<Overflow>,
    pub(super) spawner: Option<Spawner>,
    pub(super) stack_size: Option<usize>,
    pub(super) propagators: Vec<Propagator>,
}

pub(super) struct Shared {
    pub(super) head: CachePadded<Lock<Head>>,
    pub(super) tail: CachePadded<Lock<Tail>>,
    pub(super) reporter: Arc<Reporter>,
    pub(super) config: Config,
    pub(super) cpu: CpuMeter,
    /// The last `Pool` was dropped.
    pub(super) disowned: AtomicBool,
    #[cfg(feature = "rayon")]
    pub(super) scheduler: super::backend::stealing::Scheduler,
    me: Weak<Self>,
}

/// The workers' side.
pub(super) struct Head {
    /// Before this moment a worker may take a plain task without looking at anything else.
    pub(super) fast_until: Nanos,
    pub(super) queue: Queue,
    pub(super) runs: Runs,
    /// Of `submitted` it has only the timers; the rest are in `Tail`.
    pub(super) ledger: Ledger,
    /// Threads that are telling observers and handles about a task they ran.
    pub(super) delivering: usize,
    pub(super) settings: Settings,
    pub(super) state: State,
    pub(super) paused: bool,
    pub(super) crew: Threads,
    /// Slots not yet used, and the bytes that they hold.
    pub(super) reserved: usize,
    pub(super) reserved_bytes: usize,
    /// Tasks whose thread did not start, and that have no other place yet. They show as queued.
    pub(super) recalled: usize,
    pub(super) waiters: BTreeMap<Seq, Waiter>,
    pub(super) timetable: Timetable,
    pub(super) limits: Limits,
    pub(super) minders: TimedSleepers,
    pub(super) watchers: Watchers,
    pub(super) stalls: Stalls,
}

/// The submitters' side.
#[repr(C)]
pub(super) struct Tail {
    /// How many plain tasks are sure of room and need no new thread or alarm.
    pub(super) credit: usize,
    next_seq: Seq,
    pub(super) sleepers: Sleepers,
    pub(super) inbox: Inbox,
    pub(super) submitted: [u64; MAX_KINDS],
}

impl Tail {
    #[inline]
    pub(super) fn next_seq(&mut self) -> Seq {
        self.next_seq += 1;
        self.next_seq
    }

    #[inline]
    pub(super) fn count_submission(&mut self, kind: Kind) {
        self.submitted[kind.index()] += 1;
    }
}

impl Shared {
    pub(super) fn new(reporter: Arc<Reporter>, config: Config, settings: Settings) -> Arc<Self> {
        let head = Head {
            fast_until: 0,
            queue: Queue::default(),
            runs: Runs::default(),
            ledger: Ledger::default(),
            delivering: 0,
            settings,
            state: State::Running,
            paused: false,
            crew: Threads::default(),
            reserved: 0,
            reserved_bytes: 0,
            recalled: 0,
            waiters: BTreeMap::new(),
            timetable: Timetable::default(),
            limits: Limits::NONE,
            minders: TimedSleepers::NONE,
            watchers: Watchers::default(),
            stalls: Stalls::default(),
        };
        let tail = Tail {
            credit: 0,
            next_seq: 0,
            sleepers: Sleepers::default(),
            inbox: Inbox::default(),
            submitted: [0; MAX_KINDS],
        };
        Arc::new_cyclic(|me| Self {
            head: CachePadded::new(Lock::new(head)),
            tail: CachePadded::new(Lock::new(tail)),
            reporter,
            config,
            cpu: CpuMeter::default(),
            disowned: AtomicBool::new(false),
            #[cfg(feature = "rayon")]
            scheduler: super::backend::stealing::Scheduler::default(),
            me: me.clone(),
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.reporter.pool
    }

    pub(super) fn id(&self) -> OwnerId {
        OwnerId::of(self)
    }

    pub(super) fn arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("a `Shared` is only ever reached through its `Arc`")
    }

    #[inline]
    pub(super) fn stamp(&self) -> Nanos {
        self.reporter.clock.stamp()
    }

    /// `None` if a plain task needs the full admission.
    #[inline]
    pub(super) fn tail_with_credit(&self) -> Option<Guard<'_, Tail>> {
        Some(self.tail.lock()).filter(|tail| tail.credit > 0)
    }

    /// The submitter's fast path.
    #[inline(always)]
    pub(super) fn push_plain(
        &self,
        mut tail: Guard<'_, Tail>,
        tag: Tag,
        job: impl FnOnce(Seq) -> Job,
    ) {
        tail.credit -= 1;
        tail.count_submission(tag.kind());
        let seq = tail.next_seq();
        tail.inbox.push(|| Entry { job: job(seq), tag: tag.numbered(seq) });
        let wakeup = tail.sleepers.ensure_searcher();
        drop(tail);
        if let Some(wakeup) = wakeup {
            self.wake(wakeup);
        }
    }
}
