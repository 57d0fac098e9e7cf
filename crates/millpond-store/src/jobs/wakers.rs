//! Tells this process's workers that there may be work. It is a hint: they also poll.

use std::sync::{Arc, Weak};
use std::task::Waker;

use crate::lock::Lock;

#[derive(Debug, Default)]
pub(super) struct Wakers(Lock<Vec<Weak<Waker>>>);

impl Wakers {
    /// `waker` is woken by each `wake_all` until it is dropped.
    pub(super) fn add(&self, waker: &Arc<Waker>) {
        let mut wakers = self.0.lock();
        wakers.retain(|waker| waker.strong_count() > 0);
        wakers.push(Arc::downgrade(waker));
    }

    pub(super) fn has_worker(&self) -> bool {
        self.0.lock().iter().any(|waker| waker.strong_count() > 0)
    }

    pub(super) fn wake_all(&self) {
        let wakers: Vec<Arc<Waker>> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        wakers.iter().for_each(|waker| waker.wake_by_ref());
    }
}
