//! Proves that a wait can never end.
//!
//! Threads in an untimed join inside a task enter a process-wide table. A wait is dead if everything
//! that it can reach, through tasks and the threads that hold them up, is in that table too. One
//! timer, timeout, idle worker or working thread anywhere on the way leaves it alive.
//!
//! A wait that only a timeout would end is alive, but would still fail. So if one more thread would
//! let it succeed, it gets that thread.
//!
//! The table stays locked during a proof, so none of its threads can move. The pools are read one
//! at a time, but what is held up only by threads that cannot move stays as it was seen.
//!
//! A wait that fails leaves the table in the same step, so one cycle fails one wait. Work-stealing
//! pools give no proof.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, ErrorKind};
use crate::sync::PerProcess;
use crate::sync::thread::{self, ThreadId};
use crate::task::frame::{self, Frame};
use crate::task::{Joiner, Key, Needs, Node, Owner, OwnerId};

/// The most tasks that one message describes.
const MAX_STORIES: usize = 8;

struct Waiter {
    node: Arc<dyn Node>,
    /// The pool whose thread it is.
    home: Option<(OwnerId, Joiner)>,
    /// The task that waits.
    frame: Option<Frame>,
}

impl Waiter {
    /// The task that waits, if a signal to it would end the wait.
    fn own_frame(&self) -> Option<&Frame> {
        self.frame.as_ref().filter(|frame| !frame.is_shared)
    }

    fn is_signalled(&self) -> bool {
        self.own_frame().is_some_and(|frame| frame.signal.is_raised())
    }

    fn can_time_out(&self) -> bool {
        self.own_frame().and_then(|frame| frame.owner.time_left(frame.runner?)).is_some()
    }
}

type Table = HashMap<ThreadId, Waiter>;

static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();

fn table() -> MutexGuard<'static, Table> {
    TABLE.get().lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn error(story: &str) -> Error {
    Error::new(ErrorKind::Deadlock, format!("this wait could never end: {story}"))
}

pub(super) enum Verdict {
    Alive,
    /// Nothing will move unless one of the waiters runs a task in place.
    NeedsHelp,
    /// Nothing will move unless this pool starts another thread, or gives one more to this tenant.
    NeedsThread(Arc<dyn Owner>, Option<Key>),
    Dead(String),
}

/// The calling thread's row in the table.
pub(super) struct Blocked(ThreadId);

impl Blocked {
    pub(super) fn on(node: &Arc<dyn Node>) -> Self {
        let me = thread::current().id();
        let waiter =
            Waiter { node: Arc::clone(node), home: frame::as_joiner(false), frame: frame::top() };
        table().insert(me, waiter);
        Self(me)
    }

    /// Leaves the table in the same step, so that one cycle fails only one of its waits.
    pub(super) fn examine(self) -> Verdict {
        // Declared before the guard, so that what it holds is dropped after the lock is released.
        let mut proof = Proof::default();
        let mut table = table();
        let verdict = proof.search(&table, self.0);
        table.remove(&self.0);
        verdict.unwrap_or(Verdict::Alive)
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        table().remove(&self.0);
    }
}

#[derive(Default)]
struct Proof {
    /// Every node met, with the thread that waits for it. It doubles as the search's queue.
    nodes: Vec<(Arc<dyn Node>, ThreadId)>,
    pools: Vec<Arc<dyn Owner>>,
}

impl Proof {
    /// `None` as soon as anything is alive.
    fn search(&mut self, table: &Table, start: ThreadId) -> Option<Verdict> {
        let mut threads = HashSet::from([start]);
        self.nodes.push((Arc::clone(&table.get(&start)?.node), start));
        let (mut stories, mut rescue, mut next) = (Vec::new(), None, 0);
        let mut can_time_out = false;
        while let Some((node, thread)) = self.nodes.get(next).cloned() {
            next += 1;
            if node.latch().is_settled() {
                return None;
            }
            match node.needs() {
                Needs::Outside | Needs::End(..) => return None,
                Needs::Timed(input) => {
                    can_time_out = true;
                    self.nodes.push((input, thread));
                }
                Needs::Sequence(inputs) => {
                    let mut inputs = inputs.into_iter();
                    self.nodes.push((inputs.next()?, thread));
                }
                Needs::All(inputs) | Needs::Any(inputs) | Needs::Each(inputs) => {
                    inputs.first()?;
                    self.nodes.extend(inputs.into_iter().map(|input| (input, thread)));
                }
                Needs::Task(task) => {
                    let pool = task.owner();
                    self.pools.push(Arc::clone(&pool));
                    let blockers = pool.blockers(task, &|thread| table.contains_key(&thread))?;
                    can_time_out |= blockers.can_time_out;
                    for holder in blockers.threads.iter().copied().filter(|id| threads.insert(*id))
                    {
                        let waiter = table.get(&holder).filter(|waiter| !waiter.is_signalled())?;
                        can_time_out |= waiter.can_time_out();
                        self.nodes.push((Arc::clone(&waiter.node), holder));
                    }
                    let can_help = table.get(&thread)?.home.is_some_and(|(home, joiner)| {
                        home == OwnerId::of(&*pool)
                            && joiner.depth < blockers.helped_below_depth
                            && (joiner.has_stack || blockers.can_borrow)
                    });
                    if blockers.can_grow {
                        rescue = Some(Verdict::NeedsThread(pool, blockers.tenant));
                    } else if can_help {
                        rescue.get_or_insert(Verdict::NeedsHelp);
                    }
                    stories.push(blockers.story);
                }
            }
        }
        // A node may have been cancelled, or failed through another input, after it was passed.
        if self.nodes.iter().any(|(node, _)| node.latch().is_settled()) {
            return None;
        }
        if can_time_out {
            // A task that ran in place would keep its joiner from leaving at the timeout.
            return rescue.filter(|verdict| matches!(verdict, Verdict::NeedsThread(..)));
        }
        stories.truncate(MAX_STORIES);
        Some(rescue.unwrap_or_else(|| Verdict::Dead(stories.join("; "))))
    }
}
