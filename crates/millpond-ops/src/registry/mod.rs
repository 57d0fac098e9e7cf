//! Owns named pools and limiters, samples them, and is the only one to retune them.
//!
//! Changes take turns, under `Inner::desk`. That is the one lock held while a pool is retuned, which
//! can run user code, and no reader needs it: the registry answers however stuck a pool is.

mod alerting;
mod background;
mod close;
mod desk;
mod entry;
mod fleet;
mod follow;
mod foreign;
mod insight;
mod jobs;
mod notify;
mod reload;
mod sampler;
mod scrape;
mod status;

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, SystemTime};

use millpond::{Limiter, ManualClock, Pool};

pub use close::CloseReport;
pub(crate) use desk::{Desk, Hook};
pub(crate) use entry::Entry;
pub(crate) use fleet::Place;
pub(crate) use follow::Follower;
use foreign::Watched;
pub use foreign::{DownstreamGauge, Executor, ExecutorReading};
use sampler::Sampler;
pub use status::{ExecutorStatus, Health, Overview, RunningTask, SourceHealth, Status};

use crate::alerts::Notifiers;
use crate::config::closest;
use crate::lock::Lock;
use crate::settings::Subject;
use crate::{Change, Error, ErrorKind, Receipt, Revision, Window};

/// Named pools and limiters, with their config, samples and history. Clones share it.
///
/// It samples every second on a thread of its own. Dropping the last clone stops that and the admin
/// server, without waiting; a pool goes on for as long as the program has a clone of it.
#[derive(Clone)]
pub struct Registry(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) desk: Lock<Desk>,
    pub(crate) follower: Lock<Option<Follower>>,
    pub(crate) fleet: Lock<Place>,
    entries: Lock<BTreeMap<String, Arc<Entry>>>,
    executors: Lock<BTreeMap<String, Arc<Watched>>>,
    gauges: Lock<Vec<Arc<DownstreamGauge>>>,
    queues: jobs::Queues,
    sampler: Lock<Sampler>,
    health: Lock<Health>,
    alerting: alerting::Alerting,
    pub(crate) notifiers: Notifiers,
    /// The pools' clock and the time of day, if a test moves them.
    manual: Option<(ManualClock, Lock<SystemTime>)>,
    /// What stops a background thread when it is dropped.
    attached: Lock<Vec<Box<dyn Send>>>,
    pub(crate) admin_address: OnceLock<SocketAddr>,
    #[cfg(feature = "metrics")]
    publisher: crate::export::Publisher,
}

/// A registry, for a thread that must not keep it alive.
#[derive(Clone, Debug)]
pub(crate) struct WeakRegistry(Weak<Inner>);

impl WeakRegistry {
    pub(crate) fn upgrade(&self) -> Option<Registry> {
        self.0.upgrade().map(Registry)
    }
}

impl Registry {
    pub(crate) fn new(desk: Desk, clock: Option<ManualClock>) -> Self {
        Self(Arc::new(Inner {
            desk: Lock::new(desk),
            follower: Lock::default(),
            fleet: Lock::default(),
            entries: Lock::default(),
            executors: Lock::default(),
            gauges: Lock::default(),
            queues: jobs::Queues::new(clock.is_some()),
            sampler: Lock::new(Sampler::new()),
            health: Lock::default(),
            alerting: alerting::Alerting::default(),
            notifiers: Notifiers::new(clock.is_some()),
            manual: clock.map(|clock| (clock, Lock::new(SystemTime::now()))),
            attached: Lock::default(),
            admin_address: OnceLock::new(),
            #[cfg(feature = "metrics")]
            publisher: crate::export::Publisher::default(),
        }))
    }

    /// The pool of that name. Every call gives the same one.
    pub fn pool(&self, name: &str) -> Result<Pool, Error> {
        self.hand_out(name, "pool", |subject| subject.pool().cloned())
    }

    /// The limiter of that name. Every call gives the same one.
    pub fn limiter(&self, name: &str) -> Result<Limiter, Error> {
        self.hand_out(name, "limiter", |subject| match subject {
            Subject::Limiter(limiter) => Some(limiter.clone()),
            Subject::Pool(_) => None,
        })
    }

    /// Adds a pool that was built in code. The config then governs it too, from this call on.
    ///
    /// It takes the place of one that the config describes, unless [`pool`](Self::pool) has already
    /// given that out. Otherwise a name that is taken is a `Conflict`.
    pub fn register(&self, pool: &Pool) -> Result<(), Error> {
        self.enrol(Subject::Pool(pool.clone()))
    }

    /// [`register`](Self::register) for a limiter.
    pub fn register_limiter(&self, limiter: &Limiter) -> Result<(), Error> {
        self.enrol(Subject::Limiter(limiter.clone()))
    }

    /// Checks a change against the bounds, the pool and the revision, then applies and records it.
    ///
    /// It waits for the history file, if there is one, to reach the disk. Do not call it from an
    /// observer or a thread spawner, which another change may be running.
    pub fn apply(&self, change: Change) -> Result<Receipt, Error> {
        self.apply_change(&change)
    }

    /// The last 200 revisions of a pool or limiter, oldest first.
    pub fn history(&self, name: &str) -> Result<Vec<Revision>, Error> {
        Ok(self.entry(name)?.history.lock().records.iter().cloned().collect())
    }

    /// The samples of a pool, limiter or executor: one a second, for the last 16 minutes.
    pub fn window(&self, name: &str) -> Result<Window, Error> {
        let executor = self.0.executors.lock().get(name).cloned();
        match executor {
            Some(executor) => Ok(executor.series.lock().window.clone()),
            None => Ok(self.entry(name)?.series.lock().window.clone()),
        }
    }

    /// Where the config's `[admin]` server listens, which matters if it asked for port 0.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.0.admin_address.get().copied()
    }

    /// For a registry on a [manual clock](crate::RegistryBuilder::clock): moves that by a second,
    /// reads the job queues and the config source, samples, and ends the guards and overrides that
    /// are due.
    ///
    /// Any other registry does all that by itself, and this does nothing.
    pub fn tick(&self) {
        let Some((clock, time_of_day)) = &self.0.manual else { return };
        clock.advance(SECOND);
        *time_of_day.lock() += SECOND;
        self.0.notifiers.advance(SECOND);
        self.0.queues.tick();
        self.sample();
        self.poll_source();
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.0.manual.as_ref().map_or_else(SystemTime::now, |(_, time)| *time.lock())
    }

    pub(crate) fn downgrade(&self) -> WeakRegistry {
        WeakRegistry(Arc::downgrade(&self.0))
    }

    /// Keeps `guard` until the registry is dropped.
    pub(crate) fn attach(&self, guard: impl Send + 'static) {
        self.0.attached.lock().push(Box::new(guard));
    }

    /// In order of name.
    pub(crate) fn entries(&self) -> Vec<Arc<Entry>> {
        self.0.entries.lock().values().cloned().collect()
    }

    pub(crate) fn entry(&self, name: &str) -> Result<Arc<Entry>, Error> {
        let entries = self.0.entries.lock();
        entries.get(name).cloned().ok_or_else(|| not_found("pool or limiter", name, &entries))
    }

    fn hand_out<T>(
        &self,
        name: &str,
        what: &str,
        pick: impl Fn(&Subject) -> Option<T>,
    ) -> Result<T, Error> {
        let entries = self.0.entries.lock();
        let entry = entries.get(name).ok_or_else(|| not_found(what, name, &entries))?;
        let picked = pick(&entry.subject).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("{} is not a {what}", entry.subject.title()))
        })?;
        entry.mark_in_use();
        Ok(picked)
    }
}

const SECOND: Duration = Duration::from_secs(1);

fn not_found(what: &str, name: &str, entries: &BTreeMap<String, Arc<Entry>>) -> Error {
    /// The most names that a message lists or the most characters that it repeats.
    const SHOWN: (usize, usize) = (12, 100);

    let hint = match closest(name, entries.keys().map(String::as_str)) {
        Some(similar) => format!("did you mean {similar:?}?"),
        None if entries.is_empty() => "there are none".to_owned(),
        None => {
            let names: Vec<_> = entries.keys().take(SHOWN.0).map(|n| format!("{n:?}")).collect();
            let more = if entries.len() > SHOWN.0 { " and more" } else { "" };
            format!("the names are {}{more}", names.join(", "))
        }
    };
    let name: String = name.chars().take(SHOWN.1).collect();
    Error::new(ErrorKind::NotFound, format!("no {what} is named {name:?}; {hint}"))
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.entries.lock().keys().cloned().collect();
        f.debug_struct("Registry").field("names", &names).finish_non_exhaustive()
    }
}
