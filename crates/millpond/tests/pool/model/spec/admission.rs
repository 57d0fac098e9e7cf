//! Who gets in, and what happens to those who do not.

use millpond::{ErrorKind, Growth, State, WhenFull};

use super::{Call, Model, Options, Reply, Slot, Task};

/// Where admission found room.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    NewThread,
    IdleWorker,
    Queue,
}

impl Room {
    fn weight(self, options: Options) -> usize {
        if self == Self::Queue { options.bytes } else { 0 }
    }
}

impl Model {
    pub(super) fn offer(&mut self, call: Call, options: Options) {
        let (id, due) = (self.tasks.len(), self.now + options.after.unwrap_or_default());
        let delayed = options.after.is_some();
        self.tasks.push(Task { call, options, spared: delayed, weight: options.bytes, due });
        let verdict = self
            .check_open(options)
            .and_then(|()| if delayed { self.schedule(id) } else { self.admit(id) });
        if let Err(why) = verdict {
            self.settle(id, Err(why));
            if call != Call::Run {
                self.reply = Reply::Refused(why);
            }
        }
    }

    pub(super) fn reserve(&mut self, options: Options, waits: bool) {
        if options.after.is_some() {
            self.reply = Reply::Refused(ErrorKind::Invalid);
            return;
        }
        match self.check_open(options).map(|()| self.room_for_newcomer(options)) {
            Ok(Some(room)) => self.grant(options, room),
            Ok(None) if waits => self.waiters.push_back(options),
            refused => {
                let why = refused.err().unwrap_or(ErrorKind::Full);
                self.counts.add(Err(why));
                self.reply = Reply::Refused(why);
            }
        }
    }

    pub(super) fn use_slot(&mut self) {
        let (id, Slot { options, weight }) = (self.tasks.len(), self.slots.pop_front().unwrap());
        self.tasks.push(Task { call: Call::Submit, options, spared: true, weight, due: self.now });
        if matches!(self.state, State::Running | State::ShuttingDown) {
            self.queue.push(id);
        } else {
            self.settle(id, Err(ErrorKind::Abandoned));
        }
    }

    pub(super) fn serve_waiters(&mut self) {
        while let Some(&options) = self.waiters.front() {
            match self.check_open(options).map(|()| self.room(options)) {
                Ok(Some(room)) => self.grant(options, room),
                Ok(None) => {
                    // A thread that the first cannot use goes to the first who can.
                    let Some(later) = self.first_with_a_free_key() else { return };
                    let Some(room) = self.thread_for(self.waiters[later]) else { return };
                    let options = self.waiters.remove(later).unwrap();
                    self.grant(options, room);
                    continue;
                }
                Err(why) => self.counts.add(Err(why)),
            }
            self.waiters.pop_front();
        }
    }

    /// The refusals that no policy softens.
    fn check_open(&self, options: Options) -> Result<(), ErrorKind> {
        match self.state {
            State::Running if options.bytes > self.shape.bytes => Err(ErrorKind::Full),
            State::Running => Ok(()),
            _ => Err(ErrorKind::ShutDown),
        }
    }

    fn schedule(&mut self, id: usize) -> Result<(), ErrorKind> {
        let due = self.queue.iter().filter(|&&task| self.tasks[task].options.after.is_some());
        if self.timers.len() + due.count() >= self.shape.timers {
            return Err(ErrorKind::Full);
        }
        self.timers.insert(id);
        Ok(())
    }

    fn admit(&mut self, id: usize) -> Result<(), ErrorKind> {
        let Task { call, options, .. } = self.tasks[id];
        let may_run_here = call != Call::Run && options.key.is_none() && !self.paused;
        match (self.room_for_newcomer(options), self.shape.when_full) {
            (Some(Room::NewThread), _) => {
                self.threads += 1;
                self.on_threads.insert(id, self.now);
            }
            (Some(room), _) => {
                self.tasks[id].weight = room.weight(options);
                self.queue.push(id);
            }
            (None, WhenFull::Discard) => _ = self.settle(id, Err(ErrorKind::Discarded)),
            (None, WhenFull::DiscardOldest) => {
                let victims = self.victims(options).unwrap_or(vec![id]);
                self.queue.push(id);
                for victim in victims {
                    self.settle(victim, Err(ErrorKind::Discarded));
                }
            }
            (None, WhenFull::CallerRuns) if may_run_here => {
                self.counts.ran_in_caller += 1;
                self.settle(id, Ok(()));
            }
            (None, _) => return Err(ErrorKind::Full),
        }
        Ok(())
    }

    /// The oldest of the lowest priorities that together make room, if there are such.
    fn victims(&self, newcomer: Options) -> Option<Vec<usize>> {
        let priority = |task: &usize| self.tasks[*task].options.priority;
        let mut exposed = self.queue.clone();
        exposed.retain(|task| !self.tasks[*task].spared && priority(task) <= newcomer.priority);
        exposed.sort_by_key(priority);
        let mut freed = 0;
        let last = exposed.iter().position(|&task| {
            freed += self.tasks[task].weight;
            freed >= self.bytes_lacking(newcomer)
        })?;
        Some(exposed[..=last].to_vec())
    }

    fn grant(&mut self, options: Options, room: Room) {
        self.threads += usize::from(room == Room::NewThread);
        self.slots.push_back(Slot { options, weight: room.weight(options) });
    }

    fn room_for_newcomer(&self, options: Options) -> Option<Room> {
        if self.waiters.is_empty() {
            return self.room(options);
        }
        self.thread_for(options).filter(|_| self.first_with_a_free_key().is_none())
    }

    fn thread_for(&self, options: Options) -> Option<Room> {
        self.room(options).filter(|room| *room != Room::Queue)
    }

    fn first_with_a_free_key(&self) -> Option<usize> {
        self.waiters.iter().position(|waiter| !self.is_behind(waiter.key, &self.queue))
    }

    /// The order of admission.
    fn room(&self, options: Options) -> Option<Room> {
        let may_start = !self.paused && !self.is_behind(options.key, &self.queue);
        let grows_below = |limit: usize| may_start && self.threads < limit;
        let fits = self.backlog() < self.shape.capacity && self.bytes_lacking(options) == 0;
        [
            (grows_below(self.shape.core), Room::NewThread),
            (may_start && self.runnable().len() + self.slots.len() < self.idle(), Room::IdleWorker),
            (grows_below(self.eager_threads()), Room::NewThread),
            (fits, Room::Queue),
            (grows_below(self.shape.max), Room::NewThread),
        ]
        .into_iter()
        .find_map(|(open, room)| open.then_some(room))
    }

    /// A newcomer answers for its own bytes, not for a bound that has shrunk.
    fn bytes_lacking(&self, options: Options) -> usize {
        let held = self.queued_bytes() + self.slots.iter().map(|slot| slot.weight).sum::<usize>();
        options.bytes.saturating_sub(self.shape.bytes.saturating_sub(held))
    }

    pub(super) fn queued_bytes(&self) -> usize {
        self.queue.iter().map(|&task| self.tasks[task].weight).sum()
    }

    /// Tasks and slots that no idle worker is there for.
    pub(super) fn backlog(&self) -> usize {
        let covered = self.idle().min(self.runnable().len() + self.slots.len());
        self.queue.len() + self.slots.len() - covered
    }

    /// The size up to which the pool grows rather than queues.
    pub(super) fn eager_threads(&self) -> usize {
        let grows_first = self.shape.growth == Growth::ThreadsFirst || self.shape.core == 0;
        if grows_first { self.shape.max } else { self.shape.core }
    }
}
