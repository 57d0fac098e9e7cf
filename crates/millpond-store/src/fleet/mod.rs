//! Settings and budgets for all the instances of a service. The logic is in `millpond-ops`, and
//! this is its store.

mod json;
mod shares;
mod store;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millpond_ops::Registry;
use millpond_ops::fleet::{self, FleetStore, Identity, Presence};
#[doc(inline)]
pub use millpond_ops::fleet::{
    Budget, Canaries, FleetAction, FleetChange, FleetPool, FleetRevision, FleetStatus, Instance,
    Rollout, Share,
};

use self::store::{PostgresFleet, fleet_names};
use crate::postgres::{Database, LIMIT};
use crate::{Error, ErrorKind};

const MAX_HISTORY: usize = 1000;

/// The instances of one service, and what they share. Its methods block, and a clone is cheap.
///
/// ```no_run
/// let registry = millpond_ops::Registry::from_file("millpond.toml")?;
/// millpond_store::Fleet::join(&registry)?;
/// # Ok::<(), millpond::BoxError>(())
/// ```
///
/// # Settings
///
/// Each instance applies a revision into its own history. A pool takes all of its settings or none,
/// and [`status`](Self::status) says why it refused, as when its bounds have changed since.
///
/// The status and each instance's health warn if a key or budget that the fleet sets has since been
/// edited in the config, if the configs differ on a budget, or if different programs have a pool of
/// the same name. Outside a deploy, the last two suggest that two services share one fleet name.
///
/// # Rollouts
///
/// A guard with no canaries makes every instance a canary. Of two processes with one name, only the
/// one that reported last is chosen. If every canary's pool is changed again meanwhile, the rollout
/// is left for you to decide. After losing the database, an instance decides nothing for a lease,
/// which gives the canaries time to return.
///
/// # Budgets
///
/// Modest demands are met in full, and the other instances get equal parts. A permit is granted
/// again only when its holder has given it up, or the holder's lease has ended. Where configs
/// differ, the least `floor` holds.
///
/// Dead instances hold at most their floors, and cannot hear that a budget was lowered. If their
/// floors would take nearly all of it, the living still get a permit each, up to half of the
/// budget.
///
/// A process that starts after a crash earns its share over two leases, or until the lease of a
/// long-running predecessor has ended. Meanwhile it gets what others do not want, but no floor, so
/// an instance beside a crash loop keeps about half. This acts at once if the process keeps its
/// name, and otherwise after 2.5 s.
///
/// The example `fleet_budget` shows a budget holding, against a database of yours.
#[derive(Clone, Debug)]
pub struct Fleet {
    store: Arc<PostgresFleet>,
    /// `None` for a fleet that was only opened.
    presence: Option<Arc<Presence>>,
}

impl Fleet {
    /// Makes this process an instance of the fleet in the config's `[fleet]`, until it
    /// [leaves](Self::leave). Limiters with budgets give no permits before this call.
    ///
    /// It waits up to three seconds for the fleet's settings and its first shares. A database that
    /// cannot be reached is no error: the instance starts on its last good settings and keeps
    /// trying. One that refuses it, as for a wrong password, is.
    ///
    /// Before this call, the callers of a limiter with a budget wait, and are refused after 10 s. A
    /// file at the `cache` path that is not a cache is left alone, with a warning. An instance is
    /// unhealthy as soon as a call to the database fails or times out.
    pub fn join(registry: &Registry) -> Result<Self, Error> {
        let me = Identity::of(registry)?;
        let database = Database::new(me.url())?;
        let store = Arc::new(PostgresFleet::new(database.clone(), me.fleet(), LIMIT));
        let heartbeats = PostgresFleet::new(database, me.fleet(), me.period());
        Ok(Self { store, presence: Some(fleet::join(registry, me, heartbeats)?) })
    }

    /// Opens a fleet to look at it or change it, without joining. Some instance must have joined.
    pub fn open(url: &str, name: &str) -> Result<Self, Error> {
        let database = Database::new(url)?;
        let names = fleet_names(&database)?;
        if !names.iter().any(|known| known == name) {
            let advice = fleet::suggest(name, names.iter().map(String::as_str));
            let message = format!("{} has no fleet {name:?}; {advice}", database.place());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(Self { store: Arc::new(PostgresFleet::new(database, name, LIMIT)), presence: None })
    }

    /// The names of the fleets in a database.
    pub fn names(url: &str) -> Result<Vec<String>, Error> {
        fleet_names(&Database::new(url)?)
    }

    /// Takes this process out of the fleet. Its limiters with budgets refuse callers from then on,
    /// and each permit that is out goes to the other instances when it is returned.
    ///
    /// It is true once they have all been given back, and false if `timeout` came first or the
    /// database could not be told. Leaving goes on after a timeout. `Registry::close`, dropping the
    /// registry and a normal exit all leave too. For a fleet that was only opened, it does nothing.
    ///
    /// `Registry::close` leaves last, so tasks get permits for the whole of their grace.
    pub fn leave(&self, timeout: Duration) -> bool {
        self.presence.as_ref().is_none_or(|presence| presence.leave(timeout))
    }

    /// Its instances, pools, budgets and rollout, now.
    pub fn status(&self) -> Result<FleetStatus, Error> {
        fleet::status(&*self.store, &self.store.name)
    }

    /// Its last `limit` revisions, at most 1,000, newest first.
    pub fn history(&self, limit: usize) -> Result<Vec<FleetRevision>, Error> {
        if limit > MAX_HISTORY {
            let message = format!("at most {MAX_HISTORY} revisions are listed, not {limit}");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.store.revisions(None, limit)
    }

    /// Adds a revision, and gives it. It is `Invalid` if a live instance would refuse it, and
    /// `Conflict` if another change came first or there is nothing to change.
    ///
    /// ```no_run
    /// use millpond_store::{Canaries, Fleet, FleetChange};
    ///
    /// let fleet = Fleet::open("postgres://ops@db/shop", "orders")?;
    /// let change = FleetChange::to("orders").set("max_threads", 32).reason("sale starts at noon");
    /// fleet.apply(change.canaries(Canaries::Percent(10)))?;
    /// # Ok::<(), millpond::BoxError>(())
    /// ```
    pub fn apply(&self, change: FleetChange) -> Result<FleetRevision, Error> {
        fleet::apply(&*self.store, change)
    }

    /// Frees the floors of the silent processes with this name or id, and gives the permits that
    /// were freed, by budget. It is `Conflict` if only live ones have the name.
    ///
    /// Be sure that they are dead. One that is only cut off goes on using its floor, beyond the
    /// budget.
    pub fn forget(&self, instance: &str) -> Result<BTreeMap<String, u32>, Error> {
        fleet::forget(&*self.store, instance)
    }
}
