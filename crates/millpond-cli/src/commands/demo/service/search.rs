//! Searches, on a modelled server whose queries change in cost.
//!
//! Each search goes to two pools, each with a server of its own. One pool is adaptive and the other
//! has a fixed size, so that the console shows them side by side.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use millpond::Pool;

/// The share by which queries slow for each further set of callers that the server cannot serve.
const THRASH: f64 = 0.3;

/// What a query costs the server. With each of these, it can answer 400 a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    /// The queries that it can work on at once.
    at_once: usize,
    time: Duration,
}

impl Cost {
    pub(crate) const USUAL: Self = Self { at_once: 12, time: Duration::from_millis(30) };
    /// Queries mostly wait for a remote disk, so many can be under way.
    pub(crate) const WAITING: Self = Self { at_once: 80, time: Duration::from_millis(200) };
    /// Queries only compute, on the server's four cores.
    pub(crate) const COMPUTING: Self = Self { at_once: 4, time: Duration::from_millis(10) };
}

#[derive(Debug)]
pub(crate) struct Search {
    /// Each pool, with the queries that its server has in hand.
    sides: [(Pool, Arc<AtomicUsize>); 2],
    cost: Mutex<Cost>,
}

impl Search {
    pub(super) fn new(pools: [Pool; 2]) -> Self {
        Self { sides: pools.map(|pool| (pool, Arc::default())), cost: Mutex::new(Cost::USUAL) }
    }

    pub(crate) fn set_cost(&self, cost: Cost) {
        *self.cost.lock().unwrap_or_else(PoisonError::into_inner) = cost;
    }

    /// Nobody reads the answers: the pools' ledgers count every outcome.
    pub(crate) fn send(&self) {
        let cost = *self.cost.lock().unwrap_or_else(PoisonError::into_inner);
        for (pool, in_hand) in &self.sides {
            let in_hand = Arc::clone(in_hand);
            drop(pool.task("search").execute(move || query(cost, &in_hand)));
        }
    }
}

fn query(Cost { at_once, time }: Cost, in_hand: &AtomicUsize) {
    let crowding = ((in_hand.fetch_add(1, Relaxed) + 1) as f64 / at_once as f64).max(1.0);
    let slowdown = crowding * (1.0 + THRASH * (crowding - 1.0));
    thread::sleep(time.mul_f64(slowdown * (0.5 + fastrand::f64())));
    in_hand.fetch_sub(1, Relaxed);
}
