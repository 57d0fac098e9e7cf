//! The registry, as its fleet uses it: it takes settings in, and tells how they do.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::catalog::{Entry, RECENT};
use crate::changes::Editor;
use crate::config::Values;
use crate::fleet::digest::Digest;
use crate::fleet::roster::PoolReport;
use crate::membership::{FleetSettings, Proposal};
use crate::parts::Parts;
use crate::settings::Plan;
use crate::{Error, GuardReport, Layer, Registry, Revision, Trigger, Verdict};

/// It does not keep the registry alive. Once that is gone, nothing here has any effect.
#[derive(Clone)]
pub(super) struct Host(Weak<Parts>);

/// What came of giving a canary the rollout's settings.
#[derive(Debug)]
pub(super) enum Trial {
    /// A guard watches this revision of the pool's own.
    Guarded(u64),
    /// As `Guarded`, with why it can show harm but not the lack of it.
    Partial(u64, String),
    /// Why this instance can tell nothing about it.
    Void(String),
    /// Why it did not apply them.
    Refused(String),
}

/// What came of applying a revision.
#[derive(Default)]
pub(super) struct Adoption {
    /// The settings in force: those of the revision, and earlier ones where it was refused.
    pub(super) settings: FleetSettings,
    /// Why, by the name of each pool or limiter that refused.
    pub(super) refusals: BTreeMap<String, String>,
}

impl Host {
    pub(super) fn new(registry: &Registry) -> Self {
        Self(registry.weak_parts())
    }

    fn entry(&self, name: &str) -> Option<Arc<Entry>> {
        self.0.upgrade()?.catalog.get(name)
    }

    /// Gives each pool and limiter all of its settings or none, except the one called `on_trial`.
    /// Names that this instance lacks wait for their pools.
    pub(super) fn adopt(&self, proposal: &Proposal, on_trial: Option<&str>) -> Option<Adoption> {
        Some(self.0.upgrade()?.changes.edit(|editor| {
            let mut adoption =
                Adoption { settings: proposal.settings.clone(), ..Adoption::default() };
            for entry in editor.context.catalog.entries() {
                let name = entry.subject.name();
                if on_trial == Some(name) {
                    continue;
                }
                let applied = plan(editor, &entry, proposal)
                    .and_then(|plan| plan.map_or(Ok(()), |plan| editor.carry_out(&entry, plan)));
                entry.history.lock().end_fleet_trials();
                if let Err(error) = applied {
                    let earlier = editor.state.fleet.as_ref().and_then(|all| all.get(name));
                    adoption.settings.remove(name);
                    adoption.settings.extend(earlier.map(|it| (name.to_owned(), it.clone())));
                    adoption.refusals.insert(name.to_owned(), error.to_string());
                }
            }
            editor.state.fleet = Some(adoption.settings.clone());
            adoption
        }))
    }

    /// Applies the settings of the pool or limiter `name`, under a guard.
    pub(super) fn try_out(&self, proposal: &Proposal, name: &str, guard: Duration) -> Trial {
        let (Some(parts), Some(entry)) = (self.0.upgrade(), self.entry(name)) else {
            return Trial::Void(format!("it has no {name:?}"));
        };
        let tried = parts.changes.edit(|editor| -> Result<Trial, Error> {
            let nothing_new = Trial::Void("it had these values already".into());
            let Some(mut plan) = plan(editor, &entry, proposal)? else { return Ok(nothing_new) };
            plan.guard = Some(guard).filter(|_| !plan.differences.is_empty());
            let history = entry.history.lock();
            let hidden = history.masked(&plan).map(|key| format!("a local override hides {key}"));
            let trial = match (hidden, plan.guard) {
                (Some(why), None) => Trial::Void(why),
                (Some(why), Some(_)) => Trial::Partial(history.revision() + 1, why),
                (None, None) => nothing_new,
                (None, Some(_)) => Trial::Guarded(history.revision() + 1),
            };
            drop(history);
            editor.carry_out(&entry, plan)?;
            Ok(trial)
        });
        tried.unwrap_or_else(|error| Trial::Refused(error.to_string()))
    }

    /// What the guard on that revision of `name` says so far.
    pub(super) fn verdict(&self, name: &str, revision: u64) -> (Verdict, Vec<String>) {
        let Some(entry) = self.entry(name) else { return (Verdict::Superseded, Vec::new()) };
        let records = &entry.history.lock().records;
        let guard =
            records.iter().rfind(|it| it.revision == revision).and_then(|it| it.guard.clone());
        let later = records.iter().find(|it| it.revision > revision && changes_settings(it));
        match (guard, later) {
            // The later change may be what made it harmless, and the rest would not get that one.
            (Some(GuardReport { verdict: Verdict::Kept, .. }), Some(later)) => {
                let why =
                    format!("it was changed again meanwhile, in its revision {}", later.revision);
                (Verdict::Superseded, vec![why])
            }
            (Some(guard), _) => (guard.verdict, guard.findings),
            (None, _) => (Verdict::Superseded, Vec::new()),
        }
    }

    /// The last `length` of a pool or limiter, which is empty if there is none.
    pub(super) fn digest(&self, name: &str, length: Duration) -> Digest {
        let window = self.entry(name).map(|entry| entry.series.lock().last(length));
        Digest::of(&window.unwrap_or_default())
    }

    /// Each key of `name` that the fleet's value hides: the key, its own value, and its source.
    pub(super) fn hidden_values(&self, name: &str) -> Vec<(&'static str, String, Layer)> {
        self.entry(name)
            .map(|entry| entry.history.lock().layers.hidden_by_fleet())
            .unwrap_or_default()
    }

    /// Every pool and limiter, by name.
    pub(super) fn pool_reports(&self) -> BTreeMap<String, PoolReport> {
        let entries = self.0.upgrade().map(|parts| parts.catalog.entries()).unwrap_or_default();
        entries.iter().map(|entry| (entry.subject.name().to_owned(), report(entry))).collect()
    }
}

/// A guard leaves a pause out of its evidence, so that one hides nothing.
fn changes_settings(record: &Revision) -> bool {
    !record.differences.is_empty() && !matches!(record.trigger, Trigger::Pause | Trigger::Resume)
}

/// A checked plan, unless the entry has the proposal's settings already.
fn plan(
    editor: &mut Editor<'_>,
    entry: &Entry,
    proposal: &Proposal,
) -> Result<Option<Plan>, Error> {
    let why = proposal.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    let reason = format!("fleet revision {}{why}", proposal.revision);
    let section = proposal.settings.get(entry.subject.name());
    editor.notice_drift(entry);
    entry.history.lock().plan_fleet(section, proposal.author.as_deref(), &reason)
}

fn report(entry: &Entry) -> PoolReport {
    let as_typed = |values: Values| -> BTreeMap<String, String> {
        values.iter().map(|(key, value)| (key.name().to_owned(), value.to_string())).collect()
    };
    let recent = entry.series.lock().last(RECENT);
    let layers = entry.history.lock().layers.clone();
    let mut origins = layers.origins();
    origins.retain(|_, origin| origin.layer == Layer::Override);
    let bounds = layers.section.bounds.iter().map(|(key, bound)| {
        (key.name().to_owned(), [bound.least.to_string(), bound.most.to_string()])
    });
    let shape = entry.subject.shape();
    PoolReport {
        resource: entry.subject.resource(),
        settings: as_typed(entry.subject.values()),
        given: Some(as_typed(layers.given())),
        bounds: bounds.collect(),
        serial: shape.serial,
        fixed_threads: shape.fixed_threads,
        overridden: origins.into_keys().collect(),
        recent: Digest::of(&recent),
    }
}
