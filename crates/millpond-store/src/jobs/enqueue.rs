//! Puts jobs in the store.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::store::Row;
use super::{JobId, Jobs, NewJob, limits};
use crate::reply::{self, Reply};
use crate::{Error, ErrorKind};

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
        only(self.start_insert(self.rows([job])))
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
        self.start_insert(self.rows(jobs))
    }

    pub(super) fn rows(
        &self,
        jobs: impl IntoIterator<Item: Into<NewJob>>,
    ) -> Result<Vec<Row>, Error> {
        let trace = self.0.tracer.capture();
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for job in jobs {
            let mut row = job.into().checked()?;
            row.trace = row.trace.or_else(|| trace.clone());
            bytes += weight(&row);
            if rows.len() == limits::BATCH || bytes > limits::BATCH_BYTES {
                let (jobs, mib) = (limits::BATCH, limits::BATCH_BYTES >> 20);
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
    ) -> impl Future<Output = Result<Vec<JobId>, Error>> + Send + 'static + use<> {
        let (reply, answer) = reply::pair();
        match rows {
            Ok(rows) => self.insert(rows, reply),
            Err(error) => reply.send(Err(error)),
        }
        answer
    }

    pub(super) fn insert(&self, rows: Vec<Row>, reply: Reply<Vec<JobId>>) {
        if rows.is_empty() {
            return reply.send(Ok(Vec::new()));
        }
        let (unwritten, wakers) = (Arc::clone(&self.0.unwritten), Arc::clone(&self.0.wakers));
        let bytes: usize = rows.iter().map(weight).sum();
        let add = |before| Some(before + bytes).filter(|&after| after <= limits::UNWRITTEN);
        if unwritten.fetch_update(Relaxed, Relaxed, add).is_err() {
            let mib = limits::UNWRITTEN >> 20;
            let message = format!("{mib} MiB of jobs are still to be written; nothing was stored");
            return reply.send(Err(Error::new(ErrorKind::Unavailable, message)));
        }
        let done = move |ids: Result<Vec<JobId>, Error>| {
            unwritten.fetch_sub(bytes, Relaxed);
            if ids.is_ok() {
                wakers.wake_all();
            }
            reply.send(ids);
        };
        self.0.store.insert(rows, Reply::new(done));
    }
}

/// About what a row costs in memory while it waits.
pub(super) fn weight(row: &Row) -> usize {
    let texts = [&row.unique_key, &row.trace, &row.error];
    512 + row.payload.len() + texts.into_iter().flatten().map(String::len).sum::<usize>()
}

pub(super) async fn only(
    ids: impl Future<Output = Result<Vec<JobId>, Error>>,
) -> Result<JobId, Error> {
    Ok(ids.await?[0])
}
