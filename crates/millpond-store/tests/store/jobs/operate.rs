//! What an operator does to jobs.

use millpond_store::{ErrorKind, JobFilter, JobState, NewJob, Permanent, Spilled};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, Other, drowsy, eager, pool, reaches, until, work};

on_every_store! {
    only_a_job_that_is_not_running_is_deleted,
    a_job_that_backs_off_can_be_run_now,
    a_paused_kind_waits_while_others_run,
    a_pause_hands_back_what_has_not_started,
    many_jobs_are_retried_and_deleted_with_progress,
    a_caller_learns_whether_its_job_was_stored,
    a_list_can_leave_payloads_out,
}

fn only_a_job_that_is_not_running_is_deleted(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let ids = jobs.enqueue_all([&work("running"), &work("waiting")]).unwrap();
    let turn = puppet.next();
    assert_eq!(jobs.delete(ids[0]).unwrap_err().kind(), ErrorKind::Conflict);
    jobs.delete(ids[1]).unwrap();
    assert_eq!(jobs.delete(ids[1]).unwrap_err().kind(), ErrorKind::NotFound);
    drop(turn);
    reaches(&jobs, ids[0], JobState::Succeeded);
    jobs.delete(ids[0]).unwrap();
    assert!(jobs.stats().unwrap().is_empty() && puppet.has_no_turn());
}

/// The worker polls just once, so it is told.
fn a_job_that_backs_off_can_be_run_now(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(drowsy(&jobs, &pool(1)));
    let id = jobs.enqueue(&work("flaky")).unwrap();
    puppet.next().fail("refused");
    reaches(&jobs, id, JobState::Scheduled);
    jobs.run_now(id).unwrap();
    let turn = puppet.next();
    assert_eq!(turn.number, 2);
    assert_eq!(jobs.run_now(id).unwrap_err().kind(), ErrorKind::Conflict);
}

fn a_paused_kind_waits_while_others_run(site: &Site) {
    let jobs = site.open();
    site.open().pause("work").unwrap();
    let stats = jobs.stats().unwrap();
    assert!(stats.len() == 1 && stats[0].paused, "{stats:?}");

    let id = jobs.enqueue(NewJob::new(&work("paused")).priority(1)).unwrap();
    let other = jobs.enqueue(&Other(0)).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)).handle(|_: Other, _: &_| Ok(())));
    reaches(&jobs, other, JobState::Succeeded);
    assert!(matches!(puppet.worker.spill(&work("spilled")).unwrap(), Spilled::Stored(_)));
    assert_eq!(jobs.status(id).unwrap().state, JobState::Waiting);
    assert!(puppet.has_no_turn());

    site.open().resume("work").unwrap();
    assert_eq!(puppet.next().name, "paused");
    assert_eq!(puppet.next().name, "spilled");
}

fn a_pause_hands_back_what_has_not_started(site: &Site) {
    let jobs = site.open();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    for name in ["runs", "queues"] {
        assert_eq!(puppet.worker.spill(&work(name)).unwrap(), Spilled::InMemory);
    }
    let turn = puppet.next();
    site.open().pause("work").unwrap();
    until(|| jobs.stats().unwrap()[0].waiting == 1);
    assert!(!turn.inside(|_| millpond::current::is_cancelled()));
}

fn many_jobs_are_retried_and_deleted_with_progress(site: &Site) {
    let jobs = site.open();
    let keyed = |key| NewJob::new(&work(key)).unique_key(key);
    for job in [keyed("twice"), keyed("twice"), keyed("taken"), NewJob::new(&Other(0))] {
        jobs.cancel(jobs.enqueue(job).unwrap()).unwrap();
    }
    jobs.enqueue_all((0..2500).map(|n| NewJob::new(&work(n)))).unwrap();
    site.sql("UPDATE JOBS SET state = 'dead', finished_at = due_at, attempts = 3");
    jobs.enqueue(keyed("taken").after(HOUR)).unwrap();

    let (dead, mut seen) = (JobFilter::default().state(JobState::Dead), Vec::new());
    let retried = jobs.retry_all(&dead.clone().kind("work"), |bulk| seen.push(bulk.done)).unwrap();
    assert_eq!((retried.total, retried.done, retried.skipped), (2503, 2501, 2));
    assert_eq!(seen, [998, 1998, 2501]);
    assert_eq!(
        site.sql("SELECT count(*) FROM JOBS WHERE state = 'waiting' AND attempts = 0"),
        "2501"
    );

    assert_eq!(jobs.delete_all(&dead, drop).unwrap().done, 3);
    let waiting = JobFilter::default().state(JobState::Waiting);
    assert_eq!(jobs.delete_all(&waiting, drop).unwrap().done, 2501);
    assert_eq!(site.sql("SELECT count(*) FROM JOBS"), "1");
    let everything = jobs.delete_all(&JobFilter::default(), drop);
    assert_eq!(everything.unwrap_err().kind(), ErrorKind::Invalid);
}

fn a_caller_learns_whether_its_job_was_stored(site: &Site) {
    let jobs = site.open();
    let keyed = |name| NewJob::new(&work(name)).unique_key("key");
    let first = jobs.enqueue_unique(keyed("first")).unwrap();
    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turn = puppet.next();
    let second = jobs.enqueue_unique(keyed("second")).unwrap();
    assert_eq!((first.is_new, second.is_new, second.id), (true, false, first.id));

    turn.fail(Permanent::new("no"));
    reaches(&jobs, first.id, JobState::Dead);
    let batch = jobs.enqueue_all_unique([keyed("third"), (&work("free")).into(), keyed("fourth")]);
    let batch = batch.unwrap();
    assert_eq!(Vec::from_iter(batch.iter().map(|job| job.is_new)), [true, true, false]);
    let refusal = jobs.retry(first.id).unwrap_err().to_string();
    assert!(refusal.contains(&format!("job {} now has its unique key", batch[0].id)), "{refusal}");
}

fn a_list_can_leave_payloads_out(site: &Site) {
    let jobs = site.open();
    let id = jobs.enqueue(&work("private")).unwrap();
    Puppet::start(eager(&jobs, &pool(1))).next().succeed("private too");
    reaches(&jobs, id, JobState::Succeeded);
    let job = jobs.list(&JobFilter::default().without_payloads()).unwrap().remove(0);
    assert_eq!((job.id, job.payload.as_str(), job.result), (id, "", None));
}
