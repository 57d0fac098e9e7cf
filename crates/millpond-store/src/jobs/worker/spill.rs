//! Jobs that run from memory if they can, and are stored if they cannot.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::inbox::Urgency;
use super::run::{Run, Stop, Task};
use super::{Attempt, Common, Worker, blocking};
use crate::jobs::exchange::Outcome;
use crate::jobs::store::Row;
use crate::jobs::{JobId, NewJob, limits};
use crate::lock::Lock;
use crate::{Error, ErrorKind};

/// With jobs of this weight in memory, the next are stored. It is in memory twice: once to run, and
/// once in case it must be stored after all.
const MEMORY_BYTES: usize = 12 << 20;

/// Where [`Worker::spill`] put a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spilled {
    /// In the pool. A crash loses it.
    InMemory,
    /// On disk.
    Stored(JobId),
}

impl Worker {
    /// Runs a job from memory if the pool has room, at no cost in writes, and otherwise stores it.
    ///
    /// A job in memory is stored after all if it expires in the queue, if a shutdown or a normal exit
    /// comes first, or if it fails. **A crash loses every job that is in memory**, queued or running,
    /// and leaves no trace of it. A job with a delay, a unique key, a paused kind or an async handler
    /// is always stored.
    ///
    /// It is `Invalid` for a kind that this worker does not handle.
    ///
    /// A job that the pool had no room for counts as one of its rejections. A job that is still
    /// running when [`close`](Self::close) gives up is stored, and may then run twice at once.
    pub fn spill(&self, job: impl Into<NewJob>) -> Result<Spilled, Error> {
        pollster::block_on(self.spill_async(job))
    }

    /// [`spill`](Self::spill) for async code. It acts at this call, and dropping the future does not
    /// stop it.
    pub fn spill_async<N: Into<NewJob>>(
        &self,
        job: N,
    ) -> impl Future<Output = Result<Spilled, Error>> + Send + 'static + use<N> {
        let common = &self.0.0;
        let left = common.jobs.rows([job]).and_then(|mut rows| offer(common, rows.remove(0)));
        let storing =
            left.transpose().map(|row| common.jobs.start_insert(row.map(|row| vec![row])));
        async {
            match storing {
                Some(batch) => Ok(Spilled::Stored(batch.await?[0].id)),
                None => Ok(Spilled::InMemory),
            }
        }
    }
}

/// Gives `row` back if it must be stored.
fn offer(common: &Arc<Common>, row: Row) -> Result<Option<Row>, Error> {
    let Some(kind) = common.handlers.iter().position(|handler| handler.kind.name == row.kind)
    else {
        let message = format!("this worker has no handler for {:?}; enqueue the job", row.kind);
        return Err(Error::new(ErrorKind::Invalid, message));
    };
    let handler = &common.handlers[kind];
    let needs_store = !row.delay.is_zero() || row.unique_key.is_some();
    if needs_store || handler.is_paused() || handler.limiter().is_some() {
        return Ok(Some(row));
    }
    let Some(presence) = common.jobs.0.isolation.enter(false) else { return Ok(Some(row)) };
    let submitter = common.pool.task(row.kind).priority(row.priority).bytes(row.payload.len());
    let Ok(slot) = submitter.try_reserve() else { return Ok(Some(row)) };
    let payload = row.payload.clone();
    let priority = row.priority;
    let attempt = Attempt::in_memory(row.trace.clone());

    let mut memory = common.memory.0.lock();
    if memory.closed || memory.bytes >= MEMORY_BYTES {
        drop(memory);
        return Ok(Some(row));
    }
    memory.last_key += 1;
    memory.bytes += row.weight();
    let key = memory.last_key;
    let shared = Arc::clone(common);
    let report = move |outcome, _| ended(&shared, key, row, outcome);
    let run = Run::new(common, kind, attempt, presence, false, report);
    memory.runs.insert(key, Arc::clone(&run));
    drop(memory);
    blocking::submit(Task { run, payload, priority }, slot);
    Ok(None)
}

fn ended(common: &Common, key: u64, row: Row, outcome: Outcome) {
    let weight = row.weight();
    let unsaved = match outcome {
        Outcome::Succeeded(_) => None,
        Outcome::HandedBack => Some(row),
        Outcome::Failed { error, retry_in } => {
            let delay = retry_in.unwrap_or_default();
            let dead = retry_in.is_none();
            Some(Row { error: Some(error), delay, dead, ..row })
        }
    };
    let mut memory = common.memory.0.lock();
    let run = memory.runs.remove(&key);
    memory.bytes -= weight;
    let wanted = memory.closed || unsaved.is_some();
    if let Some(row) = unsaved {
        memory.handed_back += usize::from(memory.closed && row.error.is_none());
        memory.bytes += row.weight();
        memory.unsaved.push_back(row);
    }
    drop((memory, run));
    if wanted {
        common.inbox.post(Urgency::Pressing, |_| ());
    }
}

/// The jobs that are only in memory. One moves from `runs` to `unsaved` under the lock, so the
/// coordinator never finds it in neither.
#[derive(Default)]
pub(super) struct Memory(Lock<State>);

#[derive(Default)]
struct State {
    closed: bool,
    last_key: u64,
    runs: HashMap<u64, Arc<Run>>,
    /// They stay here until the store has answered for them.
    unsaved: VecDeque<Row>,
    /// The weight of all of them.
    bytes: usize,
    handed_back: usize,
}

impl Memory {
    pub(super) fn close(&self) {
        self.0.lock().closed = true;
    }

    /// Stores the jobs that are still running, since the process may be about to end.
    pub(super) fn give_up(&self) {
        let handed_back = self.handed_back();
        self.runs().iter().for_each(|run| run.end(run.cut_off(Stop::Closing)));
        self.0.lock().handed_back = handed_back;
    }

    /// In order of arrival.
    pub(super) fn runs(&self) -> Vec<Arc<Run>> {
        let mut runs = Vec::from_iter(self.0.lock().runs.clone());
        runs.sort_unstable_by_key(|&(key, _)| key);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    pub(super) fn active(&self) -> usize {
        self.0.lock().runs.len()
    }

    pub(super) fn unsaved(&self) -> usize {
        self.0.lock().unsaved.len()
    }

    pub(super) fn handed_back(&self) -> usize {
        self.0.lock().handed_back
    }

    /// Copies of the first `rows` to store, or else of as many as make a reasonable write.
    pub(super) fn batch(&self, rows: Option<usize>) -> Vec<Row> {
        let mut bytes = 0;
        let fits = |row: &&Row| {
            bytes += row.weight();
            bytes <= limits::TRANSFER_BYTES
        };
        let most = rows.unwrap_or(limits::BATCH);
        self.0.lock().unsaved.iter().take(most).take_while(fits).cloned().collect()
    }

    /// The store has the first `rows`.
    pub(super) fn saved(&self, rows: usize) {
        let mut memory = self.0.lock();
        let bytes: usize = memory.unsaved.drain(..rows).map(|row| row.weight()).sum();
        memory.bytes -= bytes;
    }
}
