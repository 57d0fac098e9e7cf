//! What one refresh asks of the service.

use std::collections::BTreeMap;

use millpond_ops::{
    Alert, Assessment, Concern, Diagnosis, Health, JobQueueStatus, Overview, Process, Revision,
    RunningTask, Status, Summary,
};

use crate::client::{Client, pool_route};
use crate::failure::Failure;

/// The period of a chart.
pub(super) const CHART_SECONDS: u32 = 120;
/// The last minute, as the points of a sparkline.
pub(super) const TREND_POINTS: usize = 12;
/// Sparklines take turns, so that a service with many pools is asked no more than one with few.
const TRENDS_AT_ONCE: usize = 8;
const NO_DATA: &str = "no data yet";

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
    /// It is `None` for a pool that has only just been added.
    assessment: Option<Assessment>,
    pub(super) trend: Vec<Summary>,
}

#[derive(Debug)]
pub(super) struct Detail {
    pub(super) name: String,
    pub(super) periods: Vec<Summary>,
    pub(super) running: Vec<RunningTask>,
    pub(super) changes: Vec<Revision>,
}

impl Row {
    pub(super) fn diagnosis(&self) -> Option<&Diagnosis> {
        self.assessment.as_ref().map(|assessment| &assessment.diagnosis)
    }

    pub(super) fn verdict(&self) -> String {
        let Some(Assessment { verdict, diagnosis, .. }) = &self.assessment else {
            return NO_DATA.to_owned();
        };
        match verdict.as_str() {
            "no-data" => NO_DATA.to_owned(),
            // A service of the first release gives only the cause.
            "" => diagnosis.cause.to_string(),
            state if state == self.status.state => state.to_uppercase(),
            other => other.to_owned(),
        }
    }

    pub(super) fn concern(&self) -> Concern {
        self.assessment.as_ref().map_or(Concern::Idle, |assessment| assessment.concern)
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
        let assessments: Vec<Assessment> = self.client.get("/api/diagnoses")?.value;
        let alerts: Vec<Alert> = self.client.get("/api/alerts")?.value;
        let statuses: Vec<_> = pools.into_iter().chain(limiters).collect();
        let exists = |name: &str| statuses.iter().any(|status| status.name == name);

        // A wrong name on the command line gets the service's own error, with its suggestion.
        let opened = opened.filter(|name| self.refreshes == 0 || exists(name));
        let detail = opened.map(|name| self.detail(name)).transpose()?;
        self.refreshes += 1;
        self.trends.retain(|name, _| exists(name));

        let mut assessments: BTreeMap<_, _> =
            assessments.into_iter().map(|it| (it.diagnosis.name.clone(), it)).collect();
        let row = |status: Status| Row {
            assessment: assessments.remove(&status.name),
            trend: Vec::new(),
            status,
        };
        let mut rows: Vec<_> = statuses.into_iter().map(row).collect();
        rows.sort_by_key(|row| row.assessment.as_ref().map_or(usize::MAX, |it| it.rank));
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
