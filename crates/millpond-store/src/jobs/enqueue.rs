//! Puts jobs in the store.

use std::sync::Arc;

use super::store::{Receipt, Row};
use super::{JobId, Jobs, NewJob, limits};
use crate::reply::{self, Reply};
use crate::{Error, ErrorKind};

/// What [`Jobs::enqueue_unique`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Enqueued {
    /// The job that was stored, or else the one that has its unique key.
    pub id: JobId,
    /// Whether it was stored. If not, its payload and options were dropped.
    pub is_new: bool,
}

impl Jobs {
    /// Stores a job, given as `&job` or as a [`NewJob`], and returns once it is on disk.
    ///
    /// Calls from many threads share commits. After [`ErrorKind::Unavailable`] the job may be stored
    /// or not, so give it a [unique key](NewJob::unique_key) if you mean to try again.
    pub fn enqueue(&self, job: impl Into<NewJob>) -> Result<JobId, Error> {
        pollster::block_on(self.enqueue_async(job))
    }

    /// [`enqueue`](Self::enqueue) for async code, on any runtime. The write starts at this call, and
    /// dropping the future does not stop it.
    pub fn enqueue_async<N: Into<NewJob>>(
        &self,
        job: N,
    ) -> impl Future<Output = Result<JobId, Error>> + Send + 'static + use<N> {
        let enqueued = self.enqueue_unique_async(job);
        async { Ok(enqueued.await?.id) }
    }

    /// [`enqueue`](Self::enqueue), which also says whether the job was stored, or another job had
    /// its [unique key](NewJob::unique_key).
    ///
    /// If you call `millpond.enqueue` in your own PostgreSQL transaction instead, the job was
    /// stored if its id equals `currval('millpond.job_ids')`. Other enqueues of that key wait for
    /// your transaction, for up to 10 s. The function also takes a `trace`.
    pub fn enqueue_unique(&self, job: impl Into<NewJob>) -> Result<Enqueued, Error> {
        pollster::block_on(self.enqueue_unique_async(job))
    }

    /// [`enqueue_unique`](Self::enqueue_unique) for async code.
    pub fn enqueue_unique_async<N: Into<NewJob>>(
        &self,
        job: N,
    ) -> impl Future<Output = Result<Enqueued, Error>> + Send + 'static + use<N> {
        let batch = self.start_insert(self.rows([job]));
        async { Ok(batch.await?[0]) }
    }

    /// Stores all of up to 10,000 jobs or none, in one commit, and gives their ids in order.
    pub fn enqueue_all(
        &self,
        jobs: impl IntoIterator<Item: Into<NewJob>>,
    ) -> Result<Vec<JobId>, Error> {
        pollster::block_on(self.enqueue_all_async(jobs))
    }

    /// [`enqueue_all`](Self::enqueue_all) for async code.
    pub fn enqueue_all_async<I: IntoIterator<Item: Into<NewJob>>>(
        &self,
        jobs: I,
    ) -> impl Future<Output = Result<Vec<JobId>, Error>> + Send + 'static + use<I> {
        let batch = self.start_insert(self.rows(jobs));
        async { Ok(batch.await?.into_iter().map(|enqueued| enqueued.id).collect()) }
    }

    /// [`enqueue_all`](Self::enqueue_all), which also says whether each job was stored.
    pub fn enqueue_all_unique(
        &self,
        jobs: impl IntoIterator<Item: Into<NewJob>>,
    ) -> Result<Vec<Enqueued>, Error> {
        pollster::block_on(self.start_insert(self.rows(jobs)))
    }

    pub(super) fn rows(
        &self,
        jobs: impl IntoIterator<Item: Into<NewJob>>,
    ) -> Result<Vec<Row>, Error> {
        let trace = self.0.tracer.capture();
        let mut rows = Vec::new();
        let mut bytes = 0;
        for job in jobs {
            let mut row = job.into().checked()?;
            row.trace = row.trace.or_else(|| trace.clone());
            bytes += row.weight();
            if rows.len() == limits::BATCH || bytes > limits::BATCH_BYTES {
                let jobs = limits::BATCH;
                let mib = limits::BATCH_BYTES >> 20;
                let message = format!("a batch has at most {jobs} jobs and {mib} MiB; split it");
                return Err(Error::new(ErrorKind::Invalid, message));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    pub(super) fn start_insert(
        &self,
        rows: Result<Vec<Row>, Error>,
    ) -> impl Future<Output = Result<Vec<Enqueued>, Error>> + Send + 'static + use<> {
        let (reply, answer) = reply::pair();
        match rows {
            Ok(rows) => self.insert(rows, None, reply),
            Err(error) => reply.send(Err(error)),
        }
        answer
    }

    pub(super) fn insert(
        &self,
        rows: Vec<Row>,
        receipt: Option<Receipt>,
        reply: Reply<Vec<Enqueued>>,
    ) {
        if rows.is_empty() {
            return reply.send(Ok(Vec::new()));
        }
        let in_flight = match self.0.unwritten.add(rows.iter().map(Row::weight).sum()) {
            Ok(in_flight) => in_flight,
            Err(error) => return reply.send(Err(error)),
        };
        let wakers = Arc::clone(&self.0.wakers);
        let done = move |answer: Result<Vec<Enqueued>, Error>| {
            drop(in_flight);
            if answer.is_ok() {
                wakers.wake_all();
            }
            reply.send(answer);
        };
        self.0.store.insert(rows, receipt, Reply::new(done));
    }
}
