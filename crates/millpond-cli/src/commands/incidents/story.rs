//! One incident, told from its file alone.

use std::time::SystemTime;

use millpond_ops::text::show_setting;
use millpond_ops::{
    Cause, Incident, IncidentMoment, IncidentState, IncidentSubject, IncidentSummary, LeftBehind,
    Summary,
};

use crate::show::figures::{count, optional, out_of, rate, seconds, utc};
use crate::show::{Page, Table, stacks, tasks, words};

/// The most samples, tasks and names that are shown, unless all are asked for.
const SAMPLES: usize = 16;
const TASKS: usize = 5;
const NAMES: usize = 4;

fn between(earlier: SystemTime, later: SystemTime) -> String {
    seconds(later.duration_since(earlier).unwrap_or_default().as_secs_f64().round())
}

pub(super) fn end_in_brief(summary: &IncidentSummary) -> String {
    let lasted = between(summary.began, summary.ended.unwrap_or(summary.written));
    match summary.state {
        IncidentState::Open => "STILL OPEN".to_owned(),
        IncidentState::Over => format!("over after {lasted}"),
        IncidentState::ShutDown if summary.ended == Some(summary.began) => "shut down".to_owned(),
        IncidentState::ShutDown => format!("shut down after {lasted}"),
        _ => "none recorded".to_owned(),
    }
}

pub(super) fn names(summary: &IncidentSummary) -> String {
    let shown = summary.names[..summary.names.len().min(NAMES)].join(", ");
    match summary.names.len().saturating_sub(NAMES) {
        0 if shown.is_empty() => "the service".to_owned(),
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

pub(super) fn tell(incident: &Incident, all: bool) -> Page {
    let summary = &incident.summary;
    let IncidentSummary { id, host, process_id, severity, headline, .. } = summary;
    let mut page = Page::default();
    page.line(format!("Incident {id} ({severity}), in process {process_id} on {host}"));
    page.line(format!("  About:  {}", names(summary)));
    page.line(format!("  What:   {headline}"));
    page.line(format!("  Began:  {} UTC", utc(summary.began)));
    page.line(match (summary.state, summary.ended) {
        (_, Some(end)) => format!("  Ended:  {} UTC, {}", utc(end), end_in_brief(summary)),
        (IncidentState::Open, None) => "  Ended:  not yet".to_owned(),
        (_, None) => format!(
            "  Ended:  no end is recorded. It still went on at {} UTC; the process was killed \
             after that, or is still running.",
            utc(summary.written)
        ),
    });
    page.section(timeline(incident));
    for left in &incident.left_behind {
        page.section(left_behind(left, all));
    }
    for subject in &incident.subjects {
        page.section(describe(subject, all));
    }
    page.section(surroundings(incident));
    page
}

fn timeline(incident: &Incident) -> Table {
    let mut events: Vec<(SystemTime, &str, String)> = Vec::new();
    for record in &incident.changes {
        let author = record.author.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
        let heading = format!("revision {} ({}{author})", record.revision, record.trigger);
        let parts: Vec<String> = [heading].into_iter().chain(words::revision(record)).collect();
        events.push((record.time, &record.name, parts.join("; ")));
    }
    for subject in &incident.subjects {
        let began = subject.first.diagnosis.since;
        events.extend(began.map(|time| (time, &*subject.name, "the trouble began".to_owned())));
        for made in &subject.limit_moves {
            events.push((made.time, &subject.name, made.to_string()));
        }
    }
    for recorded in &incident.alerts {
        let alert = &recorded.alert;
        let (name, rule) = (alert.name.as_deref().unwrap_or_default(), alert.rule);
        events.push((
            alert.since,
            name,
            format!("{rule} fired ({}): {}", alert.severity, alert.summary),
        ));
        events.extend(recorded.ended.map(|time| (time, name, format!("{rule} resolved"))));
    }
    if incident.summary.state == IncidentState::ShutDown {
        events.extend(
            incident.summary.ended.map(|time| (time, "", "the service shut down".to_owned())),
        );
    }
    events.sort_by_key(|(time, ..)| *time);
    let mut table = Table::new(&["TIME (UTC)", "NAME", "WHAT"]);
    for (time, name, what) in events {
        table.row([&utc(time), name, &what]);
    }
    table
}

fn left_behind(left: &LeftBehind, all: bool) -> Page {
    let LeftBehind { name, unstarted, interrupted, still_running, .. } = left;
    let mut page = Page::default();
    page.line(format!(
        "The shutdown of {name} left {} unstarted, {} interrupted and {} still running.",
        count(unstarted.count, "task"),
        interrupted.count,
        still_running.count
    ));
    let lists =
        [("STILL RUNNING", still_running), ("INTERRUPTED", interrupted), ("UNSTARTED", unstarted)];
    for (heading, list) in lists {
        let shown = &list.first[..list.first.len().min(if all { usize::MAX } else { TASKS })];
        let mut table = Table::new(&[heading, "ID", ">WAITED", ">RAN", "SUBMITTED FROM"]);
        for task in shown {
            let [waited, ran] = [task.queue_wait_seconds, task.run_time_seconds].map(seconds);
            table.row([
                &task.kind,
                task.id.as_deref().unwrap_or_default(),
                &waited,
                &ran,
                &task.location,
            ]);
        }
        page.lines("  ", table.lines());
        let rest = list.count.saturating_sub(shown.len());
        page.lines("  ", (rest > 0).then(|| format!("and {rest} more")));
    }
    page
}

fn describe(subject: &IncidentSubject, all: bool) -> Page {
    let mut page = Page::default();
    page.line(format!("== {} {} ==", subject.resource, subject.name));
    let settings =
        subject.settings.iter().map(|(key, value)| format!("{key}={}", show_setting(key, value)));
    let settings = settings.filter(|setting| all || !setting.ends_with("=none"));
    page.line(format!("Settings: {}", settings.collect::<Vec<_>>().join(" ")));
    page.section(samples(&subject.series, all));
    page.section(moment(&subject.first, all));
    let mut before = &subject.first;
    for later in subject.between.iter().chain(&subject.last) {
        if !all && is_unchanged(before, later) {
            let (time, now) = (utc(later.time), &later.diagnosis);
            page.section(vec![format!("At {time} UTC, still {}: {}", now.cause, now.summary)]);
        } else {
            page.section(moment(later, all));
        }
        before = later;
    }
    page
}

fn is_unchanged(first: &IncidentMoment, last: &IncidentMoment) -> bool {
    let places = |moment: &IncidentMoment| -> Vec<String> {
        let groups = moment.stacks.iter().flat_map(|stacks| &stacks.groups);
        groups.map(|group| group.place.clone()).collect()
    };
    first.diagnosis.cause == last.diagnosis.cause && places(first) == places(last)
}

fn moment(moment: &IncidentMoment, all: bool) -> Page {
    let diagnosis = &moment.diagnosis;
    let mut page = Page::default();
    // A pool that is merely involved, as in a shutdown, has no trouble of its own to diagnose.
    if diagnosis.cause == Cause::Healthy {
        page.line(format!("At {} UTC:", utc(moment.time)));
    } else {
        page.line(format!(
            "At {} UTC, {}: {}",
            utc(moment.time),
            diagnosis.cause,
            diagnosis.summary
        ));
        page.lines("  - ", &diagnosis.findings);
        page.line(format!("  Advice: {}", diagnosis.advice));
    }
    match &moment.stacks {
        Some(found) => page.section(stacks::stacks(found, all)),
        None => page.section(tasks::oldest(&moment.running, if all { usize::MAX } else { TASKS })),
    }
    page.section(stacks::permits(&moment.permits));
    page
}

/// The worst of each stretch, so that a short outage cannot fall between two rows.
fn samples(series: &[Summary], all: bool) -> Table {
    let mut table = Table::new(&[
        "TIME (UTC)",
        ">IN",
        ">GOODPUT",
        ">BUSY",
        ">WAITING",
        ">OLDEST WAIT",
        ">MEAN RUN",
        ">REFUSED",
    ]);
    let step = if all { 1 } else { series.len().div_ceil(SAMPLES).max(1) };
    let shortfall = |point: &Summary| point.arrival_rate - point.goodput_rate;
    for stretch in series.rchunks(step).rev() {
        let worst = stretch.iter().max_by(|a, b| shortfall(a).total_cmp(&shortfall(b)));
        let point = worst.expect("no chunk is empty");
        let (gauges, counts) = (&point.gauges, &point.counts);
        let refused = counts.turned_away() as f64;
        table.row([
            point.time.map(utc).unwrap_or_default(),
            rate(point.arrival_rate),
            rate(point.goodput_rate),
            out_of(gauges.busy_threads, gauges.limit()),
            gauges.backlog().to_string(),
            seconds(gauges.oldest_wait_seconds),
            optional(point.run_time_seconds.map(|run| run.mean), seconds),
            rate(refused / point.seconds),
        ]);
    }
    table
}

fn surroundings(incident: &Incident) -> Page {
    let mut page = Page::default();
    for executor in &incident.executors {
        let delay = optional(executor.worst_delay_seconds, seconds);
        page.line(format!("Executor {}: a scheduling delay of up to {delay}.", executor.name));
    }
    for queue in &incident.jobs {
        let (name, counts) = (&queue.name, &queue.counts);
        page.line(match &queue.error {
            Some(error) => format!("Job queue {name} could not be read: {error}"),
            None => format!(
                "Job queue {name}: {} waiting, {} running, {} dead.",
                counts.waiting, counts.running, counts.dead
            ),
        });
    }
    page.lines("", words::failing(&incident.health).concat());
    page
}
