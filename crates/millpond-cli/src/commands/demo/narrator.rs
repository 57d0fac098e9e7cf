//! Tells what is new. It is not told which fault is on: all that it knows, it asks the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use millpond_ops::{Cause, Diagnosis, Registry, Revision, Rule, Status, Trigger, Verdict};

use crate::report::to_stdout;
use crate::show::Page;
use crate::show::figures::{number, optional, rate, seconds};
use crate::show::text::shell_word;
use crate::streams::to_stderr;

#[derive(Debug)]
pub(super) struct Narrator {
    registry: Registry,
    /// Standard output is kept for one JSON value.
    json: bool,
    start: Instant,
    causes: BTreeMap<String, Cause>,
    /// The last revision told of each name, and the last whose guard's verdict was.
    revisions: BTreeMap<String, (u64, u64)>,
    /// When the last move of each adaptive limit that was told had settled.
    moves: BTreeMap<String, SystemTime>,
    firing: BTreeSet<(String, Rule)>,
    config_error: Option<String>,
}

impl Narrator {
    pub(super) fn new(registry: &Registry, json: bool) -> Self {
        Self {
            registry: registry.clone(),
            json,
            start: Instant::now(),
            causes: BTreeMap::new(),
            revisions: BTreeMap::new(),
            moves: BTreeMap::new(),
            firing: BTreeSet::new(),
            config_error: None,
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub(super) fn welcome(&self, mut address: SocketAddr, token: &str, config: &Path) {
        if address.ip().is_unspecified() {
            let v4 = address.is_ipv4();
            address.set_ip(if v4 {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let mut page = Page::default();
        page.line("An order service is running on Millpond. Ctrl-C stops it.");
        page.line("");
        page.line(format!("Console:  http://{address}/#token={token}"));
        page.line(format!("Command:  export MILLPOND_URL=http://{address} MILLPOND_TOKEN={token}"));
        page.line("          then try `millpond status` or `millpond diagnose`");
        page.line(format!("Config:   {}", config.display()));
        page.line("          edits apply live; it is removed at the end");
        let jobs = config.with_file_name(super::service::JOBS_FILE);
        let jobs = shell_word(&jobs.to_string_lossy());
        page.line(format!("Jobs:     millpond jobs --store {jobs} list"));
        self.print(&page);
    }

    pub(super) fn announce(&self, title: &str, story: &str) {
        let mut page = Page::default();
        page.line("");
        page.line(format!("{} == {title}: {story}", self.clock()));
        self.print(&page);
    }

    pub(super) fn note(&self, text: impl AsRef<str>) {
        self.note_with(text, None);
    }

    /// A line for each pool.
    pub(super) fn figures(&self) {
        for pool in self.registry.overview().pools {
            let Ok(Diagnosis { name, cause, recent, .. }) = self.registry.diagnose(&pool.name)
            else {
                continue;
            };
            self.note(format!(
                "{name}: {cause}. {} done, {} each, {} of {} threads busy.",
                rate(recent.completion_rate),
                optional(recent.run_time_seconds.map(|run| run.mean), seconds),
                number(recent.mean_busy_threads),
                recent.gauges.usable_threads(),
            ));
        }
    }

    /// The goodput of two pools in the last seconds.
    pub(super) fn compare(&self, one: &str, other: &str) {
        let goodput = |name: &str| {
            let status = self.registry.status(name).ok()?;
            let threads = number(status.recent.mean_busy_threads.round());
            Some(format!(
                "{name} answers {} in time with {threads} threads",
                rate(status.recent.goodput_rate)
            ))
        };
        if let Some((one, other)) = goodput(one).zip(goodput(other)) {
            self.note(format!("{one}; {other}."));
        }
    }

    pub(super) fn tell_news(&mut self) {
        let overview = self.registry.overview();
        for status in overview.pools.iter().chain(&overview.limiters) {
            let records = self.registry.history(&status.name);
            records.iter().flatten().for_each(|record| self.tell_change(record));
            self.tell_moves(status);
        }
        for pool in &overview.pools {
            if let Ok(diagnosis) = self.registry.diagnose(&pool.name) {
                self.tell_diagnosis(diagnosis);
            }
        }
        self.tell_alerts();
        let error = overview.health.source.and_then(|source| source.error);
        if error != self.config_error {
            match &error {
                Some(error) => self.note_with(
                    "config: refused, so the last good one stays.",
                    error.lines().map(str::to_owned),
                ),
                None => self.note("config: good again."),
            }
            self.config_error = error;
        }
    }

    fn tell_moves(&mut self, Status { name, tuning, .. }: &Status) {
        for made in tuning.iter().flat_map(|tuning| &tuning.moves) {
            if self.moves.get(name).is_none_or(|told| made.time > *told) {
                self.note(format!("{name}: {made}."));
                self.moves.insert(name.clone(), made.time);
            }
        }
    }

    fn tell_diagnosis(&mut self, diagnosis: Diagnosis) {
        let Diagnosis { name, cause, summary, advice, command, recent, .. } = diagnosis;
        // Before its first sample there is nothing to say of a pool.
        if recent.time.is_some()
            && self.causes.insert(name.clone(), cause).unwrap_or(Cause::Healthy) != cause
        {
            let advice = (cause != Cause::Healthy).then_some(advice);
            let advice = advice.into_iter().chain(command.map(|command| format!("Run: {command}")));
            self.note_with(format!("{name}: {cause}. {summary}"), advice);
        }
    }

    /// Each alert as it fires, and then that a pool has none left.
    fn tell_alerts(&mut self) {
        let before = mem::take(&mut self.firing);
        for alert in self.registry.alerts() {
            // The config's trouble is told at once, without waiting for its alert.
            let Some(name) = alert.name else { continue };
            if !before.contains(&(name.clone(), alert.rule)) {
                self.note(format!("{name}: alert {}. {}", alert.rule, alert.summary));
            }
            self.firing.insert((name, alert.rule));
        }
        let [was, is] = [&before, &self.firing]
            .map(|alerts| alerts.iter().map(|(name, _)| name).collect::<BTreeSet<_>>());
        was.difference(&is).for_each(|name| self.note(format!("{name}: no alert is firing.")));
    }

    fn tell_change(&mut self, record: &Revision) {
        let Revision { name, revision, trigger, .. } = record;
        let (mut told, mut judged) = self.revisions.get(name).copied().unwrap_or_default();
        if *revision > told && *trigger != Trigger::Start {
            let changes: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
            self.note(format!("{name}: revision {revision} ({trigger}): {}", changes.join(", ")));
            told = *revision;
        }
        if let Some(guard) = &record.guard
            && guard.verdict != Verdict::Watching
            && *revision > judged
        {
            let verdict = guard.verdict;
            let line = format!("{name}: the guard's verdict on revision {revision}: {verdict}.");
            self.note_with(line, guard.findings.iter().cloned());
            judged = *revision;
        }
        self.revisions.insert(name.clone(), (told, judged));
    }

    fn note_with(&self, text: impl AsRef<str>, details: impl IntoIterator<Item = String>) {
        let mut page = Page::default();
        page.line(format!("{}    {}", self.clock(), text.as_ref()));
        page.lines("           ", details);
        self.print(&page);
    }

    fn clock(&self) -> String {
        let elapsed = self.elapsed().as_secs();
        format!("{:02}:{:02}", elapsed / 60, elapsed % 60)
    }

    fn print(&self, page: &Page) {
        if self.json {
            to_stderr(page.as_str());
        } else {
            // The service goes on with nobody listening. Printing the report gives the error.
            let _ = to_stdout(page.as_str());
        }
    }
}
