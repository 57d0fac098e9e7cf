//! A registry's seat in its fleet: it takes settings in, and tells how they do.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Digest, Member, Proposal};
use crate::catalog::Entry;
use crate::changes::Editor;
use crate::registry::WeakRegistry;
use crate::settings::Plan;
use crate::{Error, ErrorKind, Layer, Registry, Resource, Verdict, Window};

/// The period of a report's figures.
const RECENT: Duration = Duration::from_secs(10);

/// The one seat of a registry, which it does not keep alive. Dropping it frees the seat.
pub struct Seat(WeakRegistry);

/// One pool or limiter, as the fleet is told of it. It is stored, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolReport {
    /// Which of the two it is.
    pub resource: Resource,
    /// Every setting in force, as it would be typed.
    pub settings: BTreeMap<String, String>,
    /// The keys that a live change on this instance decides.
    pub overridden: Vec<String>,
    /// The last ten seconds.
    pub recent: Digest,
}

/// A revision that a canary has applied.
#[derive(Debug)]
pub enum Trial {
    /// A guard watches this revision of the pool's own.
    Guarded(u64),
    /// As `Guarded`, with why it can show harm but not the lack of it.
    Partial(u64, String),
    /// Why this instance can tell nothing about it.
    Void(String),
}

impl Seat {
    /// Takes the seat. `view` answers the admin API's `/api/fleet`.
    pub fn take<F>(
        registry: &Registry,
        view: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<Arc<str>, String>> + Send + 'static,
    {
        let mut place = registry.parts().fleet.lock();
        if place.view.is_some() {
            let message = "this registry has joined its fleet already; clone that `Fleet`";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        place.view = Some(Arc::new(move || Box::pin(view()) as Pin<Box<_>>));
        place.has_joined = true;
        Ok(Self(registry.downgrade()))
    }

    /// What the config said at start.
    pub fn member(registry: &Registry) -> Result<Member, Error> {
        let config = registry.parts().fleet.lock().config.clone();
        Member::of(&config.ok_or_else(|| {
            let message = "the config has no [fleet]; add one, with a `name` and a `url_env`";
            Error::new(ErrorKind::Config, message)
        })?)
    }

    /// Keeps `guard` until the registry is dropped.
    pub fn attach(registry: &Registry, guard: impl Send + 'static) {
        registry.attach(guard);
    }

    /// Replaces the fleet's warnings in the registry's health.
    pub fn warn(&self, troubles: Vec<String>) {
        if let Some(registry) = self.0.upgrade() {
            registry.parts().fleet.lock().troubles = troubles;
        }
    }

    /// Puts all of a revision in force, or none. Names that this instance lacks wait for their pools.
    pub fn adopt(&self, proposal: &Proposal) -> Result<(), Error> {
        self.registry()?.parts().changes.edit(|editor| {
            for (entry, plan) in plans(editor, proposal)? {
                editor.carry_out(&entry, plan)?;
            }
            for entry in editor.context.catalog.entries() {
                entry.history.lock().end_fleet_trials();
            }
            editor.state.fleet.clone_from(&proposal.settings);
            Ok(())
        })
    }

    /// As [`adopt`](Self::adopt), with a guard on the change to `name`.
    pub fn try_out(
        &self,
        proposal: &Proposal,
        name: &str,
        watch: Duration,
    ) -> Result<Trial, Error> {
        self.registry()?.parts().changes.edit(|editor| {
            let mut trial = Trial::Void(format!("it has no {name:?}"));
            for (entry, mut plan) in plans(editor, proposal)? {
                if entry.subject.name() == name {
                    let history = entry.history.lock();
                    plan.guard = Some(watch).filter(|_| !plan.differences.is_empty());
                    let hidden =
                        history.masked(&plan).map(|key| format!("a local override hides {key}"));
                    trial = match (hidden, plan.guard) {
                        (Some(why), None) => Trial::Void(why),
                        (Some(why), Some(_)) => Trial::Partial(history.revision() + 1, why),
                        (None, None) => Trial::Void("it had these values already".into()),
                        (None, Some(_)) => Trial::Guarded(history.revision() + 1),
                    };
                }
                editor.carry_out(&entry, plan)?;
            }
            Ok(trial)
        })
    }

    /// What the guard on that revision of `name` says so far.
    pub fn verdict(&self, name: &str, revision: u64) -> (Verdict, Vec<String>) {
        let records = self.registry().and_then(|registry| registry.history(name));
        let record = records.into_iter().flatten().find(|record| record.revision == revision);
        let guard = record.and_then(|record| record.guard);
        guard.map_or((Verdict::Superseded, Vec::new()), |guard| (guard.verdict, guard.findings))
    }

    /// The last `length` of a pool or limiter, which is empty if there is none.
    pub fn digest(&self, name: &str, length: Duration) -> Digest {
        let window = self.registry().and_then(|registry| registry.window(name));
        Digest::of(&window.unwrap_or_else(|_| Window::default()).last(length))
    }

    /// Every pool and limiter, by name.
    pub fn report(&self) -> BTreeMap<String, PoolReport> {
        let entries =
            self.0.upgrade().map(|registry| registry.parts().catalog.entries()).unwrap_or_default();
        entries.iter().map(|entry| (entry.subject.name().to_owned(), report(entry))).collect()
    }

    fn registry(&self) -> Result<Registry, Error> {
        self.0.upgrade().ok_or_else(|| Error::new(ErrorKind::NotFound, "the program is stopping"))
    }
}

/// A checked plan for each entry that `proposal` concerns.
fn plans(editor: &mut Editor<'_>, proposal: &Proposal) -> Result<Vec<(Arc<Entry>, Plan)>, Error> {
    let why = proposal.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    let reason = format!("fleet revision {}{why}", proposal.revision);
    let mut plans = Vec::new();
    for entry in editor.context.catalog.entries() {
        editor.notice_drift(&entry);
        let section = proposal.settings.get(entry.subject.name());
        let plan = entry.history.lock().plan_fleet(section, proposal.author.as_deref(), &reason)?;
        plans.extend(plan.map(|plan| (entry, plan)));
    }
    Ok(plans)
}

fn report(entry: &Entry) -> PoolReport {
    let recent = entry.series.lock().window.last(RECENT);
    let values = entry.subject.values();
    let mut origins = entry.history.lock().layers.origins();
    origins.retain(|_, origin| origin.layer == Layer::Override);
    PoolReport {
        resource: entry.subject.resource(),
        settings: values
            .iter()
            .map(|(key, value)| (key.name().into(), value.to_string()))
            .collect(),
        overridden: origins.into_keys().collect(),
        recent: Digest::of(&recent),
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(registry) = self.0.upgrade() {
            let mut place = registry.parts().fleet.lock();
            place.troubles.clear();
            let view = place.view.take();
            drop(place);
            drop(view);
        }
    }
}

impl fmt::Debug for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Seat")
    }
}
