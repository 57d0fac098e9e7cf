//! Where a new task goes, and when a pool grows. These are pure decisions over counts and settings.

use std::time::Duration;

use super::settings::{Growth, Settings, WhenFull};

/// However small its queue, a pool may have this many closures that wait to be dropped.
const UNDROPPED_FLOOR: usize = 1024;

/// What a pool holds at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    /// Workers alive or starting.
    pub(super) threads: usize,
    /// The most workers that the tuner lets run at once. It is `UNBOUNDED` unless the pool is adaptive.
    pub(super) limit: usize,
    pub(super) busy_threads: usize,
    /// Queued tasks that lack only a thread.
    pub(super) runnable: usize,
    /// Queued tasks that wait for their key, or for their tenant's limit.
    pub(super) blocked: usize,
    /// Slots that have not been used.
    pub(super) reserved: usize,
    /// What counts against `queue_bytes`.
    pub(super) bytes: usize,
    /// Closures of ended tasks that helper threads have yet to drop.
    pub(super) undropped: usize,
    pub(super) paused: bool,
    /// False while the pool waits before it tries again to start a thread.
    pub(super) may_start_thread: bool,
}

/// What one task asks of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Need {
    pub(super) bytes: usize,
    /// Another task holds its key, or its tenant has all the threads that it may have. So no thread
    /// is of use to it.
    pub(super) is_blocked: bool,
    /// What its tenant holds of the queue already. Tasks with no tenant count as holding nothing.
    pub(super) share: Share,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Share {
    pub(super) places: usize,
    pub(super) bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    NewThread,
    IdleWorker,
    Queue,
}

impl Load {
    /// The most workers that may run now.
    pub(super) fn most_threads(&self, settings: &Settings) -> usize {
        self.limit.min(settings.max_threads)
    }

    /// The size up to which a task that finds no idle thread gets a new one.
    pub(super) fn eager_threads(&self, settings: &Settings) -> usize {
        if settings.growth == Growth::QueueFirst && settings.core_threads > 0 {
            settings.core_threads
        } else {
            self.most_threads(settings)
        }
    }

    /// Workers that could take a task now, or once they have started.
    pub(super) fn idle_workers(&self, settings: &Settings) -> usize {
        if self.paused {
            return 0;
        }
        self.threads.min(self.most_threads(settings)).saturating_sub(self.busy_threads)
    }

    /// What counts against `queue_capacity`: tasks and slots that no idle worker is there for.
    fn backlog(&self, settings: &Settings) -> usize {
        (self.runnable + self.reserved).saturating_sub(self.idle_workers(settings)) + self.blocked
    }

    /// Whether destructors are so far behind that taking more tasks would leak memory.
    pub(super) fn is_clogged(&self, settings: &Settings) -> bool {
        self.undropped > settings.queue_capacity.max(UNDROPPED_FLOOR)
    }

    /// How many bytes must leave the queue before a task of `bytes` fits, if they are taken from its
    /// tenant, which holds `own`.
    pub(super) fn bytes_over(&self, settings: &Settings, bytes: usize, own: usize) -> usize {
        let wanted = self.bytes.saturating_add(bytes);
        // Each byte that a tenant gives up is one less held and one more free.
        let over_share =
            wanted.saturating_add(own).saturating_sub(settings.queue_bytes).div_ceil(2);
        let over = wanted.saturating_sub(settings.queue_bytes).max(over_share);
        // After `queue_bytes` has shrunk, a newcomer makes room only for itself.
        over.min(bytes)
    }

    /// Whether the queue has room for a task of `bytes`. A tenant has to leave as much free as it
    /// holds, so there is always room for one that holds less.
    pub(super) fn queue_takes(&self, settings: &Settings, bytes: usize, share: Share) -> bool {
        let wanted_bytes = self.bytes.saturating_add(share.bytes).saturating_add(bytes);
        self.backlog(settings).saturating_add(share.places) < settings.queue_capacity
            && (bytes == 0 || wanted_bytes <= settings.queue_bytes)
    }

    /// The order of admission, for a task that nobody is ahead of.
    pub(super) fn room(&self, settings: &Settings, need: Need) -> Option<Room> {
        let can_start = !self.paused && !need.is_blocked;
        let grows_below = |limit: usize| can_start && self.may_start_thread && self.threads < limit;
        if self.is_clogged(settings) {
            None
        } else if grows_below(settings.core_threads) {
            Some(Room::NewThread)
        } else if can_start && self.runnable + self.reserved < self.idle_workers(settings) {
            Some(Room::IdleWorker)
        } else if grows_below(self.eager_threads(settings)) {
            Some(Room::NewThread)
        } else if self.queue_takes(settings, need.bytes, need.share) {
            Some(Room::Queue)
        } else {
            grows_below(self.most_threads(settings)).then_some(Room::NewThread)
        }
    }

    /// Whether a queued task would have got a new thread, had it been submitted just now.
    pub(super) fn wants_thread(&self, settings: &Settings) -> bool {
        !self.paused
            && self.threads < self.most_threads(settings)
            && self.runnable > self.idle_workers(settings)
            && (self.threads < self.eager_threads(settings)
                || self.backlog(settings) > settings.queue_capacity)
    }
}

/// What is known of a task that has found no room, and of its submitter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Latecomer {
    pub(super) is_scoped: bool,
    /// It has a key, or its tenant is at its limit, so running it in its caller would break a promise.
    pub(super) must_take_turn: bool,
    /// It comes from `execute` or `submit`, and not from `run`.
    pub(super) may_block: bool,
    /// The submitter is one of the pool's own threads, which could be waiting for itself.
    pub(super) is_from_pool: bool,
    /// That thread has as much stack left as a task is promised.
    pub(super) has_stack: bool,
    /// Its bytes fit within `queue_bytes`, so it lacks only a place.
    pub(super) bytes_fit: bool,
}

/// What is done with a task that has found no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fallback {
    Refuse,
    Discard,
    /// Discard another to make room, or else this one.
    Evict,
    RunInCaller,
    /// Queue it beyond the capacity, and have its submitter join it, which borrows a thread.
    QueueAndJoin,
    Wait(Duration),
}

/// Applies `when_full`. `can_run_in_caller` is false for a serial pool, and `can_wait` at `max_waiters`.
pub(super) fn fallback(
    settings: &Settings,
    load: &Load,
    task: Latecomer,
    can_run_in_caller: bool,
    can_wait: bool,
) -> Fallback {
    let policy = match task {
        Latecomer { is_scoped: true, is_from_pool: true, .. } => WhenFull::CallerRuns,
        Latecomer { is_scoped: true, .. } => WhenFull::Wait(Duration::MAX),
        _ => settings.when_full,
    };
    match policy {
        WhenFull::DiscardOldest if !load.is_clogged(settings) => Fallback::Evict,
        WhenFull::Discard | WhenFull::DiscardOldest => Fallback::Discard,
        WhenFull::CallerRuns
            if can_run_in_caller && task.may_block && !task.must_take_turn && !load.paused =>
        {
            if task.is_from_pool && !task.has_stack {
                Fallback::QueueAndJoin
            } else {
                Fallback::RunInCaller
            }
        }
        // A blocked caller keeps its own closure, but the pool holds that of a `run` that waits.
        WhenFull::Wait(limit)
            if can_wait
                && !limit.is_zero()
                && !task.is_from_pool
                && (task.may_block || task.bytes_fit) =>
        {
            Fallback::Wait(limit)
        }
        _ => Fallback::Refuse,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(core_threads: usize, max_threads: usize, queue_capacity: usize) -> Settings {
        Settings { core_threads, max_threads, queue_capacity, ..Settings::DEFAULT }
    }

    fn load(threads: usize, busy_threads: usize, runnable: usize) -> Load {
        let limit = usize::MAX;
        Load { threads, limit, busy_threads, runnable, may_start_thread: true, ..Load::default() }
    }

    #[test]
    fn room_is_core_then_idle_then_queue_then_max() {
        let loads = [load(1, 0, 0), load(2, 1, 0), load(2, 2, 0), load(2, 2, 1), load(3, 3, 1)];
        let rooms = loads.map(|load| load.room(&settings(2, 3, 1), Need::default()));
        let [new, idle, queue] = [Room::NewThread, Room::IdleWorker, Room::Queue].map(Some);
        assert_eq!(rooms, [new, idle, queue, new, None]);
    }

    #[test]
    fn threads_are_no_room_for_a_task_whose_key_is_held() {
        let need = Need { is_blocked: true, ..Need::default() };
        assert_eq!(load(1, 0, 0).room(&settings(2, 3, 1), need), Some(Room::Queue));
        assert_eq!(load(1, 0, 0).room(&settings(2, 3, 0), need), None);
    }

    #[test]
    fn a_tenant_may_queue_only_while_it_holds_fewer_places_than_are_free() {
        let room = |queued: usize, places: usize| {
            let need = Need { share: Share { places, bytes: 0 }, ..Need::default() };
            load(2, 2, queued).room(&settings(2, 2, 10), need).is_some()
        };
        assert_eq!(
            [room(4, 4), room(5, 5), room(7, 2), room(8, 2), room(9, 0)],
            [true, false, true, false, true]
        );
    }

    #[test]
    fn a_backlog_of_destructors_takes_all_room() {
        let clogged = Load { undropped: 2_000, ..load(2, 0, 0) };
        assert_eq!(clogged.room(&settings(2, 2, 10), Need::default()), None);
        assert_eq!(clogged.room(&settings(2, 2, 2_000), Need::default()), Some(Room::IdleWorker));
    }
}
