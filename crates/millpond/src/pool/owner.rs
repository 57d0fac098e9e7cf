//! A pool as its tasks and their handles see it.

use std::sync::Arc;
use std::time::Duration;

use super::state::{PoolGuard, Shared};
use super::waiters::Waiter;
use super::{deadlines, execute, joins, release, room};
use crate::error::ErrorKind;
use crate::log;
use crate::metrics::State;
use crate::sync::thread::ThreadId;
use crate::task::{
    Blockers, Cancel, Header, Help, Joiner, Key, Owner, Reporter, RunnerId, TaskState,
};
use crate::time::{NEVER, Timekeeper};

impl Owner for Shared {
    fn timekeeper(&self) -> &Timekeeper {
        &self.reporter.time
    }

    fn reporter(&self) -> Option<&Reporter> {
        Some(&self.reporter)
    }

    fn cancel(&self, task: &Header) -> Cancel {
        let (mut head, why) = (self.lock_head(), ErrorKind::Cancelled);
        // A timer holds no room, so nobody waits for it to go, unless that is a shutdown.
        if head.state == State::Running
            && let Some(TaskState::Scheduled(index)) = task.state_in(self.id())
        {
            let ending = head.tasks.end_scheduled(index, why);
            drop(head);
            ending.carry_out(&self.reporter);
            return Cancel::Done;
        }

        let mut pool = self.lock_rest(head);
        let (mut own_ending, mut answer) = (None, Cancel::Done);
        let state = task.state_in(self.id());
        note_patience(&mut pool, state);
        match state {
            None => answer = Cancel::Moved,
            Some(TaskState::Waiting(id)) => drop(room::turn_away(&mut pool, id, why)),
            Some(TaskState::Scheduled(index)) => {
                // As an effect, its outcome is delivered before the end that it may bring about.
                let ending = pool.head.tasks.end_scheduled(index, why);
                pool.effects().endings.push(ending);
            }
            Some(TaskState::Queued(seq)) => own_ending = pool.head.tasks.end_queued(seq, why),
            Some(TaskState::Running(runner)) => drop(pool.end_running(runner, why)),
            Some(_) => answer = Cancel::TooLate,
        }
        release::unlock(pool);
        if let Some(ending) = own_ending {
            ending.carry_out(&self.reporter);
        }
        answer
    }

    fn note_caller_left(&self, task: &Header) {
        release::update(self, |pool| note_patience(pool, task.state_in(self.id())));
    }

    fn help(&self, task: &Header, joiner: Joiner) -> Help {
        joins::help(self, task, joiner)
    }

    fn blockers(&self, task: &Header, is_blocked: &dyn Fn(ThreadId) -> bool) -> Option<Blockers> {
        joins::blockers(self, task, is_blocked)
    }

    fn grow(&self, tenant: Option<Key>) {
        joins::grow(self, tenant);
    }

    fn time_left(&self, runner: RunnerId) -> Option<Duration> {
        let head = self.lock_head();
        let run = head.tasks.runners().get(runner).run()?;
        let limit =
            Some(deadlines::run_limit(&head, run, self.clock())).filter(|at| *at != NEVER)?;
        // The limit has some slack for the error of a stamp, which is not the task's to spend.
        let allowed = run.terms().options.timeout.min(head.tasks.deadline());
        let longest = allowed.min(head.settings.run_timeout_nanos());
        Some(Duration::from_nanos(limit.saturating_sub(self.clock().now()).min(longest)))
    }

    fn set_occupied(&self, runner: RunnerId, occupied: bool) {
        execute::set_occupied(self, runner, occupied);
    }

    fn warn_of_shared_thread(&self) {
        let mut is_first = false;
        self.warned_of_shared_thread.call_once(|| is_first = true);
        if is_first {
            log::warn(&format!(
                "pool {:?} steals work, so `current` never shows its tasks a cancel or a timeout; \
                 wrap them in `current::with_token`",
                self.name()
            ));
        }
    }

    fn stall(self: Arc<Self>, limiter: &str) -> Option<Box<dyn Send + Sync>> {
        let row = self.lock_head().stalls.begin(limiter, self.clock().now());
        Some(Box::new(Stall { pool: self, row }))
    }
}

/// Notes how long the caller of a task in this state has waited, now that it gives up.
fn note_patience(pool: &mut PoolGuard<'_>, state: Option<TaskState>) {
    let head = &mut *pool.head;
    let tag = match state {
        Some(TaskState::Queued(seq)) => head.tasks.queue().get(seq).map(|(tag, _)| *tag),
        Some(TaskState::Running(runner)) => Some(head.tasks.runners().latest_run(runner).tag),
        Some(TaskState::Waiting(id)) => match head.waiters.get(id) {
            Some(Waiter::Task { offer, .. }) => Some(offer.entry.tag),
            _ => None,
        },
        _ => None,
    };
    if let Some(tag) = tag {
        head.tasks.note_caller_left(tag, pool.shared.clock().stamp());
    }
}

/// A task's wait on a limiter, which lasts until this is dropped.
struct Stall {
    pool: Arc<Shared>,
    row: usize,
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.pool.lock_head().stalls.end(self.row, self.pool.clock().now());
    }
}
