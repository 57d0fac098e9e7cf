//! How a schedule's runs are ended, ranked and held back.

use std::time::Duration;

use millpond::{ManualClock, Pool};
use millpond_store::{JobFilter, JobState, NewJob};

use super::*;
use crate::support::puppet::Puppet;
use crate::support::{HOUR, eager, pool, reaches, work};

fn count(jobs: &Jobs) -> usize {
    jobs.list(&JobFilter::default()).unwrap().len()
}

/// A worker whose schedule has two slots due, which may not overlap.
fn with_two_slots_due(site: &Site, jobs: &Jobs, pool: &Pool) -> Puppet {
    let builder = eager(jobs, pool).schedule("report", yearly().catch_up(2), &work("report"));
    let puppet = Puppet::start(builder);
    pass_years(site, jobs, 2);
    puppet
}

#[test]
fn a_run_that_has_timed_out_holds_back_the_next_slot_until_it_returns() {
    const LIMIT: Duration = Duration::from_secs(5);
    let builder = || Pool::builder("jobs").threads(2);
    for builder in [builder().run_timeout(LIMIT), builder().deadline(LIMIT)] {
        let (site, clock) = (Site::sqlite(), ManualClock::new());
        let (jobs, pool) = (site.open(), builder.clock(&clock).build().unwrap());
        let puppet = with_two_slots_due(&site, &jobs, &pool);
        let first = puppet.next();
        let id = first.id;
        clock.advance(LIMIT);
        site.wait_for_renewal(id.unwrap());
        assert_eq!((pool.snapshot().lingering, count(&jobs)), (1, 1));
        drop(first);
        assert_ne!(puppet.next().id, id);
    }
}

#[test]
fn cancelling_a_run_lets_the_next_slot_go() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(2));
    let puppet = with_two_slots_due(&site, &jobs, &pool);
    let first = puppet.next();
    jobs.cancel(first.id.unwrap()).unwrap();
    first.wait_for_cancel();
    let second = puppet.next();
    assert!(second.inside(|attempt| attempt.slot()) > first.inside(|attempt| attempt.slot()));
}

#[test]
fn a_scheduled_run_has_the_priority_of_its_job() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(1));
    jobs.enqueue(&work("older")).unwrap();
    let urgent = NewJob::new(&work("report")).priority(5);
    let _scheduler = eager(&jobs, &pool).schedule("report", yearly(), urgent).start().unwrap();
    pass_years(&site, &jobs, 1);
    until(|| count(&jobs) == 2);
    assert_eq!(Puppet::start(eager(&jobs, &pool)).next().name, "report");
}

#[test]
fn a_pause_keeps_one_run_waiting_and_the_rest_follow_the_resume() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(2));
    pool.pause();
    let puppet = with_two_slots_due(&site, &jobs, &pool);
    until(|| count(&jobs) == 1);
    assert_eq!(jobs.schedules().unwrap()[0].last_state, Some(JobState::Waiting));
    pool.resume();
    (0..2).for_each(|_| drop(puppet.next()));
    assert_eq!(count(&jobs), 2);
}

#[test]
fn a_run_that_a_shutdown_interrupts_is_finished_by_the_next_worker_before_the_next_slot() {
    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(2));
    let old = with_two_slots_due(&site, &jobs, &pool);
    let interrupted = old.next();
    let (id, slot) = (interrupted.id.unwrap(), interrupted.inside(|attempt| attempt.slot()));
    let closed = old.worker.close_async(Duration::ZERO, HOUR);
    interrupted.wait_for_cancel();
    drop(interrupted);
    pollster::block_on(closed);
    reaches(&jobs, id, JobState::Waiting);

    let builder = eager(&jobs, &pool).schedule("report", yearly().catch_up(2), &work("report"));
    let new = Puppet::start(builder);
    let again = new.next();
    assert_eq!((again.id, again.inside(|attempt| attempt.slot())), (Some(id), slot));
    drop(again);
    assert!(new.next().inside(|attempt| attempt.slot()) > slot);
}

#[test]
#[cfg(feature = "ops")]
fn a_slot_that_a_hung_run_holds_up_counts_as_late() {
    use millpond_ops::JobQueue;

    let site = Site::sqlite();
    let (jobs, pool) = (site.open(), pool(2));
    let puppet = with_two_slots_due(&site, &jobs, &pool);
    let longest_wait = || jobs.read().unwrap().values().map(|kind| kind.oldest_wait).max();
    let first = puppet.next();
    assert!(longest_wait() > Some(Duration::ZERO));
    drop(first);
    let _second = puppet.next();
    assert_eq!(longest_wait(), Some(Duration::ZERO));
}
