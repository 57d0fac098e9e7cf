//! Short-lived threads for user code that has no other thread to run on.
//!
//! A timeout must act while every worker is stuck, and the timer thread, which all pools share,
//! must never wait for a destructor, a hook or an observer. Such code runs here. Each pool and each
//! limiter has helpers of its own, so that none can delay another, and each [`Duty`] has its own
//! threads, so that a slow destructor cannot delay a handle either. Threads start on demand, one
//! for each job that finds the others busy, and leave after a short rest.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sync::{contain, dispose, per_thread, thread};
use crate::sys::Scheduling;

/// This many jobs of one duty must block at once before another has to wait.
const THREADS_PER_DUTY: usize = 4;
const REST: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    /// Starting and joining a pool's threads.
    Threads,
    /// Telling observers and waking whoever waits on a handle.
    Settle,
    /// The hooks of `current::on_cancel`.
    Hooks,
    /// Dropping closures and values.
    Drops,
}

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Helpers {
    scheduling: Scheduling,
    /// One for each `Duty`.
    teams: [Team; 4],
    /// Closures and values that these threads have been given and have not yet dropped.
    undropped: AtomicUsize,
}

/// A part of the count of undropped closures. It travels with them, so that none counts twice as it
/// passes from one helper to another.
pub(crate) struct Undropped {
    helpers: Arc<Helpers>,
    closures: usize,
}

impl Undropped {
    /// Has a helper thread call `drop_it`, which drops one of these closures.
    pub(crate) fn drop_later(&mut self, drop_it: impl FnOnce() + Send + 'static) {
        self.closures -= 1;
        let one = Self { helpers: Arc::clone(&self.helpers), closures: 1 };
        self.helpers.run(Duty::Drops, move || {
            contain(drop_it);
            drop(one);
        });
    }
}

impl Drop for Undropped {
    fn drop(&mut self) {
        self.helpers.undropped.fetch_sub(self.closures, Ordering::Relaxed);
    }
}

#[derive(Default)]
struct Team {
    state: Mutex<TeamState>,
    job_arrived: Condvar,
}

#[derive(Default)]
struct TeamState {
    jobs: VecDeque<Job>,
    threads: usize,
    busy: usize,
}

per_thread! {
    static RINGS_ALARMS: Cell<bool> = Cell::new(false);
}
per_thread! {
    /// Set while this thread does a job of `Duty::Settle`.
    static SETTLES_FOR: RefCell<Option<Arc<Helpers>>> = RefCell::new(None);
}

impl Team {
    fn lock(&self) -> MutexGuard<'_, TeamState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Helpers {
    /// Their threads get the scheduling of the thread that calls this.
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            scheduling: Scheduling::of_this_thread(),
            teams: Default::default(),
            undropped: AtomicUsize::new(0),
        })
    }

    /// Runs `job` on a helper thread, or here if the system will not start one.
    pub(crate) fn run(self: &Arc<Self>, duty: Duty, job: impl FnOnce() + Send + 'static) {
        if cfg!(loom) {
            // Loom's default stack is too small for an unoptimised build.
            drop(thread::Builder::new().stack_size(1 << 15).spawn(job));
        } else {
            self.queue(duty, Box::new(job));
        }
    }

    /// Runs `job` here, unless this thread is ringing the real clock's alarms.
    pub(crate) fn run_off_timer(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        if is_ringing_alarms() { self.run(Duty::Settle, job) } else { job() }
    }

    /// Has a helper thread call `drop_it`, which drops one closure or value.
    pub(crate) fn drop_later(self: &Arc<Self>, drop_it: impl FnOnce() + Send + 'static) {
        self.count_undropped(1).drop_later(drop_it);
    }

    /// Counts `closures` that are on their way to these threads.
    pub(crate) fn count_undropped(self: &Arc<Self>, closures: usize) -> Undropped {
        self.undropped.fetch_add(closures, Ordering::Relaxed);
        Undropped { helpers: Arc::clone(self), closures }
    }

    #[inline]
    pub(crate) fn undropped(&self) -> usize {
        self.undropped.load(Ordering::Relaxed)
    }

    fn queue(self: &Arc<Self>, duty: Duty, job: Job) {
        let team = &self.teams[duty as usize];
        let mut state = team.lock();
        state.jobs.push_back(job);
        if state.jobs.len() + state.busy <= state.threads || state.threads >= THREADS_PER_DUTY {
            let has_idle_thread = state.busy < state.threads;
            drop(state);
            if has_idle_thread {
                team.job_arrived.notify_one();
            }
            return;
        }
        state.threads += 1;
        drop(state);

        let helpers = Arc::clone(self);
        let started = std::thread::Builder::new().name("millpond-helper".into()).spawn(move || {
            helpers.scheduling.adopt();
            helpers.serve(duty, REST);
        });
        if started.is_ok() {
            return;
        }
        // At the process's thread limit, running the job on the wrong thread beats never running it.
        let was_ringing = RINGS_ALARMS.with(|flag| flag.replace(false));
        self.serve(duty, Duration::ZERO);
        RINGS_ALARMS.with(|flag| flag.set(was_ringing));
    }

    /// Does jobs until there has been none for `rest`.
    fn serve(self: &Arc<Self>, duty: Duty, rest: Duration) {
        let team = &self.teams[duty as usize];
        let settles_for = (duty == Duty::Settle).then(|| Arc::clone(self));
        let before = SETTLES_FOR.try_with(|current| current.replace(settles_for));
        let mut state = team.lock();
        loop {
            (state, _) = team
                .job_arrived
                .wait_timeout_while(state, rest, |state| state.jobs.is_empty())
                .unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.jobs.pop_front() else { break };
            state.busy += 1;
            drop(state);
            contain(job);
            state = team.lock();
            state.busy -= 1;
        }
        state.threads -= 1;
        state.jobs.shrink_to_fit();
        drop(state);
        if let Ok(before) = before {
            SETTLES_FOR.with(|current| current.replace(before));
        }
    }
}

/// Marks the calling thread as one that rings the real clock's alarms while `ring` runs.
pub(crate) fn while_ringing_alarms(ring: impl FnOnce()) {
    let before = RINGS_ALARMS.with(|flag| flag.replace(true));
    ring();
    RINGS_ALARMS.with(|flag| flag.set(before));
}

/// Whether the calling thread must run no user code at all.
#[inline]
pub(crate) fn is_ringing_alarms() -> bool {
    RINGS_ALARMS.with(Cell::get)
}

/// Whether the calling thread is settling handles, and so must leave destructors and hooks to others.
#[inline]
pub(crate) fn is_settling() -> bool {
    SETTLES_FOR.try_with(|helpers| helpers.borrow().is_some()).unwrap_or(false)
}

/// Drops `value` here, unless handles are waiting for this thread to settle them.
pub(crate) fn dispose_unless_settling(value: impl Send + 'static) {
    match SETTLES_FOR.try_with(|helpers| helpers.borrow().clone()) {
        Ok(Some(helpers)) => helpers.drop_later(move || drop(value)),
        _ => dispose(value),
    }
}
