//! What a worker writes to the log.

use std::io;

use millpond_store::{Attempt, Jobs, NewJob};

use crate::support::child::{self, Child, say};
use crate::support::site::Site;
use crate::support::{HOUR, Other, Work, eager, pool, until, work};

struct ToParent;

impl io::Write for ToParent {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        say(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The subscriber is global, so the worker runs in a process of its own.
#[test]
fn many_failures_are_summed_up_and_no_payload_is_quoted() {
    if let Some(location) = child::argument() {
        tracing_subscriber::fmt().with_writer(|| ToParent).init();
        let jobs = Jobs::open(location).unwrap();
        let refuse = |_: Work, _: &Attempt| Err("refused".into());
        let worker = eager(&jobs, &pool(4)).handle(refuse).start().unwrap();
        until(|| jobs.stats().unwrap()[0].scheduled == 1001);
        worker.close(HOUR, HOUR);
        return;
    }
    let site = Site::sqlite();
    site.open().enqueue_all((0..1000).map(|n| NewJob::new(&work(n)))).unwrap();
    site.sql(
        "INSERT INTO millpond_enqueue (kind, payload, priority) VALUES ('work', '987654321', 1)",
    );
    let test = "jobs::logs::many_failures_are_summed_up_and_no_payload_is_quoted";
    let child = Child::start(test, &site.location());
    let lines = Vec::from_iter(std::iter::from_fn(|| child.hear()));
    let count = |words: &str| lines.iter().filter(|line| line.contains(words)).count();
    assert_eq!(
        (count("a job failed"), count("retried=1001"), lines.len()),
        (10, 1, 11),
        "{lines:#?}"
    );
    assert_eq!((count("does not decode"), count("`987654321`")), (1, 0), "{lines:#?}");
}

#[test]
fn jobs_that_a_crash_has_left_are_logged() {
    if let Some(location) = child::argument() {
        tracing_subscriber::fmt().with_writer(|| ToParent).init();
        let jobs = Jobs::open(location).unwrap();
        let worker = eager(&jobs, &pool(1)).handle(|_: Other, _: &_| Ok(())).start().unwrap();
        until(|| jobs.stats().unwrap()[0].running == 0);
        worker.close(HOUR, HOUR);
        return;
    }
    let site = Site::sqlite();
    let ids = site.open().enqueue_all([&work(1), &work(2), &work(3)]).unwrap();
    site.sql(
        "UPDATE JOBS SET state = 'running', lease_until = 0, max_attempts = 3,
             attempts = CAST(trim(payload, '\"') AS INTEGER)",
    );
    let child = Child::start("jobs::logs::jobs_that_a_crash_has_left_are_logged", &site.location());
    let line = child.hear().unwrap();
    let words = format!("jobs=3 suspects=1 dead=1 suspect_ids=[{}] dead_ids=[{}]", ids[1], ids[2]);
    assert!(line.contains(&words), "{line}");
}
