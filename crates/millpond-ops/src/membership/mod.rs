//! A registry's place in its fleet, whether or not the program joins it. `fleet/` does the joining.

#![cfg_attr(not(feature = "fleet"), allow(dead_code))]

mod cache;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "fleet")]
pub(crate) use cache::Proposal;
pub(crate) use cache::{Cache, FleetSettings};

use crate::catalog::Catalog;
use crate::config::FleetConfig;
use crate::lock::Lock;
use crate::model::FleetHealth;
use crate::{Error, ErrorKind};

/// How long callers wait for a program that has not joined, before they are refused.
const PATIENCE_SECONDS: u64 = 10;

/// An instance that has joined.
pub(crate) trait Member: Send + Sync {
    fn health(&self) -> FleetHealth;

    /// The whole fleet as JSON, or why it cannot be read now. It waits for the database.
    fn view(&self) -> Result<Arc<str>, String>;

    /// False if `timeout` came before it had left.
    fn leave(&self, timeout: Duration) -> bool;

    fn has_ended(&self) -> bool;
}

pub(crate) struct Membership {
    /// The section at start, with the cache's path resolved.
    pub(crate) config: Option<FleetConfig>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// It stays after it has left, until the program joins again.
    member: Option<Arc<dyn Member>>,
    seconds_unjoined: u64,
}

impl Membership {
    pub(crate) fn new(config: Option<FleetConfig>, folder: &Path) -> Self {
        let config =
            config.map(|config| FleetConfig { cache: folder.join(&config.cache), ..config });
        Self { config, state: Lock::default() }
    }

    /// Fails while an earlier member is still there.
    pub(crate) fn admit(&self, member: Arc<dyn Member>) -> Result<(), Error> {
        let mut state = self.state.lock();
        if state.member.as_ref().is_some_and(|member| !member.has_ended()) {
            let message = "this registry has joined its fleet already; clone that `Fleet`";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        state.member = Some(member);
        Ok(())
    }

    /// Undoes `admit`, after joining has failed.
    pub(crate) fn withdraw(&self) {
        self.state.lock().member = None;
    }

    /// From joining until it has left.
    pub(crate) fn member(&self) -> Option<Arc<dyn Member>> {
        let member = self.state.lock().member.clone();
        member.filter(|member| !member.has_ended())
    }

    /// The name of the fleet that it is in.
    pub(crate) fn joined(&self) -> Option<String> {
        self.member().and(self.config.as_ref()).map(|config| config.name.clone())
    }

    pub(crate) fn has_budgets(&self) -> bool {
        self.config.as_ref().is_some_and(|config| !config.budgets.is_empty())
    }

    pub(crate) fn health(&self) -> FleetHealth {
        let member = self.state.lock().member.clone();
        let mut health = FleetHealth::default();
        match (member, self.neglect()) {
            (Some(member), _) => health = member.health(),
            (None, Some(neglect)) if self.has_budgets() => health.no_permits.push(neglect),
            (None, neglect) => health.warnings.extend(neglect),
        }
        health
    }

    /// Counts a second. If the program seems to have forgotten to join, that is logged, and callers
    /// of the limiters with budgets stop waiting.
    pub(crate) fn tick(&self, catalog: &Catalog) {
        let Some(neglect) = self.neglect() else { return };
        let mut state = self.state.lock();
        if state.member.is_some() {
            return;
        }
        state.seconds_unjoined += 1;
        let seconds = state.seconds_unjoined;
        drop(state);
        if seconds == PATIENCE_SECONDS {
            millpond::report!(warn, target: "millpond", warning = neglect, "the config is not fully followed");
        }
        if seconds >= PATIENCE_SECONDS {
            let names = self.config.iter().flat_map(|config| config.budgets.keys());
            for quota in names.filter_map(|name| catalog.get(name)?.quota.clone()) {
                quota.close(
                    "draws on a fleet's budget, but the program has not called `Fleet::join`",
                );
            }
        }
    }

    /// What to say while the program has not joined.
    fn neglect(&self) -> Option<String> {
        let name = &self.config.as_ref()?.name;
        let effect = if self.has_budgets() { ", so its `budgets` give no permits" } else { "" };
        Some(format!(
            "the config has a [fleet], but the program has not joined {name:?}{effect}; call \
             `millpond_store::Fleet::join(&registry)`"
        ))
    }
}
