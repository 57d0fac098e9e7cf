//! A limit on how long a handle may take.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use super::combine::{Rule, combine};
use crate::error::{Error, ErrorKind};
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::helpers::Helpers;
use crate::sync::Lock;
use crate::task::{Driver, Promise, Stop};
use crate::time::{self, Alarm, Clock, Timekeeper};

struct Countdown {
    alarm: Lock<Option<Alarm>>,
    helpers: Arc<Helpers>,
}

impl Driver for Countdown {
    fn stop(&self, _: Stop) {
        let alarm = self.alarm.lock().take();
        drop(alarm);
    }
}

impl Wake for Promise<(), Countdown> {
    fn wake(self: Arc<Self>) {
        Arc::clone(&self.driver.helpers).run_off_timer(move || self.settle(Ok(())));
    }
}

impl<T: Send + 'static> Handle<T> {
    /// Settles as `TimedOut` `d` from now, and cancels what is unfinished.
    ///
    /// It follows the clock of the pool or limiter behind the handle. The ledger counts the tasks
    /// as `cancelled`; use [`Submitter::timeout`](crate::Submitter::timeout) to limit one task.
    ///
    /// Dropping the new handle drops this one, which cancels a task from `run`. So a bare statement
    /// is a mistake, and the compiler says so:
    ///
    /// ```compile_fail
    /// #![deny(unused_must_use)]
    /// # let pool = millpond::Pool::builder("mail").build().unwrap();
    /// pool.run(|| ()).timeout(std::time::Duration::from_secs(1));
    /// ```
    #[must_use = "dropping this handle drops its inputs; join it, await it or detach it"]
    #[doc(alias = "orTimeout")]
    pub fn timeout(mut self, d: Duration) -> Self {
        if self.is_finished() {
            return self;
        }
        let (input, on_drop) = (self.share(), self.on_drop().outlasting());
        let Timekeeper { clock, helpers } =
            input.timekeeper().unwrap_or_else(|| Timekeeper::new(Clock::Real));
        let countdown = Promise::new(Countdown { alarm: Lock::new(None), helpers });
        let waker = Waker::from(Arc::clone(&countdown));
        *countdown.driver.alarm.lock() = Some(clock.set_alarm(time::after(clock.now(), d), waker));
        let timer =
            Handle::pending(Arc::<Promise<(), Countdown>>::clone(&countdown), OnDrop::Cancel);
        let limited = combine(vec![input, countdown], Rule::Timeout, on_drop, move |first| {
            let _dropped_with_the_input = &timer;
            match first {
                0 => self.take(),
                _ => Err(Error::new(ErrorKind::TimedOut, format!("timed out after {d:?}"))),
            }
        });
        clock.arm();
        limited
    }
}
