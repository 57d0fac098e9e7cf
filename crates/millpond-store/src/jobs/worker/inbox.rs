//! How every other thread reaches the coordinator. Posting never waits for it.

use std::mem;
use std::sync::{Arc, Condvar, PoisonError};
use std::task::Wake;
use std::time::{Duration, Instant};

use futures_channel::oneshot;

use super::closing::{Deadlines, WorkerReport};
use crate::Error;
use crate::jobs::exchange::{Exchanged, Lease, Outcome};
use crate::lock::Lock;
use crate::reply::Reply;

#[derive(Default)]
pub(super) struct Inbox {
    state: Lock<State>,
    posted: Condvar,
}

#[derive(Default)]
struct State {
    mail: Mail,
    /// The most urgent post in `mail`.
    urgency: Option<Urgency>,
    /// While the coordinator sleeps, the least that wakes it.
    wakes_for: Option<Urgency>,
    was_closed: bool,
    report: Option<WorkerReport>,
    closers: Vec<oneshot::Sender<WorkerReport>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// Nothing can be done about it until the exchange in flight is answered.
    Routine,
    Pressing,
}

#[derive(Default)]
pub(super) struct Mail {
    /// There may be jobs to claim.
    pub(super) is_woken: bool,
    /// Jobs that wait for the store to know that they are starting.
    pub(super) announced: Vec<Lease>,
    /// With how long each one's handler ran, if it did.
    pub(super) ended: Vec<(Lease, Outcome, Option<Duration>)>,
    pub(super) exchanged: Option<Result<Exchanged, Error>>,
    /// The answer for a batch of spilled jobs.
    pub(super) saved: Option<Result<(), Error>>,
    pub(super) close: Option<Deadlines>,
}

impl Inbox {
    pub(super) fn post(&self, urgency: Urgency, write: impl FnOnce(&mut Mail)) {
        let mut state = self.state.lock();
        write(&mut state.mail);
        state.urgency = state.urgency.max(Some(urgency));
        let wake = state.wakes_for.take_if(|least| urgency >= *least).is_some();
        drop(state);
        if wake {
            self.posted.notify_one();
        }
    }

    /// Sleeps until `deadline`, or a post of at least this urgency. It may return sooner.
    pub(super) fn collect(&self, deadline: Instant, least: Urgency) -> Mail {
        let mut state = self.state.lock();
        let patience = deadline.saturating_duration_since(Instant::now());
        if state.urgency < Some(least) && !patience.is_zero() {
            state.wakes_for = Some(least);
            let woken = self.posted.wait_timeout(state, patience);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.urgency = None;
        state.wakes_for = None;
        mem::take(&mut state.mail)
    }

    /// A reply whose answer `file` puts in the mail.
    pub(super) fn reply<T: 'static>(
        self: &Arc<Self>,
        file: fn(&mut Mail, Result<T, Error>),
    ) -> Reply<T> {
        let inbox = Arc::clone(self);
        Reply::new(move |answer| inbox.post(Urgency::Pressing, |mail| file(mail, answer)))
    }

    pub(super) fn close(&self, deadlines: Deadlines) {
        self.state.lock().was_closed = true;
        self.post(Urgency::Pressing, |mail| mail.close = Some(deadlines.or_sooner(mail.close)));
    }

    pub(super) fn was_closed(&self) -> bool {
        self.state.lock().was_closed
    }

    pub(super) fn has_report(&self) -> bool {
        self.state.lock().report.is_some()
    }

    /// Ready once the worker has closed.
    pub(super) fn report(&self) -> impl Future<Output = WorkerReport> + use<> {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.state.lock();
        match state.report.clone() {
            Some(report) => drop(sender.send(report)),
            None => state.closers.push(sender),
        }
        async { receiver.await.unwrap_or_default() }
    }

    pub(super) fn publish(&self, report: &WorkerReport) {
        let closers = {
            let mut state = self.state.lock();
            state.report = Some(report.clone());
            mem::take(&mut state.closers)
        };
        closers.into_iter().for_each(|closer| drop(closer.send(report.clone())));
    }
}

/// The store's waker.
impl Wake for Inbox {
    fn wake(self: Arc<Self>) {
        self.post(Urgency::Routine, |mail| mail.is_woken = true);
    }
}
