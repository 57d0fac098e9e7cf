//! Stores the spilled jobs that did not finish in memory, each of them once.

use std::time::{Duration, Instant};

use super::Common;
use crate::Error;
use crate::jobs::store::Receipt;
use crate::outage::Outage;

pub(super) struct Saver {
    /// Of the batch that is being stored, or else of the next.
    receipt: Receipt,
    /// The size of that batch. It may be stored though the store did not say so, and so it is sent
    /// again unchanged.
    rows: Option<usize>,
    is_in_flight: bool,
    outage: Outage,
}

impl Saver {
    pub(super) fn new(longest_pause: Duration) -> Self {
        Self {
            receipt: Receipt { sender: random_sender(), batch: 1 },
            rows: None,
            is_in_flight: false,
            outage: Outage::new("store spilled jobs", longest_pause),
        }
    }

    /// Sends jobs to the store if there are any, or says when it will.
    pub(super) fn save(&mut self, common: &Common, now: Instant) -> Option<Instant> {
        let retry = self.outage.pause_ends(now);
        if !self.is_in_flight && retry.is_none() {
            let rows = common.memory.batch(self.rows);
            if !rows.is_empty() {
                self.rows = Some(rows.len());
                self.is_in_flight = true;
                let reply = common.inbox.reply(|mail, answer| mail.saved = Some(answer.map(drop)));
                common.jobs.insert(rows, Some(self.receipt), reply);
            }
        }
        retry
    }

    pub(super) fn saved(&mut self, common: &Common, answer: Result<(), Error>, now: Instant) {
        self.is_in_flight = false;
        match answer {
            Ok(()) => {
                common.memory.saved(self.rows.take().unwrap_or(0));
                self.receipt.batch += 1;
                self.outage.succeeded(now);
            }
            Err(error) => self.outage.failed(&error, now),
        }
    }
}

/// Its keys come from the system. `fastrand` would give two processes that seed it the same number.
fn random_sender() -> i64 {
    use std::hash::{BuildHasher, RandomState};

    RandomState::new().hash_one(std::process::id()) as i64
}
