//! The public face of a limiter.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::SystemTime;

use super::callers::{Caller, Callers};
use super::quota::Quota;
use super::settings::LimiterSettings;
use super::snapshot::LimiterSnapshot;
use super::state::{Permit, Shared};
use crate::error::Error;
use crate::handle::Handle;
use crate::metrics::Feeder;
use crate::name::check_name;
use crate::time::Clock;

/// A named limit on one resource, such as a database. Clones share it.
///
/// It bounds how many [`Permit`]s are out and how fast they go out. Waiters are served in order, and
/// nobody passes them. A wait inside a task shows in that pool's
/// [`limiter_waits`](crate::Snapshot::limiter_waits).
///
/// ```
/// use std::time::Duration;
///
/// let database = millpond::Limiter::new("orders-db", 20);
/// let permit = database.acquire().timeout(Duration::from_millis(200)).join()?; // Or `.await`.
/// assert_eq!(database.snapshot().in_use, 1);
/// drop(permit);
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "Semaphore", alias = "RateLimiter", alias = "Bulkhead")]
pub struct Limiter {
    shared: Arc<Shared>,
    _owner: Arc<Owner>,
}

/// Lives for as long as somebody can change the settings.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.disown();
    }
}

impl Limiter {
    /// At most `concurrency` permits at once. The builder adds a rate and a bound on waiters.
    ///
    /// # Panics
    ///
    /// If the name is empty or has a control character. The builder gives an error instead.
    #[track_caller]
    pub fn new(name: impl Into<String>, concurrency: usize) -> Self {
        let name: String = name.into();
        if let Err(invalid) = check_name("limiter", &name) {
            panic!("{invalid}");
        }
        let settings = LimiterSettings { concurrency, ..LimiterSettings::DEFAULT };
        Self::of(Shared::new(name, Clock::Real, settings))
    }

    pub(super) fn of(shared: Arc<Shared>) -> Self {
        Self { _owner: Arc::new(Owner(Arc::clone(&shared))), shared }
    }

    /// A permit now, or `Full`.
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Result<Permit, Error> {
        let caller = Caller::current(Location::caller());
        self.shared.permit_now(caller).map_err(|_| self.shared.refuse())
    }

    /// Waits its turn: join it, await it or add a `timeout`. Dropping it gives up the place.
    ///
    /// It is `Full` beyond `max_waiters`. It is `ShutDown` if its turn can never come, as when the
    /// last clone of a limiter is dropped at a `concurrency` of 0. It is `Expired` at the limiter's
    /// `deadline`, or once it is shed because too little of that, or of its task's time, is left.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn acquire(&self) -> Handle<Permit> {
        self.acquire_as(Caller::current(Location::caller()))
    }

    /// [`acquire`](Self::acquire) on behalf of a job, whose handler was given at `location`.
    #[doc(hidden)]
    pub fn acquire_for_job(
        &self,
        kind: &'static str,
        location: &'static Location<'static>,
    ) -> Handle<Permit> {
        self.acquire_as(Caller::job(kind, location))
    }

    #[inline]
    pub(super) fn acquire_as(&self, caller: Caller) -> Handle<Permit> {
        match self.shared.permit_now(caller) {
            Ok(permit) => Ok(permit).into(),
            Err(caller) => self.shared.line_up(caller),
        }
    }

    /// Who holds its permits now, oldest first. A permit stays with whoever asked for it, even if it
    /// has since been passed on.
    ///
    /// ```
    /// let database = millpond::Limiter::new("orders-db", 20);
    /// let _permit = database.try_acquire()?;
    /// for callers in database.holders() {
    ///     println!("{} from {}, for up to {:?}", callers.count, callers.location, callers.oldest);
    /// }
    /// # Ok::<(), millpond::Error>(())
    /// ```
    pub fn holders(&self) -> Vec<Callers> {
        self.shared.holders()
    }

    /// Who waits for a permit now, oldest first.
    pub fn waiters(&self) -> Vec<Callers> {
        self.shared.waiters()
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// The settings in force.
    pub fn settings(&self) -> LimiterSettings {
        self.shared.settings()
    }

    /// Applies all of the edit or none, and returns the old settings.
    ///
    /// `edit` runs with no lock held, and again if another change came first.
    pub fn reconfigure(
        &self,
        mut edit: impl FnMut(&mut LimiterSettings),
    ) -> Result<LimiterSettings, Error> {
        loop {
            let old = self.settings();
            let mut new = old.clone();
            edit(&mut new);
            new.check(self.name())?;
            if self.shared.replace_settings(&old, new) {
                return Ok(old);
            }
        }
    }

    /// When [`reconfigure`](Self::reconfigure) last succeeded.
    #[doc(hidden)]
    pub fn reconfigured_at(&self) -> Option<SystemTime> {
        self.shared.reconfigured_at()
    }

    /// [`Tuning::limit`](crate::Tuning::limit), for less than the cost of a snapshot.
    #[doc(hidden)]
    pub fn adaptive_limit(&self) -> Option<usize> {
        self.shared.adaptive_limit()
    }

    /// Holds an adaptive limit still while a change is being judged, or lets it move again.
    #[doc(hidden)]
    pub fn set_guarded(&self, is_guarded: bool) {
        self.shared.set_guarded(is_guarded);
    }

    /// Puts it under a [`Quota`], which allows nothing until its first grant.
    ///
    /// It is `Invalid` while the limiter has one already.
    #[doc(hidden)]
    pub fn quota(&self) -> Result<Quota, Error> {
        self.shared.begin_quota().map(|()| Quota(Arc::clone(&self.shared)))
    }

    /// Lets a job worker report the jobs that wait in their store for a permit.
    #[doc(hidden)]
    pub fn feeder(&self) -> Feeder {
        self.shared.feeders.add()
    }

    /// Gauges and cumulative counters.
    pub fn snapshot(&self) -> LimiterSnapshot {
        self.shared.snapshot()
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter").field("name", &self.name()).finish_non_exhaustive()
    }
}
