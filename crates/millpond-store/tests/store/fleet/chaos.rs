//! Real processes use all that they can, while they and the database come and go.

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use millpond_store::{Fleet, FleetChange, FleetStatus};
use tempfile::TempDir;

use super::{configure, database};
use crate::support::child::{self, Child};
use crate::support::pgbouncer::PgBouncer;
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;
use crate::support::{eventually, until};

const BUDGET: u32 = 20;

/// Says when each use of a permit began and ended. The sleep is its work, and nothing waits on it.
fn be_an_instance(argument: &str) -> ! {
    let [folder, url, name] = argument.splitn(3, '\n').collect::<Vec<_>>().try_into().unwrap();
    let more = format!("budgets.db = {BUDGET}\nlease = '6s'");
    let registry = configure(folder.as_ref(), url, name, &more).build().unwrap();
    Fleet::join(&registry).unwrap();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
    for _ in 0..BUDGET {
        let db = registry.limiter("db").unwrap();
        thread::spawn(move || {
            while let Ok(permit) = db.acquire().join() {
                let began = now();
                thread::sleep(Duration::from_millis(50));
                let ended = now();
                drop(permit);
                child::say(&format!("{began} {ended}"));
            }
        });
    }
    child::stay()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_budget_holds_direct() {
    child::argument().inspect(|argument| be_an_instance(argument));
    let server = Postgres::start();
    the_budget_holds(&server, &server.database(), server.port());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn the_budget_holds_through_pgbouncer() {
    let server = Postgres::start();
    let bouncer = PgBouncer::start_with(&server, &["server_login_retry = 1"]);
    the_budget_holds(&server, &bouncer.url(&server.database()), bouncer.port());
}

fn the_budget_holds(server: &Postgres, url: &str, port: u16) {
    let folders = [(); 4].map(|()| TempDir::new().unwrap());
    let start = |n: usize, url: &str| start(&folders[n], url, n);
    let settles = |live: usize| settles(url, live);
    let proxy = Proxy::start(port);
    let (first, doomed, far) = (start(0, url), start(1, url), start(2, &proxy.url(url)));
    settles(3);

    // Its requests arrive, and it never hears that its share was renewed.
    proxy.stall_replies();
    let mut said = doomed.kill();
    let status = settles(1);
    assert_eq!(status.instances.iter().filter(|instance| instance.name == "1").count(), 1);
    proxy.restore();
    settles(2);

    server.crash();
    let late = start(3, url);
    server.resume();
    settles(3);
    said.extend(late.hear());

    said.extend([first, far, late].into_iter().flat_map(Child::kill));
    assert_within_budget(&said);
}

#[test]
#[ignore = "needs PostgreSQL, and the program that .ci/last-release builds"]
fn the_budget_holds_while_the_last_release_is_replaced() {
    const OLD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/last-release/instance");

    let (url, folders) = (database(), [(); 3].map(|()| TempDir::new().unwrap()));
    let _ = configure(folders[0].path(), &url, "old", &format!("budgets.db = {BUDGET}"));
    let mut command = Command::new(OLD);
    command
        .arg(folders[0].path().join("millpond.toml"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut old = command.spawn().expect("run .ci/last-release first");
    let output = old.stdout.take().unwrap();
    let old_said = thread::spawn(|| io::read_to_string(output).unwrap());
    settles(&url, 1);

    let new = [1, 2].map(|n| start(&folders[n], &url, n));
    settles(&url, 3);
    let fleet = Fleet::open(&url, "shop").unwrap();
    let revision =
        fleet.apply(FleetChange::to("orders").set("queue_capacity", 7)).unwrap().revision;
    until(|| fleet.status().unwrap().instances.iter().all(|it| it.revision == revision));
    for (key, value) in [("deadline", "1s"), ("growth", "adaptive")] {
        let refusal = fleet.apply(FleetChange::to("orders").set(key, value)).unwrap_err();
        assert!(refusal.to_string().contains("old would refuse it"), "{refusal}");
    }

    drop(old.stdin.take());
    assert!(old.wait().unwrap().success());
    settles(&url, 2);
    let mut said = Vec::from_iter(old_said.join().unwrap().lines().map(str::to_owned));
    said.extend(new.into_iter().flat_map(Child::kill));
    assert_within_budget(&said);
}

fn start(folder: &TempDir, url: &str, name: usize) -> Child {
    let argument = format!("{}\n{url}\n{name}", folder.path().display());
    Child::start("fleet::chaos::the_budget_holds_direct", &argument)
}

/// Waits until that many instances are live, and have divided all but the floors of the rest.
fn settles(url: &str, live: usize) -> FleetStatus {
    let is_settled = |status: &FleetStatus| {
        let shares = Vec::from_iter(status.budgets.iter().flat_map(|budget| &budget.shares));
        let held = Vec::from_iter(shares.iter().filter(|s| s.live).map(|s| s.permits));
        shares.iter().map(|share| share.permits).sum::<u32>() == BUDGET
            && held.len() == live
            && held.iter().all(|one| held.iter().all(|other| one.abs_diff(*other) <= 1))
    };
    let fleet = eventually(|| Fleet::open(url, "shop").ok());
    eventually(|| fleet.status().ok().filter(is_settled))
}

/// Each line has the start and the end of one use of a permit.
fn assert_within_budget(said: &[String]) {
    let times = said.iter().flat_map(|line| line.split(' ').zip([1, -1]));
    let mut steps = Vec::from_iter(times.map(|(time, step)| (time.parse::<u64>().unwrap(), step)));
    steps.sort_unstable();
    let (_, peak) =
        steps.iter().fold((0, 0), |(now, peak), (_, step)| (now + step, peak.max(now + step)));
    assert!((BUDGET as i32 / 2..=BUDGET as i32).contains(&peak), "the peak was {peak}");
}
