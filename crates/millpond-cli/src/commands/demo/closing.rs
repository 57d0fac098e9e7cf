//! The final report: what each fault was taken for, and what became of every task.

use std::time::Duration;

use millpond::{BoxError, ShutdownReport};
use millpond_ops::{CloseReport, Counts, Diagnosis, GuardReport, Registry, RunningTask};
use serde::Serialize;
use serde_json::json;

use super::faults::Scenario;
use crate::report::Report;
use crate::show::figures::{count, seconds};
use crate::show::{Page, Table, tasks};

/// What the registry said at the end of a scenario.
#[derive(Debug, Serialize)]
pub(super) struct Scene {
    scenario: String,
    diagnosis: Diagnosis,
    guard: Option<GuardReport>,
}

impl Scene {
    /// `revision` is that of the scenario's change, if it made one.
    pub(super) fn now(
        registry: &Registry,
        scenario: Scenario,
        revision: Option<u64>,
    ) -> Result<Self, BoxError> {
        let mut records = registry.history(scenario.pool())?.into_iter();
        Ok(Self {
            scenario: scenario.to_string(),
            diagnosis: registry.diagnose(scenario.pool())?,
            guard: records.find(|it| Some(it.revision) == revision).and_then(|it| it.guard),
        })
    }
}

#[derive(Debug, Serialize)]
struct Account {
    name: String,
    ledger: Counts,
    /// Tasks that the second phase took from the queue. The ledger has them as abandoned.
    unstarted: usize,
    /// Tasks that the second phase cut short. The ledger has them as cancelled.
    interrupted: usize,
    still_running: Vec<RunningTask>,
}

impl Account {
    fn of(registry: &Registry, name: &str, left: &ShutdownReport) -> Result<Self, BoxError> {
        Ok(Self {
            name: name.to_owned(),
            ledger: registry.status(name)?.totals,
            unstarted: left.unstarted.len(),
            interrupted: left.interrupted.len(),
            still_running: registry.running(name)?,
        })
    }
}

pub(super) fn report(
    registry: &Registry,
    ran: Duration,
    scenes: &[Scene],
    closed: &CloseReport,
) -> Result<Report, BoxError> {
    let pools = closed.pools.iter().map(|(name, left)| Account::of(registry, name, left));
    let pools = pools.collect::<Result<Vec<_>, _>>()?;
    let (ran, clean) = (ran.as_secs_f64(), closed.is_clean());

    let mut page = Page::verbatim("\n");
    page.line(format!("The demo ran for {}. {}", seconds(ran.round()), ending(clean, &pools)));
    page.section(verdicts(scenes));
    page.section(ledger(&pools));
    page.section(tasks::table("STILL RUNNING", pools.iter().flat_map(|pool| &pool.still_running)));
    let json = json!({ "seconds": ran, "clean": clean, "scenarios": scenes, "pools": pools });
    Ok(Report::new(page, json))
}

fn ending(clean: bool, pools: &[Account]) -> String {
    if clean {
        return "Shutdown left nothing behind.".to_owned();
    }
    let unstarted = pools.iter().map(|pool| pool.unstarted).sum();
    let running: usize = pools.iter().map(|pool| pool.still_running.len()).sum();
    let interrupted: usize = pools.iter().map(|pool| pool.interrupted).sum();
    let abandoned = count(unstarted, "queued task");
    format!(
        "Shutdown abandoned {abandoned}, interrupted {interrupted}, and left {running} running."
    )
}

fn verdicts(scenes: &[Scene]) -> Table {
    let mut table = Table::new(&["SCENARIO", "POOL", "DIAGNOSIS AT ITS END", "GUARD"]);
    for Scene { scenario, diagnosis, guard } in scenes {
        let guard = guard.as_ref().map(|guard| guard.verdict.to_string()).unwrap_or_default();
        table.row([scenario, &diagnosis.name, &diagnosis.cause.to_string(), &guard]);
    }
    table
}

/// The other columns add up to the first. Those that are all zeros are left out.
fn ledger(pools: &[Account]) -> Table {
    type Column = (&'static str, fn(&Account) -> u64);
    let columns: [Column; 11] = [
        (">SUBMITTED", |pool| pool.ledger.submitted),
        (">SUCCEEDED", |pool| pool.ledger.succeeded),
        (">FAILED", |pool| pool.ledger.failed),
        (">PANICKED", |pool| pool.ledger.panicked),
        (">TIMED OUT", |pool| pool.ledger.timed_out),
        (">REJECTED", |pool| pool.ledger.rejected),
        (">DISCARDED", |pool| pool.ledger.discarded),
        (">EXPIRED", |pool| pool.ledger.expired),
        (">CANCELLED", |pool| pool.ledger.cancelled),
        (">ABANDONED", |pool| pool.ledger.abandoned),
        (">RUNNING", |pool| pool.still_running.len() as u64),
    ];
    let used = columns.iter().filter(|(_, of)| pools.iter().any(|pool| of(pool) > 0));
    let headings: Vec<_> = ["POOL"].into_iter().chain(used.clone().map(|it| it.0)).collect();
    let mut table = Table::new(&headings);
    for pool in pools {
        let counts = used.clone().map(|(_, of)| of(pool).to_string());
        table.row([pool.name.clone()].into_iter().chain(counts));
    }
    table
}
