//! One run: a baseline, the faults, a diagnosis, and its advice put into force.

use std::collections::BTreeMap;

use millpond::BoxError;
use millpond_ops::{Cause, Change, Diagnosis, Severity, Window};
use serde::{Deserialize, Serialize};

use crate::scenario::Scenario;
use crate::service::{POOL, Service};

const BASELINE: f64 = 15.0;
/// The seconds from the fault to the diagnosis.
const TROUBLE: f64 = 15.0;
/// Goodput is counted for this long before a change, and again after it has had time to act.
const COUNTED: f64 = 8.0;
const TO_ACT: f64 = 3.0;

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub cause: Cause,
    pub summary: String,
    pub change: BTreeMap<String, String>,
    /// The results in time before and after the change, if one was advised.
    pub goodput: Option<[u64; 2]>,
    /// A critical alert fired while the diagnosis was `healthy`.
    pub contradicted: bool,
}

impl Outcome {
    /// Whether the advice cost more results than chance does.
    pub fn advice_did_harm(&self) -> bool {
        self.goodput.is_some_and(|[before, after]| {
            before as f64 - after as f64 > 3.0 * ((before + after) as f64).sqrt()
        })
    }
}

/// With no fault, the outcome is that of the first second which is not healthy, if there is one.
pub fn run(scenario: &Scenario) -> Result<(Outcome, Window), BoxError> {
    let mut service: Service<'_> = Service::start(scenario)?;
    let mut before: u64 = 0;
    if scenario.faults.is_empty() {
        service.run_for(1.0)?;
        for _ in 1..(BASELINE + TROUBLE) as usize {
            service.run_for(1.0)?;
            if service.registry.diagnose(POOL)?.cause != Cause::Healthy || is_critical(&service) {
                break;
            }
        }
    } else {
        service.run_for(BASELINE)?;
        service.inject_faults()?;
        service.run_for(TROUBLE - COUNTED)?;
        before = service.run_for(COUNTED)?;
    }
    let Diagnosis { cause, summary, change, .. } = service.registry.diagnose(POOL)?;
    let contradicted: bool = cause == Cause::Healthy && is_critical(&service);
    let window: Window = service.registry.window(POOL)?;

    let mut goodput: Option<[u64; 2]> = None;
    if !change.is_empty() && !scenario.faults.is_empty() {
        service
            .registry
            .apply(change.iter().fold(Change::to(POOL), |all, (k, v)| all.set(k, v)))?;
        service.run_for(TO_ACT)?;
        goodput = Some([before, service.run_for(COUNTED)?]);
    }
    // Dropping the pool would have the exit wait for its hung tasks.
    std::mem::forget(service);
    Ok((Outcome { cause, summary, change, goodput, contradicted }, window))
}

fn is_critical(service: &Service<'_>) -> bool {
    service.registry.alerts().iter().any(|alert| alert.severity == Severity::Critical)
}
