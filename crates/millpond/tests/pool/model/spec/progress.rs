//! What follows from a step without another call: time acts, tasks start, threads come and go.

use std::cmp::Reverse;
use std::time::Duration;

use millpond::{ErrorKind, State};

use super::Model;

impl Model {
    pub(super) fn come_to_rest(&mut self) {
        self.keep_time();
        self.threads = self.threads.min(self.shape.max.max(self.busy()));
        loop {
            // The queue has the first claim on new threads.
            self.grow();
            self.serve_waiters();
            self.grow();
            let rank = |task: &usize| Reverse(self.tasks[*task].options.priority);
            let next = self.runnable().into_iter().min_by_key(rank);
            let Some(next) = next.filter(|_| self.idle() > 0) else { break };
            self.queue.retain(|&task| task != next);
            self.on_threads.insert(next, self.now);
        }
        self.largest_threads = self.largest_threads.max(self.threads);

        if self.state != State::Running {
            // An idle worker stays only for a slot that can still be used.
            let slots = if self.state == State::ShuttingDown { self.slots.len() } else { 0 };
            self.threads = self.threads.min(self.busy() + slots);
            if self.threads + slots + self.timers.len() == 0 {
                self.state = State::Terminated;
            }
        }
    }

    fn keep_time(&mut self) {
        let (now, shape) = (self.now, self.shape);
        let mut due: Vec<_> = self.timers.extract_if(.., |&t| self.tasks[t].due <= now).collect();
        due.sort_by_key(|&task| self.tasks[task].due);
        self.queue.extend(due);

        let past = |from: Duration, limit: Option<Duration>| limit.is_some_and(|l| from + l <= now);
        let waits = self.queue.iter().map(|&task| {
            (task, past(self.tasks[task].due, shape.queue_timeout), ErrorKind::Expired)
        });
        let runs = self
            .on_threads
            .iter()
            .map(|(&task, &started)| (task, past(started, shape.run_timeout), ErrorKind::TimedOut));
        for (task, past_pools_limit, why) in waits.chain(runs).collect::<Vec<_>>() {
            if past_pools_limit || past(self.tasks[task].due, self.tasks[task].options.timeout) {
                self.settle(task, Err(why));
            }
        }
    }

    fn grow(&mut self) {
        while self.wants_thread() {
            self.threads += 1;
        }
    }

    /// Queued tasks get the threads that they would if they were submitted now.
    fn wants_thread(&self) -> bool {
        let overfull = self.backlog() > self.shape.capacity;
        let limit = if overfull { self.shape.max } else { self.eager_threads() };
        !self.paused && self.threads < limit && self.runnable().len() > self.idle()
    }

    /// The queued tasks that lack only a thread.
    pub(super) fn runnable(&self) -> Vec<usize> {
        let free = |&(place, &task): &(usize, &usize)| {
            !self.is_behind(self.tasks[task].options.key, &self.queue[..place])
        };
        self.queue.iter().enumerate().filter(free).map(|(_, &task)| task).collect()
    }

    /// Whether `key` belongs to a closure on a thread or to one of the tasks `ahead`.
    pub(super) fn is_behind(&self, key: Option<char>, ahead: &[usize]) -> bool {
        let mut holders = self.on_threads.keys().chain(ahead);
        key.is_some() && holders.any(|&task| self.tasks[task].options.key == key)
    }

    /// Workers that could start a task now.
    pub(super) fn idle(&self) -> usize {
        if self.paused { 0 } else { self.threads - self.busy() }
    }

    fn busy(&self) -> usize {
        self.on_threads.len() + self.observing
    }
}
