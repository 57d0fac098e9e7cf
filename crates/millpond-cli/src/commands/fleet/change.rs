//! Makes a revision, and reports what the instances made of it.

use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use millpond_ops::{Verdict, parse_duration};
use millpond_store::{
    Canaries, Fleet, FleetAction, FleetChange, FleetRevision, FleetStatus, Instance,
};
use serde_json::json;

use super::view;
use crate::commands::change::Terms;
use crate::commands::set::setting;
use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::{Report, to_stdout};
use crate::show::Page;
use crate::show::figures::count;

/// How long the instances get to answer, before the command says who has not.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
pub(super) struct Set {
    /// The pool or limiter
    #[arg(value_parser = crate::commands::name)]
    pool: String,
    /// Settings as in the config file, such as max_threads=32
    #[arg(value_name = "KEY=VALUE", value_parser = setting, required_unless_present = "unset")]
    settings: Vec<(String, String)>,
    /// Let each instance's config decide a key again
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Try it first on instances: web-1,web-2 or zone=east or 10%
    #[arg(long, value_name = "WHICH", value_parser = canaries)]
    canary: Option<Canaries>,
    /// Watch the canaries for this long [default: 1m]; with no --canary, watch every instance
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    guard: Option<Duration>,
    /// Do not promote it, even if the canaries do well
    #[arg(long)]
    hold: bool,
    /// Wait for the verdict, and exit with status 5 if it is rolled back
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    terms: Terms,
}

fn canaries(text: &str) -> Result<Canaries, &'static str> {
    if let Some((label, value)) = text.split_once('=') {
        return Ok(Canaries::Label(label.trim().into(), value.trim().into()));
    }
    match text.trim().strip_suffix('%') {
        Some(percent) => (percent.trim().parse().map(Canaries::Percent))
            .map_err(|_| "a percentage is a whole number from 1 to 100"),
        None => Ok(Canaries::Named(text.split(',').map(|name| name.trim().into()).collect())),
    }
}

impl Set {
    pub(super) fn run(self, fleet: &Fleet, options: &Options) -> Result<Report, Failure> {
        let set = |change: FleetChange, (key, value): (String, String)| change.set(key, value);
        let change = self.settings.into_iter().fold(FleetChange::to(self.pool), set);
        let change = self.unset.into_iter().fold(change, FleetChange::unset);
        let change = self.canary.into_iter().fold(change, FleetChange::canaries);
        let change = self.guard.into_iter().fold(change, FleetChange::guard);
        apply(
            fleet,
            options,
            if self.hold { change.hold() } else { change },
            &self.terms,
            self.wait,
        )
    }
}

pub(super) fn apply(
    fleet: &Fleet,
    options: &Options,
    change: FleetChange,
    terms: &Terms,
    wait: bool,
) -> Result<Report, Failure> {
    let change = options.author().into_iter().fold(change, FleetChange::author);
    let change = terms.reason.iter().fold(change, FleetChange::reason);
    let change = terms.if_revision.into_iter().fold(change, FleetChange::if_revision);
    let made = fleet.apply(if terms.dry_run { change.dry_run() } else { change })?;
    let mut page = Page::default();
    let lead = if terms.dry_run { "Dry run: this would be revision" } else { "Made revision" };
    page.line(format!("{lead} {} ({}).", made.revision, made.action));
    page.lines("  ", &made.changes);
    page.lines(
        "",
        made.rollout.iter().filter(|_| made.action == FleetAction::Canary).map(view::plan),
    );
    if terms.dry_run {
        return Ok(Report::new(page, json!({ "revision": made })));
    }
    if !options.json {
        to_stdout(std::mem::take(&mut page).as_str())?;
    }
    let followed = match made.action {
        FleetAction::Canary if wait => verdict(fleet, &made),
        _ => uptake(fleet, &made),
    };
    followed.map_err(|error| {
        Failure::from(error)
            .hint(format!("revision {} stands; see: millpond fleet status", made.revision))
    })
}

type Followed = Result<Report, millpond_store::Error>;

fn poll(
    fleet: &Fleet,
    is_done: impl Fn(&FleetStatus) -> bool,
) -> Result<FleetStatus, millpond_store::Error> {
    loop {
        let status = fleet.status()?;
        if is_done(&status) {
            return Ok(status);
        }
        thread::sleep(POLL);
    }
}

fn uptake(fleet: &Fleet, made: &FleetRevision) -> Followed {
    let start = Instant::now();
    let has_it = |instance: &&Instance| instance.revision >= made.revision;
    // A refusal may be of an earlier revision, so it is believed only at the end.
    let status = poll(fleet, |status| {
        status.instances.iter().filter(|i| i.live).all(|i| has_it(&i)) || start.elapsed() > PATIENCE
    })?;
    let (done, behind): (Vec<_>, Vec<_>) =
        status.instances.iter().filter(|i| i.live).partition(has_it);
    let mut page = Page::default();
    let mut exit = Exit::Done;
    if made.action != FleetAction::Canary {
        page.line(format!(
            "{} of {} applied it.",
            done.len(),
            count(done.len() + behind.len(), "live instance")
        ));
    } else if status.last.rollout.is_some() {
        page.line("Follow it with: millpond fleet status");
    } else {
        return verdict(fleet, made);
    }
    page.lines("", done.iter().flat_map(|instance| hidden_settings(instance, made)));
    for Instance { name, refusal, .. } in &behind {
        exit = refusal.as_ref().map_or(exit, |_| Exit::Refused);
        page.line(refusal.as_ref().map_or(format!("{name} has not answered yet"), |why| {
            format!("{name} refused: {why}")
        }));
    }
    Ok(Report::new(page, json!({ "revision": made, "behind": behind })).exit(exit))
}

/// A line for each of the fleet's settings that an override hides on this instance.
fn hidden_settings(instance: &Instance, made: &FleetRevision) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (pool, keys) in &instance.overridden {
        let Some(fleets) = made.settings.get(pool) else { continue };
        for key in keys.iter().filter(|key| fleets.contains_key(*key)) {
            let name = &instance.name;
            lines.push(format!(
                "{name} keeps its own override of {key} in {pool}, until it is unset there"
            ));
        }
    }
    lines
}

/// Waits until the rollout that `made` began has ended, or needs a person.
fn verdict(fleet: &Fleet, made: &FleetRevision) -> Followed {
    let ours = |last: &FleetRevision| last.rollout.is_some() && last.rollout == made.rollout;
    let is_held = made.rollout.as_ref().is_some_and(|rollout| rollout.hold);
    let status = poll(fleet, |status| {
        !ours(&status.last)
            || status.verdict == Some(Verdict::Inconclusive)
            || (is_held && status.verdict == Some(Verdict::Kept))
    })?;
    let since = fleet
        .history((status.last.revision.saturating_sub(made.revision) as usize + 100).min(1000))?;
    let end = since.into_iter().rev().find(|later| later.revision > made.revision && !ours(later));
    let (mut page, mut exit) = (Page::default(), Exit::Done);
    match &end {
        Some(end) => {
            let is_promoted = end.action == FleetAction::Promote;
            exit = if is_promoted { Exit::Done } else { Exit::Reverted };
            let done = if is_promoted { "promoted" } else { "rolled back" };
            page.line(format!("It was {done}, as revision {}.", end.revision));
            page.lines("  ", &end.reason);
        }
        None => page.append(view::standing(&status)),
    }
    let json = json!({ "revision": made, "end": end, "verdict": status.verdict, "findings": status.findings });
    Ok(Report::new(page, json).exit(exit))
}
