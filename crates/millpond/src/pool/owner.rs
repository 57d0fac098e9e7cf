//! What a pool does for the handles of its tasks: cancel, run in place, explain a wait.

use std::sync::Arc;

use super::runs::Run;
use super::state::{Head, Shared};
use crate::ErrorKind;
use crate::metrics::State;
use crate::queue::Standing;
use crate::sync::thread::ThreadId;
use crate::task::{Blockers, Cancel, Header, Owner};
use crate::time::{Clock, NEVER};

/// The most tasks that run inside one another's joins, and the stack that each is allowed.
const MAX_DEPTH: usize = 128;
const STACK_PER_TASK: usize = 16 * 1024;

impl Owner for Shared {
    fn clock(&self) -> &Clock {
        &self.reporter.clock
    }

    fn cancel(&self, task: &Header) -> Cancel {
        let (mut head, why) = (self.head.lock(), ErrorKind::Cancelled);
        if let Some(entry) = head.timetable.delays.remove(task) {
            // A shutdown may be waiting for this timer, whose outcome must come before the end.
            if head.state != State::Running {
                self.lock_tail(head).end(entry, why);
                return Cancel::Done;
            }
            let ending = head.end(entry, why);
            drop(head);
            ending.carry_out(&self.reporter);
            return Cancel::Done;
        }
        let (mut pool, seq) = (self.lock_tail(head), task.seq());
        if !task.is_owned_by(self) {
            return Cancel::Moved;
        }
        if let Some((entry, _)) = pool.head.withdraw(seq) {
            let ending = pool.head.end(entry, why);
            drop(pool);
            ending.carry_out(&self.reporter);
            return Cancel::Done;
        }
        let ended = match pool.head.runs.station_of(seq) {
            Some(station) => pool.end_running(station, why),
            None => pool.turn_away(seq, why),
        };
        if ended { Cancel::Done } else { Cancel::TooLate }
    }

    fn max_depth(&self) -> usize {
        self.config
            .stack_size
            .map_or(MAX_DEPTH, |bytes| (bytes / STACK_PER_TASK).clamp(2, MAX_DEPTH))
    }

    fn run_in_place(&self, task: &Header) -> bool {
        let mut pool = self.lock_all();
        pool.fire_if_due(self.stamp());
        let queued = pool.head.queue.get(task.seq()).filter(|_| task.is_owned_by(self));
        let free = queued.is_some_and(|(.., standing)| standing != Standing::Blocked);
        if free
            && !pool.head.paused
            && !self.config.shape.serial
            && let Some((entry, terms)) = pool.head.queue.take(task.seq())
        {
            pool.run_here(entry, terms);
            return true;
        }
        false
    }

    fn blockers(&self, task: &Header, is_blocked: &dyn Fn(ThreadId) -> bool) -> Option<Blockers> {
        // Rayon moves jobs between threads, and nests them, out of our sight.
        if self.config.shape.stealing.is_some() {
            return None;
        }
        self.inspect(|head, _| {
            let mut blockers = task.is_owned_by(self).then(|| self.find_blockers(head, task))??;
            blockers.threads.iter().copied().all(is_blocked).then_some(())?;
            blockers.story = self.story(head, task, &blockers.threads)?;
            Some(blockers)
        })
    }

    fn grow(&self) {
        let mut pool = self.lock_all();
        let head = &pool.head;
        if head.crew.len() < head.settings.max_threads
            // A worker that joins from a destructor or an observer counts as idle, and is not.
            && head.runnable() > 0
            && head.crew.backoff().is_none()
            && !head.paused
        {
            pool.add_thread(None);
        }
    }

    fn stall(self: Arc<Self>, limiter: &str) -> Option<Box<dyn Send + Sync>> {
        struct Stall(Arc<Shared>, usize);

        impl Drop for Stall {
            fn drop(&mut self) {
                self.0.head.lock().stalls.end(self.1, self.0.reporter.clock.now());
            }
        }

        let row = self.head.lock().stalls.begin(limiter, self.reporter.clock.now());
        Some(Box::new(Stall(self, row)))
    }
}

impl Shared {
    /// The threads that must move before `task` can settle, or `None` if it has another way.
    fn find_blockers(&self, head: &Head, task: &Header) -> Option<Blockers> {
        let held_by = |thread| Blockers {
            threads: vec![thread],
            runnable: false,
            can_grow: false,
            story: String::new(),
        };
        if let Some((_, station, run)) = head.runs.iter().find(|(.., r)| r.tag.seq() == task.seq())
        {
            let timed = run.deadline != NEVER || head.settings.run_timeout.is_some();
            return (!timed && !run.lingering).then(|| held_by(station.thread));
        }
        let (_, terms, standing) = head.queue.get(task.seq())?;
        if terms.deadline != NEVER || head.settings.queue_timeout.is_some() {
            return None;
        }
        let holder = head.runs.iter().find(|(.., run)| terms.key.is_some() && run.key == terms.key);
        if let Some((_, station, _)) = holder {
            return Some(held_by(station.thread));
        }
        let threads: Vec<_> = head.runs.worker_threads().collect();
        let all_here = !threads.is_empty() && threads.len() == head.crew.len();
        (all_here && !head.paused && head.state != State::Stopping).then(|| Blockers {
            threads,
            runnable: standing != Standing::Blocked && !self.config.shape.serial,
            can_grow: head.crew.len() < head.settings.max_threads,
            story: String::new(),
        })
    }

    fn story(&self, head: &Head, task: &Header, threads: &[ThreadId]) -> Option<String> {
        /// The most tasks named as holding up one other.
        const NAMED: usize = 4;

        let name = |run: &Run| self.reporter.describe(&run.tag, run.task.as_ref(), None, 0);
        let Some((entry, _, standing)) = head.queue.get(task.seq()) else {
            let (.., run) = head.runs.iter().find(|(.., run)| run.tag.seq() == task.seq())?;
            return Some(format!("{} in pool {:?} is itself in a join", name(run), self.name()));
        };
        let holders = head.runs.iter().filter(|(_, station, _)| threads.contains(&station.thread));
        let holders: Vec<_> = holders.take(NAMED).map(|(.., run)| name(run).to_string()).collect();
        Some(format!(
            "{} in pool {:?} waits for {} behind {}, in a join",
            self.reporter.describe(&entry.tag, entry.job.task(), None, 0),
            self.name(),
            if standing == Standing::Blocked { "its key" } else { "a thread" },
            holders.join(" and "),
        ))
    }
}
