//! Where a task is, and where it may go from there.
//!
//! | From | To | When | The ledger counts |
//! |---|---|---|---|
//! | `New` | `Queued` | There is room, or a thread is started for it | `submitted` |
//! | `New` | `Scheduled` | It has a delay, or is a `then` step | `submitted` |
//! | `New` | `Waiting` | There is no room, and `when_full` is `Wait` | |
//! | `New` | `Running` | There is no room, and `when_full` is `CallerRuns` | `submitted`, `started` |
//! | `New` | `Outside` | There is no room, and `overflow` is offered it | `submitted` and `forwarded`, if it is kept |
//! | `New` | `Ended` | It is refused or discarded | `submitted` and the outcome |
//! | `Waiting` | `Queued` | Its turn comes | `submitted` |
//! | `Waiting` | `Ended` | It runs out of time, is cancelled, or the pool shuts down | `submitted` and the outcome |
//! | `Scheduled` | `Queued` | It falls due | |
//! | `Scheduled`, `Queued` | `Ended` | It is cancelled, discarded or shed, or expires | The outcome |
//! | `Scheduled`, `Queued` | `Outside` | `shutdown_now` returns it | `abandoned` |
//! | `Queued` | `Running` | A worker takes it, or a joiner runs it in place | `started` |
//! | `Queued` | `Recalled` | The thread that its submitter was starting for it failed | |
//! | `Recalled` | As from `New` | Its submitter looks for other room | The same, but not `submitted` again |
//! | `Running` | `Ended` | Its closure returns | The outcome |
//! | `Running` | `Lingering` | It is cancelled or times out | The outcome |
//! | `Lingering` | `Ended` | Its closure returns, and the value is dropped | |
//! | `Outside` | `New` | A pool adopts it, or `overflow` hands it back | |
//!
//! `pool/transition.rs` makes every one of these moves, under the pool's locks, and nothing else
//! writes the ledger. A task that is `Outside` belongs to no pool and is in no ledger; see
//! `unstarted.rs`.
//!
//! A task with a handle keeps its state in its record, so that a cancel or a join finds it at once.
//! Nobody can ask about a task with no handle, so its state is simply the structure that holds it.

use super::tag::Seq;

/// A caller's number in the line for room.
pub(crate) type WaiterId = u64;
/// The index of a thread's place among those that run a pool's tasks.
pub(crate) type RunnerId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskState {
    /// In the hands of its submitter.
    New,
    /// In the line for room.
    Waiting(WaiterId),
    /// Not yet due, at this index among the pool's delays.
    Scheduled(usize),
    /// In the inbox or the queue.
    Queued(Seq),
    /// Back in the hands of its submitter, but counted already. A snapshot shows it as queued.
    Recalled,
    /// On a thread, with its outcome undecided.
    Running(RunnerId),
    /// On a thread, with its outcome decided and counted. It still holds its key.
    Lingering,
    /// Held by an `Unstarted`.
    Outside,
    Ended,
}

/// The bits of a packed state that say which it is. The rest hold its number.
const VARIANT_BITS: u32 = 4;

impl TaskState {
    /// The table above, as code.
    pub(crate) fn may_become(self, next: Self) -> bool {
        use TaskState::*;
        matches!(
            (self, next),
            (New | Recalled, Queued(_) | Scheduled(_) | Waiting(_) | Running(_) | Outside | Ended)
                | (Waiting(_), Queued(_) | Ended)
                | (Scheduled(_), Queued(_) | Outside | Ended)
                | (Queued(_), Running(_) | Recalled | Outside | Ended)
                | (Running(_), Lingering | Ended)
                | (Lingering, Ended)
                | (Outside, New)
        )
    }

    #[inline]
    pub(super) fn pack(self) -> u64 {
        let (variant, number): (u64, u64) = match self {
            Self::New => (0, 0),
            Self::Waiting(id) => (1, id),
            Self::Scheduled(index) => (2, index as u64),
            Self::Queued(seq) => (3, seq),
            Self::Recalled => (4, 0),
            Self::Running(runner) => (5, runner as u64),
            Self::Lingering => (6, 0),
            Self::Outside => (7, 0),
            Self::Ended => (8, 0),
        };
        (number << VARIANT_BITS) | variant
    }

    #[inline]
    pub(super) fn unpack(packed: u64) -> Self {
        let number = packed >> VARIANT_BITS;
        match packed % (1 << VARIANT_BITS) {
            0 => Self::New,
            1 => Self::Waiting(number),
            2 => Self::Scheduled(number as usize),
            3 => Self::Queued(number),
            4 => Self::Recalled,
            5 => Self::Running(number as usize),
            6 => Self::Lingering,
            7 => Self::Outside,
            _ => Self::Ended,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TaskState::{self, *};

    const ALL: [TaskState; 9] = [
        New,
        Waiting(1 << 50),
        Scheduled(7),
        Queued((1 << 56) - 1),
        Recalled,
        Running(3),
        Lingering,
        Outside,
        Ended,
    ];

    #[test]
    fn every_state_survives_packing() {
        assert_eq!(ALL.map(|state| TaskState::unpack(state.pack())), ALL);
    }

    #[test]
    fn a_task_that_has_started_can_never_start_again() {
        for started in [Running(3), Lingering, Ended] {
            let next: Vec<_> = ALL.into_iter().filter(|next| started.may_become(*next)).collect();
            assert!(next.iter().all(|next| matches!(next, Lingering | Ended)), "{next:?}");
        }
    }
}
