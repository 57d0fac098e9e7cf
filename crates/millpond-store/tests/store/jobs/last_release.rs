//! A service of the last release, whose store is migrated while it works.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use millpond_store::{Attempt, JobId, JobState, NewJob};

use crate::support::site::Site;
use crate::support::{HOUR, PATIENCE, Work, eager, finishes, pool, work};

const SERVICE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/last-release/worker");

#[test]
#[ignore = "needs the program that .ci/last-release builds"]
fn on_sqlite() {
    it_loses_and_repeats_nothing(&Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL, and the program that .ci/last-release builds"]
fn on_postgres() {
    it_loses_and_repeats_nothing(&Site::postgres());
}

#[test]
#[ignore = "needs PostgreSQL, PgBouncer, and the program that .ci/last-release builds"]
fn through_pgbouncer() {
    it_loses_and_repeats_nothing(&Site::pgbouncer());
}

fn it_loses_and_repeats_nothing(site: &Site) {
    let mut command = Command::new(SERVICE);
    command.arg(site.location()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut old = command.spawn().expect("run .ci/last-release first");
    let (output, (says, said)) = (old.stdout.take().unwrap(), mpsc::channel());
    thread::spawn(move || {
        BufReader::new(output).lines().try_for_each(|line| says.send(line.unwrap()))
    });
    let mut lines: Vec<String> = Vec::new();
    let mut hear_it_work = || {
        for words in ["acked", "ran"] {
            lines.extend(said.try_iter());
            let before = lines.len();
            while lines[before..].iter().filter(|line| line.starts_with(words)).count() < 20 {
                lines.push(said.recv_timeout(PATIENCE).expect("it goes on"));
            }
        }
    };

    hear_it_work();
    let jobs = site.open();
    let mut acked = jobs.enqueue_all((0..200).map(|n| NewJob::new(&work(n)))).unwrap();
    hear_it_work();
    let (runs, ran) = mpsc::channel();
    let handle = move |Work(name), attempt: &Attempt| Ok(runs.send(attempt.id()).map(|()| name)?);
    let new = eager(&jobs, &pool(2)).handle(handle).start().unwrap();
    acked.extend(jobs.enqueue_all((200..400).map(|n| NewJob::new(&work(n)))).unwrap());
    drop(old.stdin.take());
    assert!(old.wait().unwrap().success());
    lines.extend(said.iter());

    let ids = |words: &str| -> Vec<JobId> {
        lines.iter().filter_map(|line| Some(line.strip_prefix(words)?.parse().unwrap())).collect()
    };
    acked.extend(ids("acked"));
    for job in acked.iter().map(|&id| finishes(&jobs, id)) {
        assert_eq!((job.state, job.attempts, &job.errors[..]), (JobState::Succeeded, 1, &[][..]));
        assert_eq!(job.result, Some(job.payload));
    }
    new.close(HOUR, HOUR);
    let ran = Vec::from_iter(ids("ran").into_iter().chain(ran.try_iter().flatten()));
    assert_eq!((ran.len(), BTreeSet::from_iter(&ran)), (acked.len(), BTreeSet::from_iter(&acked)));

    let restart = Command::new(SERVICE).arg(site.location()).output().unwrap();
    assert!(String::from_utf8_lossy(&restart.stderr).contains("NewerSchema"), "{restart:?}");
}
