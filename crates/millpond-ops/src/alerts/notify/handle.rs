//! The thread that empties one outbox, at the receiver's pace.
//!
//! A timeout, a failed connection, a status of 408, 425, 429 or 5xx, or a service's "busy" or "too
//! many" code is retried after 1, 4, 15, 40 and 60 s, or as `Retry-After` asks, up to ten minutes.
//! Each attempt is signed afresh.
//!
//! A reload keeps the queue and counts of an unchanged notifier. One that is changed or removed
//! sends what it has queued to its old address, up to the first failure.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::channel::{Channel, Failure, Message, News};
use super::clock::Clock;
use super::outbox::Outbox;
use crate::config::printable;
use crate::{Error, ErrorKind, Severity};

/// The waits between attempts. A receiver can be away for two minutes, as in a restart.
const BACKOFF: [u64; 5] = [1, 4, 15, 40, 60];
/// The longest that a receiver may ask to be left alone.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// Characters of a failure's text that are kept.
const LONGEST_ERROR: usize = 300;

/// Dropping it does not wait. The thread sends what is queued, up to the first failure, and ends.
pub(super) struct NotifierHandle(pub(super) Arc<Outbox>);

impl NotifierHandle {
    pub(super) fn start(
        name: &str,
        least: Severity,
        channel: Box<dyn Channel>,
        clock: Clock,
    ) -> Result<Self, Error> {
        let outbox = Arc::new(Outbox::new(name, least, channel.pace(), clock));
        let round = Round { next: outbox.now(), outbox: Arc::clone(&outbox), channel, told: 0 };
        thread::Builder::new().name("millpond-notify".into()).spawn(|| round.run()).map_err(
            |error| {
                Error::new(ErrorKind::Io, format!("notifier {name:?} could not start: {error}"))
            },
        )?;
        Ok(Self(outbox))
    }
}

impl Drop for NotifierHandle {
    fn drop(&mut self) {
        self.0.update(|state| state.closed = true);
    }
}

struct Round {
    outbox: Arc<Outbox>,
    channel: Box<dyn Channel>,
    /// The earliest time for another attempt.
    next: Instant,
    /// How many lost alerts the receiver has been told of.
    told: u64,
}

impl Round {
    fn run(mut self) {
        let resend = self.outbox.pace.resend;
        let mut resend_at = resend.map(|_| self.next);
        // Resting comes first, so that what arrives meanwhile shares the message.
        while self.outbox.rest_until(self.next)
            && let Some(news) = self.outbox.take(resend_at, |waiting| self.channel.fit(waiting))
        {
            resend_at = resend.map(|every| self.outbox.now() + every);
            if !self.carry(&news) {
                break;
            }
        }
        let left = self.outbox.update(|state| state.queued());
        if left > 0 {
            millpond::report!(
                warn,
                notifier = self.outbox.name(),
                left,
                "stopped with alerts undelivered"
            );
        }
    }

    /// Tries until the message arrives or is given up on. False if the thread should end.
    fn carry(&mut self, news: &[News]) -> bool {
        // A resend has no second attempt: the next is on its way.
        let mut backoff = BACKOFF.into_iter().filter(|_| !news.is_empty()).map(Duration::from_secs);
        loop {
            let failure = self.attempt(news).err();
            let asked = failure.as_ref().and_then(|failure| failure.retry);
            let again = asked.and_then(|_| backoff.next());
            let wait =
                asked.max(again).unwrap_or_default().clamp(self.outbox.pace.gap, LONGEST_WAIT);
            self.next = self.outbox.now() + wait;

            let error = failure.map(|failure| {
                printable(&failure.why.chars().take(LONGEST_ERROR).collect::<String>())
            });
            if let Some(error) = &error {
                let (notifier, will_retry) = (self.outbox.name(), again.is_some());
                millpond::report!(
                    warn,
                    notifier,
                    error,
                    will_retry,
                    "alerts could not be delivered"
                );
            }
            let give_up = self.outbox.update(|state| {
                if again.is_none() {
                    let count = if error.is_some() { &mut state.failed } else { &mut state.sent };
                    *count += std::mem::take(&mut state.in_hand) as u64;
                }
                state.error = error;
                state.closed && state.error.is_some()
            });
            if give_up || again.is_none() {
                return !give_up;
            } else if !self.outbox.rest_until(self.next) {
                return false;
            }
        }
    }

    fn attempt(&mut self, news: &[News]) -> Result<(), Failure> {
        let (firing, lost, behind) = self.outbox.update(|state| {
            (Arc::clone(&state.firing), state.dropped + state.failed, state.queued() - news.len())
        });
        let message = Message { news, firing: &firing, missed: lost - self.told, behind };
        catch_unwind(AssertUnwindSafe(|| self.channel.deliver(&message)))
            .unwrap_or_else(|_| Err(Failure::lasting("the notifier panicked")))?;
        self.told = lost;
        Ok(())
    }
}
