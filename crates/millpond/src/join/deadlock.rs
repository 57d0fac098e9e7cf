//! Proves that a wait can never end.
//!
//! Threads in an untimed join inside a task enter a process-wide table. A wait is dead if everything
//! that it can reach, through tasks and the threads that hold them up, is in that table too. One
//! timer, timeout, idle worker or working thread anywhere on the way leaves it alive.
//!
//! The table stays locked during a proof, so none of its threads can move. The pools are read one
//! at a time, but what is held up only by threads that cannot move stays as it was seen.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::sync::thread::{self, ThreadId};
use crate::task::{Needs, Node, Owner, OwnerId, frame};

/// The most tasks that one message describes.
const MAX_STORIES: usize = 8;

struct Waiter {
    node: Arc<dyn Node>,
    employer: Option<OwnerId>,
    depth: usize,
}

type Table = HashMap<ThreadId, Waiter>;

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

fn table() -> MutexGuard<'static, Table> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) enum Verdict {
    Alive,
    /// Nothing will move unless one of the waiters runs a task in place.
    NeedsHelp,
    /// Nothing will move unless this pool starts another thread.
    NeedsThread(Arc<dyn Owner>),
    Dead(String),
}

/// The calling thread's row in the table.
pub(crate) struct Blocked(ThreadId);

impl Blocked {
    pub(crate) fn on(node: &Arc<dyn Node>) -> Self {
        let me = thread::current().id();
        let (node, employer, depth) = (Arc::clone(node), frame::employer(), frame::depth());
        table().insert(me, Waiter { node, employer, depth });
        Self(me)
    }

    /// Leaves the table in the same step, so that one cycle fails only one of its waits.
    pub(crate) fn examine(self) -> Verdict {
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
        while let Some((node, thread)) = self.nodes.get(next).cloned() {
            next += 1;
            if node.latch().is_settled() {
                return None;
            }
            match node.needs() {
                Needs::Outside | Needs::End(..) => return None,
                Needs::Sequence(inputs) => {
                    let mut inputs = inputs.into_iter();
                    self.nodes.push((inputs.next()?, thread));
                }
                Needs::All(inputs) | Needs::Any(inputs) => {
                    inputs.first()?;
                    self.nodes.extend(inputs.into_iter().map(|input| (input, thread)));
                }
                Needs::Task(task) => {
                    let pool = task.owner();
                    self.pools.push(Arc::clone(&pool));
                    let blockers = pool.blockers(task, &|thread| table.contains_key(&thread))?;
                    for holder in blockers.threads.into_iter().filter(|id| threads.insert(*id)) {
                        self.nodes.push((Arc::clone(&table.get(&holder)?.node), holder));
                    }
                    let waiter = table.get(&thread)?;
                    let can_help = waiter.employer == Some(OwnerId::of(&*pool))
                        && waiter.depth < pool.max_depth();
                    if blockers.can_grow {
                        rescue = Some(Verdict::NeedsThread(pool));
                    } else if blockers.runnable && can_help {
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
        stories.truncate(MAX_STORIES);
        Some(rescue.unwrap_or_else(|| Verdict::Dead(stories.join("; "))))
    }
}
