//! What happens where two features meet. `.ci/pairs.md` lists every pair, and the test for each.
//!
//! These pairs meet in the worker, which is the same for every store, so they run on SQLite alone.

#[cfg(feature = "tokio")]
mod async_handlers;
mod pools;
mod schedules;

use std::time::SystemTime;

use millpond_store::{Cron, Jobs};

use crate::support::site::Site;
use crate::support::until;

/// A yearly schedule whose next slot is months away.
fn yearly() -> Cron {
    let day = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() / 86_400.0 % 365.25;
    let month = if (90.0..270.0).contains(&day) { 1 } else { 7 };
    Cron::new(&format!("0 3 1 {month} *"), "UTC").unwrap()
}

/// Waits until the only schedule is stored, and then makes that many of its slots due.
fn pass_years(site: &Site, jobs: &Jobs, years: u32) {
    until(|| jobs.schedules().unwrap().len() == 1);
    site.age_schedules("handled_until", years * 8766);
}
