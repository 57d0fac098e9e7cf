//! What goes wrong. Each fault is done to the service from outside, and the registry is not told.

use std::fmt;
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use clap::ValueEnum;
use millpond::{BoxError, Handle, Permit};
use millpond_ops::{Change, Registry};

use super::service::{DATABASE, EXPORTS, LOGINS, ORDERS, SEARCH, Service, Store};
use super::traffic::Traffic;

pub(super) const GUARD: Duration = Duration::from_secs(10);
/// The config can be edited to allow any number of connections.
const MOST_HOARDED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scenario {
    /// No fault
    Steady,
    /// Far more orders arrive
    Surge,
    /// Far more orders arrive, from customers who hang up after 500ms
    ImpatientCallers,
    /// One shop sends more orders than the whole pool can take
    NoisyTenant,
    /// An index is dropped, so a query scans its table
    SlowQuery,
    /// A batch job takes all of the database's connections but one
    ExhaustedDatabase,
    /// A flood of logins needs more hashing than the CPUs can do
    CpuSaturation,
    /// A lock that exports need is never released
    StuckTask,
    /// A pool is cut to one thread, under a guard
    BadChange,
    /// Searches pour into an adaptive pool and a fixed one, and their cost changes twice
    SelfTuning,
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// A fault in force.
#[derive(Debug)]
pub(super) enum Fault<'a> {
    None,
    Flood(&'a AtomicBool),
    NoIndex(&'a Service),
    Hoard(Vec<Handle<Permit>>),
    Lock(MutexGuard<'a, File>),
    /// Its revision. Undoing it is up to the guard.
    Change(u64),
}

impl Scenario {
    /// The pool that it is aimed at.
    pub(super) fn pool(self) -> &'static str {
        match self {
            Self::CpuSaturation => LOGINS,
            Self::StuckTask => EXPORTS,
            Self::SelfTuning => SEARCH,
            _ => ORDERS,
        }
    }

    /// What is done, and never what comes of it.
    pub(super) fn story(self) -> &'static str {
        match self {
            Self::Steady => "The usual traffic goes on.",
            Self::Surge => "A sale begins, and orders pour in.",
            Self::ImpatientCallers => "Orders pour in from an app that gives up after 500ms.",
            Self::NoisyTenant => "One shop imports all of its old orders at once.",
            Self::SlowQuery => "A migration drops an index.",
            Self::ExhaustedDatabase => "A batch job hoards the database's connections.",
            Self::CpuSaturation => "A bot starts guessing passwords.",
            Self::StuckTask => "A backup locks the report file, and hangs.",
            Self::BadChange => "An operator shrinks a pool, under a guard.",
            Self::SelfTuning => "Searches pour in. One pool is adaptive, and its twin is not.",
        }
    }

    pub(super) fn inject<'a>(
        self,
        registry: &Registry,
        service: &'a Service,
        traffic: &'a Traffic,
    ) -> Result<Fault<'a>, BoxError> {
        let flood = |switch: &'a AtomicBool| {
            switch.store(true, Relaxed);
            Fault::Flood(switch)
        };
        Ok(match self {
            Self::Steady => Fault::None,
            Self::Surge => flood(&traffic.flood_orders),
            Self::ImpatientCallers => flood(&traffic.flood_impatiently),
            Self::NoisyTenant => flood(&traffic.flood_from_one_shop),
            Self::CpuSaturation => flood(&traffic.flood_logins),
            Self::SelfTuning => flood(&traffic.flood_searches),
            Self::SlowQuery => {
                service.database.with_store(Store::drop_index)?;
                Fault::NoIndex(service)
            }
            Self::ExhaustedDatabase => {
                let connections = registry.limiter(DATABASE)?;
                let all = connections.settings().concurrency.min(MOST_HOARDED);
                Fault::Hoard((1..all).map(|_| connections.acquire()).collect())
            }
            Self::StuckTask => {
                Fault::Lock(service.report.lock().unwrap_or_else(PoisonError::into_inner))
            }
            Self::BadChange => {
                let change = Change::to(ORDERS).set("threads", 1).guard(GUARD);
                let change = change.author("demo").reason("these threads look idle");
                Fault::Change(registry.apply(change)?.revision)
            }
        })
    }
}

impl Fault<'_> {
    pub(super) fn lift(self) -> Result<(), BoxError> {
        match self {
            Self::None | Self::Change(_) => {}
            Self::Flood(switch) => switch.store(false, Relaxed),
            Self::NoIndex(service) => service.database.with_store(Store::create_index)?,
            Self::Hoard(connections) => drop(connections),
            Self::Lock(file) => drop(file),
        }
        Ok(())
    }
}
