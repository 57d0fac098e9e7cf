//! Settings and budgets for all the instances of a service. PostgreSQL does the coordinating.

mod change;
mod member;
mod revision;
mod roster;
mod status;

use std::sync::Arc;

use millpond_ops::Registry;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::change::{Canaries, FleetChange};
pub use self::status::{Budget, FleetPool, FleetStatus, Instance, Share};
use crate::postgres::{Database, LIMIT, Schema};
use crate::setup::Setup;
use crate::{Error, ErrorKind};
pub use millpond_ops::fleet::{FleetAction, FleetRevision, Rollout};

static SCHEMA: Schema = Schema { component: "fleet", steps: &[include_str!("1.sql")] };

const MAX_HISTORY: usize = 1000;

/// The instances of one service, and what they share. Its methods block, and a clone is cheap.
///
/// ```no_run
/// let registry = millpond_ops::Registry::from_file("millpond.toml")?;
/// millpond_store::Fleet::join(&registry)?;
/// # Ok::<(), millpond::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fleet {
    database: Database,
    name: Arc<str>,
}

impl Fleet {
    /// Makes this process an instance of the fleet in the config's `[fleet]`, until the registry
    /// is dropped. Call it before taking work, since no budget holds until then.
    ///
    /// It waits up to three seconds for the fleet's settings and its first shares. A database that
    /// cannot be reached is no error: the instance starts on its last good settings and keeps
    /// trying. One that refuses it, as for a wrong password, is.
    pub fn join(registry: &Registry) -> Result<Self, Error> {
        member::join(registry)
    }

    /// Opens a fleet to look at it or change it, without joining. Some instance must have joined.
    pub fn open(url: &str, name: &str) -> Result<Self, Error> {
        let database = Database::new(url)?;
        let names = names(&database)?;
        if !names.iter().any(|known| known == name) {
            let advice = millpond_ops::fleet::suggest(name, names.iter().map(String::as_str));
            let message = format!("{} has no fleet {name:?}; {advice}", database.place());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(Self { database, name: name.into() })
    }

    /// The names of the fleets in a database.
    pub fn names(url: &str) -> Result<Vec<String>, Error> {
        names(&Database::new(url)?)
    }

    /// Its instances, pools, budgets and rollout, now.
    pub fn status(&self) -> Result<FleetStatus, Error> {
        let name = Arc::clone(&self.name);
        self.database.wait(LIMIT, async move |db| status::read(db, &name).await)
    }

    /// Its last `limit` revisions, at most 1,000, newest first.
    pub fn history(&self, limit: usize) -> Result<Vec<FleetRevision>, Error> {
        if limit > MAX_HISTORY {
            let message = format!("at most {MAX_HISTORY} revisions are listed, not {limit}");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let name = Arc::clone(&self.name);
        self.database.wait(LIMIT, async move |db| revision::up_to(db, &name, None, limit).await)
    }

    /// Adds a revision, and gives it. Each instance then applies it within its own bounds, or
    /// refuses it and says why in [`status`](Self::status).
    ///
    /// It is `Conflict` if another change came first, or if there is nothing to change.
    pub fn apply(&self, change: FleetChange) -> Result<FleetRevision, Error> {
        let name = Arc::clone(&self.name);
        self.database.wait(LIMIT, async move |db| change.carry_out(db, &name).await)
    }
}

fn names(database: &Database) -> Result<Vec<String>, Error> {
    database.migrate(&SCHEMA, Setup::NOTHING)?;
    let sql = "SELECT fleet FROM millpond.fleet_revisions
               UNION SELECT fleet FROM millpond.fleet_instances ORDER BY 1";
    database.wait(LIMIT, async |db| {
        db.query(sql, &[]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    })
}

fn to_json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Other, error.to_string()))
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|error| {
        let message =
            format!("the fleet's tables hold a row that this version cannot read: {error}");
        Error::new(ErrorKind::Unreadable, message)
    })
}

fn from_ops(error: millpond_ops::Error) -> Error {
    let kind = match error.kind() {
        millpond_ops::ErrorKind::NotFound => ErrorKind::NotFound,
        millpond_ops::ErrorKind::Conflict => ErrorKind::Conflict,
        millpond_ops::ErrorKind::Io => ErrorKind::Other,
        _ => ErrorKind::Invalid,
    };
    Error::new(kind, error.to_string())
}
