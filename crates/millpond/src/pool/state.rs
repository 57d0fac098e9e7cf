//! A pool's state, the two locks that guard it, and when one of them is enough.
//!
//! | Who | Takes | While | Does |
//! |---|---|---|---|
//! | A submitter | `tail` | It has `Credit` | Appends to the inbox, and notifies a sleeper |
//! | A worker | `head` | The time is within `fast_starts` | Finishes its task and starts the next |
//! | That worker, when the queue runs dry or the inbox outranks it | `tail` too, for a moment | | Collects the inbox |
//! | Anyone else | `head`, then `tail`: a [`PoolGuard`] | | Collects the inbox, and sees the whole state |
//!
//! The holder of a `PoolGuard` changes only what it came to change, and hands the guard to
//! `release::unlock`. That restores every invariant, works out the credit and `fast_starts` afresh,
//! and then does what was put off. No user code may run under either lock: no task, hook, waker,
//! destructor or thread spawner.
//!
//! The lock order is the table of blocked joins, `head`, `tail`, and then the small locks of a
//! task, a signal or a clock.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, SystemTime};

use crossbeam_utils::CachePadded;

use super::admission::Load;
use super::alarms::Alarms;
use super::backend::{Backend, Body, ThreadFactory};
use super::credit::{Credit, Starts};
use super::effects::Effects;
use super::parking::{Sleepers, Wakeup};
use super::reserved::Reserved;
use super::runners::Run;
use super::settings::{Settings, Shape};
use super::threads::{Assignment, Threads, WorkerId};
use super::timed_sleepers::TimedSleepers;
use super::transition::Tasks;
use super::waiters::Waiters;
use super::watchers::Watchers;
use crate::context::Propagator;
use crate::error::ErrorKind;
use crate::metrics::Feeders;
use crate::metrics::{Stalls, State};
use crate::queue::Inbox;
use crate::sync::atomic::{AtomicI64, Ordering};
use crate::sync::{Guard, Lock};
use crate::task::{OwnerId, Reporter, RunnerId, Seq, TaskInfo, Unstarted};
use crate::time::timer::Lease;
use crate::time::{Clock, NEVER, Nanos};

/// The most tasks or waiters that are dealt with in one hold of the locks.
pub(super) const BATCH: usize = 256;

pub(super) type Overflow = Box<dyn Fn(Unstarted) -> Result<(), Unstarted> + Send + Sync>;

/// What is fixed when the pool is built.
pub(super) struct Config {
    pub(super) shape: Shape,
    pub(super) backend: Backend,
    pub(super) factory: ThreadFactory,
    pub(super) overflow: Option<Overflow>,
    pub(super) propagators: Vec<Propagator>,
    pub(super) exit_grace: Duration,
    /// The fields of the settings that the builder was given.
    pub(super) chosen: Vec<&'static str>,
    /// Makes the body of a new thread. Releasing the locks may start a thread, and a thread takes
    /// the locks, so it is passed in to keep those modules from depending on each other.
    pub(super) thread_body: fn(Arc<Shared>, WorkerId) -> Body,
}

pub(super) struct Shared {
    front: CachePadded<Front>,
    tail: CachePadded<Lock<Tail>>,
    pub(super) reporter: Arc<Reporter>,
    pub(super) config: Config,
    /// The last `Pool` was dropped.
    pub(super) disowned: AtomicBool,
    pub(super) warned_of_shared_thread: Once,
    /// Held from the first thread's start until the pool ends.
    pub(super) timer_lease: Lock<Option<Lease>>,
    /// When `reconfigure` last succeeded.
    pub(super) reconfigured_at: Lock<Option<SystemTime>>,
    me: Weak<Self>,
}

/// The workers' lock, beside the two words that workers use for every task and submitters rarely.
#[repr(C)]
struct Front {
    starts: Starts,
    /// No task in the inbox has a higher priority than this. It is never below 0, so tasks of the
    /// default priority do not write it. It is written under `tail`.
    inbox_priority: AtomicI64,
    head: Lock<Head>,
}

/// The workers' side.
#[repr(C)]
pub(super) struct Head {
    /// Within this time a worker may start a task without looking at anything but the queue.
    pub(super) fast_starts: Range<Nanos>,
    /// From this moment a worker must collect the inbox before it starts a task. It is `NEVER`
    /// until the pool has seen a tenant, whose turn may come before that of older tasks.
    pub(super) collect_from: Nanos,
    pub(super) tasks: Tasks,
    /// Threads that are telling observers and handles of outcomes. The pool is not idle until they finish.
    pub(super) delivering: usize,
    pub(super) settings: Settings,
    pub(super) state: State,
    pub(super) paused: bool,
    pub(super) threads: Threads,
    pub(super) reserved: Reserved,
    pub(super) waiters: Waiters,
    pub(super) alarms: Alarms,
    pub(super) timed_sleepers: TimedSleepers,
    pub(super) watchers: Watchers,
    pub(super) stalls: Stalls,
    pub(super) feeders: Feeders,
}

/// The submitters' side.
#[repr(C)]
pub(super) struct Tail {
    pub(super) credit: Credit,
    pub(super) sleepers: Sleepers,
    pub(super) inbox: Inbox,
    /// A copy of `Front::inbox_priority`, so that submitters need not read the workers' cache line.
    inbox_priority: i64,
}

impl Shared {
    pub(super) fn new(reporter: Reporter, config: Config, settings: Settings) -> Arc<Self> {
        let head = Head {
            fast_starts: 0..0,
            collect_from: NEVER,
            tasks: Tasks::new(&settings),
            delivering: 0,
            settings,
            state: State::Running,
            paused: false,
            threads: Threads::default(),
            reserved: Reserved::default(),
            waiters: Waiters::default(),
            alarms: Alarms::NONE,
            timed_sleepers: TimedSleepers::NONE,
            watchers: Watchers::default(),
            stalls: Stalls::default(),
            feeders: Feeders::default(),
        };
        let tail = Tail {
            credit: Credit::NONE,
            sleepers: Sleepers::default(),
            inbox: Inbox::default(),
            inbox_priority: 0,
        };
        let front = Front {
            starts: Starts::default(),
            inbox_priority: AtomicI64::new(0),
            head: Lock::new(head),
        };
        Arc::new_cyclic(|me| Self {
            front: CachePadded::new(front),
            tail: CachePadded::new(Lock::new(tail)),
            reporter: Arc::new(reporter),
            config,
            disowned: AtomicBool::new(false),
            warned_of_shared_thread: Once::new(),
            timer_lease: Lock::new(None),
            reconfigured_at: Lock::new(None),
            me: me.clone(),
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.reporter.pool
    }

    #[inline]
    pub(super) fn id(&self) -> OwnerId {
        OwnerId::of(self)
    }

    pub(super) fn arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("a `Shared` is only ever reached through its `Arc`")
    }

    #[inline]
    pub(super) fn clock(&self) -> &Clock {
        &self.reporter.time.clock
    }

    #[inline]
    pub(super) fn starts(&self) -> &Starts {
        &self.front.starts
    }

    pub(super) fn describe(&self, run: &Run, now: Nanos) -> TaskInfo {
        self.reporter.describe(&run.tag, run.terms(), Some(run.started), now)
    }

    #[inline]
    pub(super) fn lock_head(&self) -> Guard<'_, Head> {
        self.front.head.lock()
    }

    #[inline]
    pub(super) fn lock_tail(&self) -> Guard<'_, Tail> {
        self.tail.lock()
    }

    pub(super) fn lock_all(&self) -> PoolGuard<'_> {
        self.lock_rest(self.lock_head())
    }

    #[inline]
    pub(super) fn lock_rest<'a>(&'a self, head: Guard<'a, Head>) -> PoolGuard<'a> {
        PoolGuard::new(self, head, self.lock_tail())
    }

    /// Holds both locks for a look that leaves every invariant as it was.
    pub(super) fn inspect<R>(&self, look: impl FnOnce(&mut Head, &mut Tail) -> R) -> R {
        let mut pool = self.lock_all();
        let seen = look(&mut pool.head, &mut pool.tail);
        pool.into_effects();
        seen
    }

    /// Tells the workers that the inbox has a task of this priority.
    #[inline]
    pub(super) fn announce_priority(&self, tail: &mut Tail, priority: i64) {
        if priority > tail.inbox_priority {
            tail.inbox_priority = priority;
            self.front.inbox_priority.store(priority, Ordering::Relaxed);
        }
    }

    /// Whether the inbox may have a task that should start before one of `priority`.
    #[inline]
    pub(super) fn inbox_outranks(&self, priority: i32) -> bool {
        self.front.inbox_priority.load(Ordering::Relaxed) > i64::from(priority)
    }

    /// Empties the inbox. `Tasks::admit_collected` must follow, which does not need `tail`.
    #[inline]
    pub(super) fn collect(&self, head: &mut Head, tail: &mut Tail) {
        head.tasks.collect(&mut tail.inbox);
        if tail.inbox_priority > 0 {
            tail.inbox_priority = 0;
            self.front.inbox_priority.store(0, Ordering::Relaxed);
        }
    }

    /// No lock may be held.
    #[inline]
    pub(super) fn wake(&self, wakeup: Wakeup) {
        match wakeup {
            Wakeup::Unpark(thread) => thread.unpark(),
            Wakeup::Resume(worker) => self.config.backend.resume(worker),
        }
    }
}

impl Head {
    /// Whether any task may start now.
    #[inline]
    pub(super) fn may_start_tasks(&self) -> bool {
        !self.paused && matches!(self.state, State::Running | State::ShuttingDown)
    }

    /// Whether an adaptive pool has as many busy workers as its limit allows.
    #[inline]
    pub(super) fn is_gate_shut(&self) -> bool {
        self.tasks.runners().busy_workers() >= self.tasks.gate().limit()
    }

    /// Whether the pool has ever had a task with a tenant.
    #[inline]
    pub(super) fn uses_tenants(&self) -> bool {
        self.collect_from != NEVER
    }

    pub(super) fn is_idle(&self) -> bool {
        self.tasks.queue().len() + self.tasks.runners().active() + self.delivering == 0
    }
}

/// Both of a pool's locks at once: the whole state, holding still, with the inbox empty.
///
/// It must be given to `release::unlock`. Dropping it would lose its effects.
#[must_use]
pub(super) struct PoolGuard<'a> {
    pub(super) tail: Guard<'a, Tail>,
    pub(super) head: Guard<'a, Head>,
    pub(super) shared: &'a Shared,
    effects: Option<Box<Effects>>,
    must_unlock: MustUnlock,
}

/// Fails the tests if a `PoolGuard` is dropped.
struct MustUnlock;

impl Drop for MustUnlock {
    fn drop(&mut self) {
        debug_assert!(std::thread::panicking(), "a `PoolGuard` was dropped, not unlocked");
    }
}

impl<'a> PoolGuard<'a> {
    #[inline]
    pub(super) fn new(
        shared: &'a Shared,
        mut head: Guard<'a, Head>,
        mut tail: Guard<'a, Tail>,
    ) -> Self {
        if tail.inbox.len() > 0 {
            shared.collect(&mut head, &mut tail);
            head.tasks.admit_collected();
        }
        Self { tail, head, shared, effects: None, must_unlock: MustUnlock }
    }

    /// Releases the locks, and nothing more.
    #[inline]
    pub(super) fn into_effects(self) -> Option<Box<Effects>> {
        std::mem::forget(self.must_unlock);
        self.effects
    }

    pub(super) fn effects(&mut self) -> &mut Effects {
        self.effects.get_or_insert_default()
    }

    #[inline]
    pub(super) fn effects_so_far(&self) -> Option<&Effects> {
        self.effects.as_deref()
    }

    #[inline]
    pub(super) fn load(&self) -> Load {
        let (head, queue) = (&*self.head, self.head.tasks.queue());
        Load {
            threads: head.threads.workers(),
            limit: head.tasks.gate().limit(),
            busy_threads: head.tasks.runners().busy_workers(),
            runnable: queue.len() - queue.blocked(),
            blocked: queue.blocked(),
            reserved: head.reserved.slots(),
            bytes: queue
                .bytes()
                .saturating_add(head.reserved.bytes())
                .saturating_add(head.waiters.bytes()),
            undropped: self.shared.reporter.time.helpers.undropped(),
            paused: !head.may_start_tasks(),
            may_start_thread: head.threads.retry_at().is_none(),
        }
    }

    /// Counts a new thread, which is started once the locks are released.
    pub(super) fn add_thread(&mut self, assignment: Assignment) {
        let id = self.head.threads.add(assignment);
        self.effects().launches.push(id);
    }

    /// Notifies one sleeper, unless `wanted` workers are searching already.
    #[inline]
    pub(super) fn notify_one(&mut self, wanted: usize) {
        if let Some(wakeup) = self.tail.sleepers.notify_one(wanted) {
            self.effects().wakeups.push(wakeup);
        }
    }

    /// Has every idle worker look at the settings and the state again.
    pub(super) fn notify_all(&mut self) {
        self.head.reserved.note_workers_woken();
        self.effects.get_or_insert_default().wakeups.extend(self.tail.sleepers.notify_all());
    }

    pub(super) fn end_queued(&mut self, seq: Seq, why: ErrorKind) {
        let ending = self.head.tasks.end_queued(seq, why);
        self.effects().endings.extend(ending);
    }

    /// Settles and signals a running task. False if that has been done already.
    pub(super) fn end_running(&mut self, runner: RunnerId, why: ErrorKind) -> bool {
        let Some((ending, listeners)) = self.head.tasks.end_running(runner, why) else {
            return false;
        };
        self.effects().tell(listeners);
        self.effects().endings.push(ending);
        true
    }
}
