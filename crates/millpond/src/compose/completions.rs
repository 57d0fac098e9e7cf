//! Outcomes in the order that they settle.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use crate::error::Error;
use crate::handle::Handle;
use crate::join::wait;
use crate::join::{self, OnSignal, Progress};
use crate::sync::Lock;
use crate::task::{Driver, Needs, Node, Promise, frame};

const BEFORE_JOINING: Duration = Duration::from_millis(1);

/// Outcomes in the order that they settle. Iterating blocks, and ends when the set is empty.
///
/// Dropping it drops the handles. Inside a task, a wait that cannot go on gives up one of them: as
/// `Deadlock` if it could never end, and as `Cancelled` if that task has been signalled.
///
/// ```
/// # let pool = millpond::Pool::builder("pages").build()?;
/// let mut pages = millpond::Completions::default();
/// for size in [3, 1, 2] {
///     pages.push(pool.run(move || size));
/// }
/// assert_eq!(pages.sum::<Result<u32, _>>()?, 6);
/// # Ok::<(), millpond::Error>(())
/// ```
#[doc(alias = "CompletionService", alias = "JoinSet")]
pub struct Completions<T> {
    handles: HashMap<u64, Handle<T>>,
    pushed: u64,
    /// The handles below this id have had what help a joiner can give them.
    helped_below: u64,
    board: Arc<Lock<Board>>,
}

#[derive(Default)]
struct Board {
    pending: BTreeMap<u64, Arc<dyn Node>>,
    ready: VecDeque<u64>,
    /// Settles with the next arrival.
    gate: Option<Arc<Promise<(), Next>>>,
}

struct Next(Weak<Lock<Board>>);

impl Driver for Next {
    fn needs(&self) -> Needs<'_> {
        let Some(board) = self.0.upgrade() else { return Needs::Outside };
        let board = board.lock();
        if board.ready.is_empty() {
            Needs::Each(board.pending.values().cloned().collect())
        } else {
            Needs::Outside
        }
    }
}

struct Arrival(Weak<Lock<Board>>, u64);

impl Wake for Arrival {
    fn wake(self: Arc<Self>) {
        let Some(board) = self.0.upgrade() else { return };
        let mut board = board.lock();
        let Some(_node) = board.pending.remove(&self.1) else { return };
        board.ready.push_back(self.1);
        let gate = board.gate.take();
        drop(board);
        if let Some(gate) = gate {
            gate.settle(Ok(()));
        }
    }
}

impl<T> Completions<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a handle.
    pub fn push(&mut self, handle: Handle<T>) {
        self.pushed += 1;
        let id = self.pushed;
        if let Some(node) = handle.node() {
            self.board.lock().pending.insert(id, node);
            let waker = Waker::from(Arc::new(Arrival(Arc::downgrade(&self.board), id)));
            if !handle.subscribe(&waker) {
                waker.wake();
            }
        } else {
            let mut board = self.board.lock();
            board.ready.push_back(id);
        }
        self.handles.insert(id, handle);
    }

    /// Blocks at most `d` until `next` would not block, and says whether that came in time.
    pub fn wait_timeout(&self, d: Duration) -> bool {
        self.gate().is_none_or(|gate| wait::until_settled_in_task(gate.latch(), d))
    }

    /// `next` for async code. Dropping the future loses nothing.
    pub async fn next_async(&mut self) -> Option<Result<T, Error>> {
        poll_fn(|cx| match self.gate() {
            Some(gate) if gate.latch().subscribe(cx.waker()) => Poll::Pending,
            _ => Poll::Ready(self.pop()),
        })
        .await
    }

    /// What to wait for, unless there is an outcome or no handle.
    fn gate(&self) -> Option<Arc<Promise<(), Next>>> {
        let mut board = self.board.lock();
        if self.handles.is_empty() || !board.ready.is_empty() {
            return None;
        }
        let new = || Promise::new(Next(Arc::downgrade(&self.board)));
        Some(Arc::clone(board.gate.get_or_insert_with(new)))
    }

    /// Blocks until the next outcome is there.
    ///
    /// A join inside a task lists every handle, which would make reading the whole set quadratic.
    /// So this first helps the handles one at a time, and then waits a moment, before it joins.
    fn wait_for(&mut self, gate: Arc<dyn Node>) -> Result<(), Error> {
        while frame::is_in_task() && !gate.latch().is_settled() {
            wait::check_signal()?;
            let board = self.board.lock();
            let Some((&id, node)) = board.pending.range(self.helped_below..).next() else { break };
            let node = Arc::clone(node);
            drop(board);
            match join::help(&node, self.handles[&id].on_signal())? {
                Progress::Soon(_) => break,
                Progress::Ran | Progress::None => self.helped_below = id + 1,
            }
        }
        if wait::until_settled_or_signalled(&[gate.latch()], wait::deadline(BEFORE_JOINING)) {
            return Ok(());
        }
        join::until_settled(&gate, OnSignal::Leave)
    }

    fn pop(&mut self) -> Option<Result<T, Error>> {
        let id = self.board.lock().ready.pop_front()?;
        Some(self.handles.remove(&id)?.read())
    }

    /// Drops the oldest handle that has not settled. False if there is none.
    fn give_up_one(&mut self) -> bool {
        let mut board = self.board.lock();
        let Some(id) = board.pending.keys().next().copied() else { return false };
        let _node = board.pending.remove(&id);
        drop(board);
        self.handles.remove(&id).is_some()
    }
}

impl<T> Default for Completions<T> {
    fn default() -> Self {
        Self { handles: HashMap::new(), pushed: 0, helped_below: 0, board: Arc::default() }
    }
}

impl<T> Drop for Completions<T> {
    /// The newest goes first, so that a thread freed by one cancellation cannot start the next.
    fn drop(&mut self) {
        let mut handles: Vec<_> = self.handles.drain().collect();
        handles.sort_unstable_by_key(|(id, _)| Reverse(*id));
    }
}

impl<T> Iterator for Completions<T> {
    type Item = Result<T, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(gate) = self.gate()
            && let Err(error) = self.wait_for(gate)
            && self.give_up_one()
        {
            return Some(Err(error));
        }
        self.pop()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.handles.len(), Some(self.handles.len()))
    }
}

impl<T> fmt::Debug for Completions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completions").field("len", &self.handles.len()).finish_non_exhaustive()
    }
}
