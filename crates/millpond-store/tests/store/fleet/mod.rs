//! Fleets of real registries, on a real PostgreSQL.

mod budgets;
mod chaos;
mod connections;
mod health;
mod leaving;
mod rollouts;
mod settings;
mod sql;

use std::fs;
use std::path::Path;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use millpond::{Limiter, ManualClock, Pool};
use millpond_ops::Registry;
use millpond_store::{Error, Fleet, FleetStatus};
use tempfile::TempDir;

use crate::support::pgbouncer::PgBouncer;
use crate::support::postgres::Postgres;
use crate::support::{PATIENCE, eventually};

/// Makes a test of each function that takes a URL, both direct and through PgBouncer.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "needs PostgreSQL"]
            fn direct() {
                super::$test(&crate::fleet::database());
            }

            #[test]
            #[ignore = "needs PostgreSQL and PgBouncer"]
            fn pgbouncer() {
                super::$test(&crate::fleet::bounced());
            }
        }
    )*};
}
use on_both;

fn database() -> String {
    Postgres::shared().database()
}

fn bounced() -> String {
    PgBouncer::shared().url(&database())
}

/// An instance whose seconds pass only in [`work`](Self::work).
struct Node {
    registry: Registry,
    clock: ManualClock,
    fleet: Fleet,
    folder: TempDir,
}

/// `more` goes on in `[fleet]`.
fn configure(folder: &Path, url: &str, name: &str, more: &str) -> millpond_ops::RegistryBuilder {
    let text = format!(
        "[pools.orders]\nthreads = 1\nqueue_capacity = 100\nbounds = {{ queue_capacity = [1, 1000] }}\n\
         [limiters.db]\nconcurrency = 1000\n\
         [fleet]\nname = 'shop'\nurl = '{url}'\ninstance = '{name}'\n{more}"
    );
    fs::write(folder.join("millpond.toml"), text).unwrap();
    Registry::builder().file(folder.join("millpond.toml"))
}

impl Node {
    fn join(url: &str, name: &str, more: &str) -> Self {
        let node = Self::start(TempDir::new().unwrap(), url, name, more).unwrap();
        eventually(|| node.fleet.status().ok()?.instances.into_iter().find(|i| i.name == name));
        node
    }

    fn start(folder: TempDir, url: &str, name: &str, more: &str) -> Result<Self, Error> {
        let clock = ManualClock::default();
        let registry = configure(folder.path(), url, name, more).clock(&clock).build().unwrap();
        Ok(Self { fleet: Fleet::join(&registry)?, registry, clock, folder })
    }

    fn stop(self) -> TempDir {
        self.folder
    }

    fn orders(&self) -> Pool {
        self.registry.pool("orders").unwrap()
    }

    fn capacity(&self) -> usize {
        self.orders().settings().queue_capacity
    }

    fn db(&self) -> Limiter {
        self.registry.limiter("db").unwrap()
    }

    fn share(&self) -> usize {
        self.db().snapshot().share.unwrap()
    }

    fn warnings(&self) -> String {
        let health = self.registry.health();
        [health.problems, health.warnings].concat().join("\n")
    }

    /// In each second, fifty tasks arrive at once.
    fn work(&self, seconds: usize) {
        for _ in 0..seconds {
            let gate = Arc::new(RwLock::new(()));
            let shut = gate.write().unwrap();
            let submit = |_| {
                self.orders().submit({
                    let gate = Arc::clone(&gate);
                    move || drop(gate.read())
                })
            };
            let handles = Vec::from_iter((0..50).flat_map(submit));
            drop(shut);
            handles.into_iter().for_each(|handle| handle.join().unwrap());
            self.clock.advance(Duration::from_secs(1));
            self.registry.tick();
        }
    }

    #[track_caller]
    fn sees(&self, holds: impl Fn(&FleetStatus) -> bool) -> FleetStatus {
        let start = Instant::now();
        eventually(|| {
            let status = self.fleet.status();
            assert!(start.elapsed() < PATIENCE * 9 / 10, "it stays at {status:#?}");
            status.ok().filter(&holds)
        })
    }
}
