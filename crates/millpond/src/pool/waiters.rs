//! Callers who wait for room, first come first served.
//!
//! Whoever frees room admits the first waiter on the spot, so no wake-up can be lost or stolen.

use std::sync::Arc;
use std::time::Duration;

use super::admission::{Caller, Grow, Offer, Refusal, Room};
use super::reconcile::PoolGuard;
use super::slot::Reservation;
use super::{Slot, Submitter};
use crate::handle::OnDrop;
use crate::join::wait;
use crate::queue::Terms;
use crate::task::{Node, Promise, Seq, frame};
use crate::time::{self, Nanos};
use crate::{Error, ErrorKind};

pub(super) enum Waiter {
    Task {
        offer: Offer,
        /// What a blocked submitter waits on.
        gate: Option<Arc<Promise<()>>>,
        gives_up: Nanos,
    },
    Slot {
        submitter: Submitter,
        terms: Terms,
        promise: Arc<Promise<Slot, Reservation>>,
    },
}

impl Waiter {
    fn terms(&self) -> &Terms {
        match self {
            Self::Task { offer, .. } => &offer.terms,
            Self::Slot { terms, .. } => terms,
        }
    }
}

impl PoolGuard<'_> {
    /// A worker may not: it could be waiting for itself.
    pub(super) fn may_wait(&self) -> bool {
        self.head.waiters.len() < self.head.settings.max_waiters
            && frame::employer() != Some(self.shared().id())
    }

    pub(super) fn wait_for_room(
        mut self,
        mut offer: Offer,
        limit: Duration,
        caller: Caller,
    ) -> Result<(), Error> {
        let (shared, seq) = (self.shared(), self.tail.next_seq());
        offer.entry.set_seq(seq);
        let gate = (caller == Caller::Blocking).then(|| Promise::new(()));
        let gives_up = match gate {
            Some(_) => offer.terms.deadline,
            None => offer.terms.deadline.min(time::after(shared.reporter.clock.now(), limit)),
        };
        self.head.timetable.set_deadline(gives_up, seq);
        self.head.waiters.insert(seq, Waiter::Task { offer, gate: gate.clone(), gives_up });
        drop(self);

        let Some(gate) = gate else { return Ok(()) };
        if !wait::until_settled(gate.latch(), wait::deadline(limit)) {
            let mut pool = shared.lock_all();
            if let Some(Waiter::Task { offer, .. }) = pool.take_waiter(seq) {
                return Err(pool.refuse(offer, Refusal::NoRoom));
            }
        }
        wait::until_settled(gate.latch(), time::NEVER);
        gate.handle(OnDrop::Detach).take()
    }

    pub(super) fn take_waiter(&mut self, seq: Seq) -> Option<Waiter> {
        let waiter = self.head.waiters.remove(&seq)?;
        if let Waiter::Task { gives_up, .. } = waiter {
            self.head.timetable.clear_deadline(gives_up, seq);
        }
        Some(waiter)
    }

    pub(super) fn admit_waiters(&mut self) {
        while let Some((&seq, first)) = self.head.waiters.first_key_value() {
            let room = self.room(first.terms(), Grow::IfAllowed);
            if first.terms().bytes > self.head.settings.queue_bytes {
                self.turn_away(seq, ErrorKind::Full);
            } else if let Some(room) = room {
                self.admit_waiter(seq, room);
            } else {
                return;
            }
        }
    }

    fn admit_waiter(&mut self, seq: Seq, room: Room) {
        match self.take_waiter(seq) {
            Some(Waiter::Task { mut offer, gate, .. }) => {
                offer.entry.tag.since = self.shared().stamp();
                let seq = self.place(offer, room);
                if room == Room::NewThread {
                    self.add_thread(Some(seq));
                }
                if let Some(gate) = gate {
                    self.effects.call(move || gate.settle(Ok(())));
                }
            }
            Some(Waiter::Slot { submitter, promise, .. }) if promise.claim() => {
                let slot = self.grant(submitter, room);
                if room == Room::NewThread {
                    self.add_thread(None);
                }
                self.effects.call(move || promise.fulfil(Ok(slot)));
            }
            _ => {}
        }
    }

    /// Ends a wait without room. False if there is no such waiter.
    pub(super) fn turn_away(&mut self, seq: Seq, why: ErrorKind) -> bool {
        let shared = self.shared().arc();
        let error = move || match why {
            ErrorKind::ShutDown => shared.shut_down(),
            _ => Error::new(
                why,
                format!("pool {:?} had no room: {}", shared.name(), Error::from(why)),
            ),
        };
        match self.take_waiter(seq) {
            None => return false,
            Some(Waiter::Task { offer, gate, .. }) => {
                self.count(&offer);
                self.end(offer.entry, why);
                if let Some(gate) = gate {
                    self.effects.call(move || gate.settle(Err(error())));
                }
            }
            Some(Waiter::Slot { submitter, promise, .. }) => {
                if promise.claim() {
                    self.tail.count_submission(submitter.kind);
                    self.head.ledger.of(submitter.kind).rejected += 1;
                    self.effects.call(move || promise.fulfil(Err(error())));
                }
            }
        }
        true
    }
}
