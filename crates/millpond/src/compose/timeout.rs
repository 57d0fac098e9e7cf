//! A limit on how long a handle may take.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::combine::{Rule, combine};
use crate::handle::OnDrop;
use crate::sync::{Lock, chores};
use crate::task::{Driver, Promise, Stop};
use crate::time::{self, Alarm};
use crate::{Error, ErrorKind, Handle};

struct Countdown(Lock<Option<Alarm>>);

impl Driver for Countdown {
    fn stop(&self, _: Stop) {
        let alarm = self.0.lock().take();
        drop(alarm);
    }
}

impl Wake for Promise<(), Countdown> {
    fn wake(self: Arc<Self>) {
        chores::off_timer(move || self.settle(Ok(())));
    }
}

impl<T: Send + 'static> Handle<T> {
    /// Settles as `TimedOut` `d` from now, and cancels what is unfinished.
    ///
    /// It follows the clock of the pool or limiter behind the handle. The ledger counts the tasks
    /// as `cancelled`; use [`Submitter::timeout`](crate::Submitter::timeout) to limit one task.
    #[doc(alias = "orTimeout")]
    pub fn timeout(mut self, d: Duration) -> Self {
        if self.is_finished() {
            return self;
        }
        let (input, on_drop) = (self.share(), self.on_drop().outlasting());
        let clock = input.clock().unwrap_or_default();
        let countdown = Promise::new(Countdown(Lock::new(None)));
        let waker = Waker::from(Arc::clone(&countdown));
        *countdown.driver.0.lock() = Some(clock.set_alarm(time::after(clock.now(), d), waker));
        let timer = countdown.handle(OnDrop::Cancel);
        let limited = combine(vec![input, countdown], Rule::First, on_drop, move |first| {
            let _dropped_with_the_input = &timer;
            match first {
                0 => self.take(),
                _ => Err(Error::new(ErrorKind::TimedOut, format!("timed out after {d:?}"))),
            }
        });
        clock.kick();
        limited
    }
}
