//! What one refresh asks of the service.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use millpond_ops::{
    Alert, Cause, Diagnosis, Health, JobQueueStatus, Overview, Process, Revision, RunningTask,
    Severity, Status, Summary,
};

use crate::client::{Client, pool_route};
use crate::failure::Failure;

/// The period of a chart.
pub(super) const CHART_SECONDS: u32 = 120;
/// The last minute, as the points of a sparkline.
pub(super) const TREND_POINTS: usize = 12;
/// Sparklines take turns, so that a service with many pools is asked no more than one with few.
const TRENDS_AT_ONCE: usize = 8;

#[derive(Debug)]
pub(super) struct Snapshot {
    /// Worst first.
    pub(super) rows: Vec<Row>,
    pub(super) jobs: Vec<JobQueueStatus>,
    pub(super) alerts: Vec<Alert>,
    pub(super) health: Health,
    pub(super) process: Process,
    pub(super) detail: Option<Detail>,
}

/// A pool or limiter.
#[derive(Debug)]
pub(super) struct Row {
    pub(super) status: Status,
    pub(super) diagnosis: Option<Diagnosis>,
    /// That of its worst alert.
    pub(super) severity: Option<Severity>,
    pub(super) trend: Vec<Summary>,
}

#[derive(Debug)]
pub(super) struct Detail {
    pub(super) name: String,
    pub(super) periods: Vec<Summary>,
    pub(super) running: Vec<RunningTask>,
    pub(super) changes: Vec<Revision>,
}

/// How much attention a row needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    None,
    NotRunning,
    Alerting,
    BackedUp,
    Critical,
}

impl Row {
    pub(super) fn verdict(&self) -> String {
        match self.diagnosis.as_ref().map(|diagnosis| diagnosis.cause) {
            _ if self.status.state != "running" => self.status.state.to_uppercase(),
            Some(Cause::Healthy) if self.severity.is_some() => "alerting".to_owned(),
            Some(cause) if self.status.recent.seconds > 0.0 => cause.to_string(),
            _ => "no data yet".to_owned(),
        }
    }

    pub(super) fn concern(&self) -> Concern {
        match (self.severity, self.diagnosis.as_ref().map(|diagnosis| diagnosis.cause)) {
            (Some(Severity::Critical), _) | (_, Some(Cause::Stalled)) => Concern::Critical,
            (_, Some(cause)) if cause != Cause::Healthy => Concern::BackedUp,
            (Some(_), _) => Concern::Alerting,
            _ if self.status.state != "running" => Concern::NotRunning,
            _ => Concern::None,
        }
    }
}

pub(super) struct Feed {
    client: Client,
    /// Each with the refresh that fetched it.
    trends: BTreeMap<String, (u64, Vec<Summary>)>,
    refreshes: u64,
}

impl Feed {
    pub(super) fn new(client: Client) -> Self {
        Self { client, trends: BTreeMap::new(), refreshes: 0 }
    }

    pub(super) fn fetch(&mut self, opened: Option<&str>) -> Result<Box<Snapshot>, Failure> {
        let Overview { pools, limiters, jobs, process, health, .. } =
            self.client.get("/api/overview")?.value;
        let diagnoses: Vec<Diagnosis> = self.client.get("/api/diagnoses")?.value;
        let alerts: Vec<Alert> = self.client.get("/api/alerts")?.value;
        let statuses: Vec<_> = pools.into_iter().chain(limiters).collect();
        let exists = |name: &str| statuses.iter().any(|status| status.name == name);

        // A wrong name on the command line gets the service's own error, with its suggestion.
        let opened = opened.filter(|name| self.refreshes == 0 || exists(name));
        let detail = opened.map(|name| self.detail(name)).transpose()?;
        self.refreshes += 1;
        self.trends.retain(|name, _| exists(name));

        let mut diagnoses: BTreeMap<_, _> =
            diagnoses.into_iter().map(|diagnosis| (diagnosis.name.clone(), diagnosis)).collect();
        let row = |status: Status| {
            let own = alerts.iter().filter(|alert| alert.name.as_ref() == Some(&status.name));
            let severity = own.map(|alert| alert.severity).max();
            Row { diagnosis: diagnoses.remove(&status.name), severity, trend: Vec::new(), status }
        };
        let mut rows: Vec<_> = statuses.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.concern()));
        self.add_trends(&mut rows);
        Ok(Box::new(Snapshot { rows, jobs, alerts, health, process, detail }))
    }

    fn detail(&self, name: &str) -> Result<Detail, Failure> {
        let series = format!("/series?seconds={CHART_SECONDS}&step=1");
        Ok(Detail {
            name: name.to_owned(),
            periods: self.client.get(&pool_route(name, &series))?.value,
            running: self.client.get(&pool_route(name, "/running"))?.value,
            changes: self.client.get(&pool_route(name, "/history"))?.value,
        })
    }

    fn add_trends(&mut self, rows: &mut [Row]) {
        let route = format!("/series?seconds=60&step={}", 60 / TREND_POINTS);
        let mut names: Vec<_> = rows.iter().map(|row| &row.status.name).collect();
        names.sort_by_key(|name| self.trends.get(*name).map(|(refresh, _)| *refresh));
        for name in names.into_iter().take(TRENDS_AT_ONCE) {
            // The figures are good without it, and a lasting failure shows at the next refresh.
            let Ok(trend) = self.client.get(&pool_route(name, &route)) else { break };
            self.trends.insert(name.clone(), (self.refreshes, trend.value));
        }
        for row in rows {
            if let Some((_, trend)) = self.trends.get(&row.status.name) {
                row.trend.clone_from(trend);
            }
        }
    }
}
