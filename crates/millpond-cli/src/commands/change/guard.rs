//! A guard's progress and verdict, and waiting for it.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::{Duration, Instant};

use millpond_ops::{Evidence, GuardReport, Receipt, Revision, Status, Summary, Verdict};

use crate::client::{Client, pool_route};
use crate::failure::{Exit, Failure};
use crate::show::figures::{goodput, number, optional, percent, rate, seconds};
use crate::show::words::{self, standing};
use crate::show::{Page, Table};
use crate::streams::to_stderr;

const POLL: Duration = Duration::from_millis(250);
/// How long a guard may show no progress, which is enough for a service to restart.
const PATIENCE: Duration = Duration::from_secs(60);

/// The standing, the findings and the figures behind them.
pub(crate) fn describe(guard: &GuardReport) -> Page {
    let mut page = Page::default();
    page.lines("", words::guard(guard));
    if let Some(evidence) = &guard.evidence {
        page.section(compare(evidence));
    }
    page
}

fn compare(Evidence { before, after, .. }: &Evidence) -> Table {
    let mut table = Table::new(&["", ">BEFORE", ">AFTER"]);
    let mut row = |label: &str, figure: fn(&Summary) -> String| {
        table.row([label, &figure(before), &figure(after)]);
    };
    row("period", |period| seconds(period.seconds.round()));
    row("arrivals", |period| rate(period.arrival_rate));
    row("goodput", |period| rate(goodput(period)));
    row("wasted", |period| percent(period.wasted_share()));
    row("wait p95", |period| optional(period.queue_wait_seconds.map(|wait| wait.p95), seconds));
    row("run p95", |period| optional(period.run_time_seconds.map(|run| run.p95), seconds));
    row("mean backlog", |period| number(period.mean_backlog));
    row("refused", |period| period.counts.turned_away().to_string());
    row("cancelled", |period| period.counts.given_up().to_string());
    row("failed", |period| period.counts.failures().to_string());
    row("CPU cores", |period| optional(period.cpu_cores, number));
    table
}

/// Waits until the guard of the receipt's revision has ended.
pub(crate) fn wait(client: &Client, receipt: &Receipt) -> Result<GuardReport, Failure> {
    let progress = Progress(io::stderr().is_terminal());
    let (mut watched, mut advanced) = (0.0, Instant::now());
    loop {
        let stuck = advanced.elapsed() > PATIENCE;
        match look(client, receipt) {
            Ok(guard) if guard.verdict != Verdict::Watching => return Ok(guard),
            // A guard starts over if another change is reverted.
            Ok(guard) if guard.watched_seconds != watched => {
                (watched, advanced) = (guard.watched_seconds, Instant::now());
                progress.show(&format!("Guard: {}", standing(&guard)));
            }
            Ok(_) if stuck => {
                return Err(Failure::new(
                    Exit::Unreachable,
                    "timeout",
                    "the guard is not advancing",
                ));
            }
            Ok(_) => {}
            Err(failure) if stuck || failure.exit != Exit::Unreachable => return Err(failure),
            Err(_) => progress.show("The service does not answer; still trying"),
        }
        thread::sleep(POLL);
    }
}

fn look(client: &Client, Receipt { name, revision, .. }: &Receipt) -> Result<GuardReport, Failure> {
    let status: Status = client.get(&pool_route(name, ""))?.value;
    if let Some(guard) = status.guard.filter(|_| status.revision == *revision) {
        return Ok(guard);
    }
    let records: Vec<Revision> = client.get(&pool_route(name, "/history"))?.value;
    let record = records.into_iter().find(|record| record.revision == *revision);
    record.and_then(|record| record.guard).ok_or_else(|| {
        let cause = format!("the service has forgotten revision {revision}; it may have restarted");
        Failure::new(Exit::Refused, "not-found", cause)
    })
}

/// One line that is rewritten in place and wiped at the end, if there is a terminal to show it.
struct Progress(bool);

impl Progress {
    fn show(&self, line: &str) {
        if self.0 {
            to_stderr(&format!("\r{line:50}\r"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
