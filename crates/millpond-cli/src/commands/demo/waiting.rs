//! Customers who wait for an answer, and hang up when they have waited long enough.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use millpond::Handle;

struct Customer {
    leaves_at: Instant,
    answer: Pin<Box<dyn Future<Output = ()> + Send>>,
}

impl Customer {
    fn still_waits(&mut self) -> bool {
        let answer = self.answer.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        answer.is_pending() && Instant::now() < self.leaves_at
    }
}

#[derive(Default)]
pub(super) struct WaitingRoom(Mutex<Vec<Customer>>);

impl WaitingRoom {
    /// Awaits `handle`, as a web server would, for no longer than `patience`.
    pub(super) fn wait_for<T: Send + 'static>(&self, handle: Handle<T>, patience: Duration) {
        let answer = Box::pin(async { drop(handle.await) });
        let mut customer = Customer { leaves_at: Instant::now() + patience, answer };
        if customer.still_waits() {
            self.customers().push(customer);
        }
    }

    /// Lets go of those who have their answer, or no more patience.
    pub(super) fn sweep(&self) {
        self.customers().retain_mut(Customer::still_waits);
    }

    fn customers(&self) -> MutexGuard<'_, Vec<Customer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for WaitingRoom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("WaitingRoom").field(&self.customers().len()).finish()
    }
}
