//! Jobs that are enqueued at set times.
//!
//! The schedules here are yearly, and a test makes years pass by moving their stored times back.

use std::time::SystemTime;

use millpond_store::{Cron, ErrorKind, JobFilter, JobState, Jobs, Worker};

use crate::support::puppet::Puppet;
use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, eager, eventually, pool, reaches, until, work};

on_every_store! {
    rival_workers_enqueue_each_slot_once,
    one_missed_run_is_made_up,
    a_run_waits_for_the_one_before_it,
    in_a_deploy_all_workers_follow_the_newest_definition,
    a_schedule_is_forgotten_only_when_no_worker_has_it,
}

/// In hours.
const YEAR: u32 = 8766;

fn yearly() -> Cron {
    // The first of the month that is furthest from today, in either half of the year.
    let day = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() / 86_400.0 % 365.25;
    let month = if (90.0..270.0).contains(&day) { 1 } else { 7 };
    Cron::new(&format!("0 3 1 {month} *"), "Asia/Ho_Chi_Minh").unwrap()
}

/// A worker that only enqueues. It has stored its schedule, or somebody has.
fn scheduler(jobs: &Jobs, cron: Cron) -> Worker {
    let worker = eager(jobs, &pool(1)).schedule("report", cron, &work("report")).start().unwrap();
    until(|| jobs.schedules().unwrap().len() == 1);
    worker
}

/// Oldest first.
fn slots(jobs: &Jobs) -> Vec<SystemTime> {
    let all = jobs.list(&JobFilter::default().limit(1000)).unwrap();
    all.iter().rev().map(|job| job.slot.unwrap()).collect()
}

fn wait_until_caught_up(jobs: &Jobs) {
    until(|| jobs.schedules().unwrap()[0].next_run > Some(SystemTime::now()));
}

fn rival_workers_enqueue_each_slot_once(site: &Site) {
    let (jobs, cron) = (site.open(), yearly().catch_up(100).allow_overlap());
    let _workers = [(); 4].map(|()| scheduler(&site.open(), cron.clone()));
    assert!(slots(&jobs).is_empty());
    // A worker that is still starting would begin the schedule anew.
    let slots = eventually(|| {
        if slots(&jobs).is_empty() {
            site.age_schedules("handled_until", 30 * YEAR);
            wait_until_caught_up(&jobs);
        }
        Some(slots(&jobs)).filter(|slots| !slots.is_empty())
    });
    assert_eq!(slots.len(), 30);
    assert!(slots.windows(2).all(|pair| cron.next_after(pair[0]) == Some(pair[1])));
}

fn one_missed_run_is_made_up(site: &Site) {
    let jobs = site.open();
    scheduler(&jobs, yearly()).close(HOUR, HOUR);
    site.age_schedules("handled_until", 5 * YEAR);
    let puppet =
        Puppet::start(eager(&jobs, &pool(1)).schedule("report", yearly(), &work("report")));
    let turn = puppet.next();
    let (id, slot) = (turn.id.unwrap(), turn.inside(|attempt| attempt.slot()).unwrap());
    assert_eq!(yearly().next_after(slot), yearly().next_after(SystemTime::now()));
    drop(turn);
    reaches(&jobs, id, JobState::Succeeded);

    let status = jobs.schedules().unwrap().remove(0);
    assert_eq!((status.last_run, status.next_run), (Some(slot), yearly().next_after(slot)));
    assert_eq!((status.last_job, status.last_state), (Some(id), Some(JobState::Succeeded)));
    assert_eq!((status.kind.as_str(), status.zone.as_str()), ("work", "Asia/Ho_Chi_Minh"));
    assert_eq!(slots(&jobs), [slot]);
}

fn a_run_waits_for_the_one_before_it(site: &Site) {
    let (jobs, cron) = (site.open(), yearly().catch_up(2));
    let _scheduler = scheduler(&jobs, cron.clone());
    let puppet = Puppet::start(eager(&jobs, &pool(2)));
    site.age_schedules("handled_until", 2 * YEAR);
    let first = puppet.next();
    let id = first.id.unwrap();
    first.fail("it will be retried");
    reaches(&jobs, id, JobState::Scheduled);
    jobs.run_now(id).unwrap();
    let retry = puppet.next();
    site.wait_for_renewal(id);
    assert_eq!((retry.id, slots(&jobs).len()), (Some(id), 1));

    drop(retry);
    let second = puppet.next();
    assert_eq!(second.inside(|attempt| attempt.slot()), cron.next_after(slots(&jobs)[0]));
}

fn in_a_deploy_all_workers_follow_the_newest_definition(site: &Site) {
    let (jobs, newer) = (site.open(), yearly().catch_up(10).allow_overlap());
    let older = Cron::new("0 0 29 2 *", "UTC").unwrap().catch_up(10).allow_overlap();
    let _old = scheduler(&site.open(), older);
    let new = scheduler(&site.open(), newer.clone());
    until(|| jobs.schedules().unwrap()[0].zone != "UTC");
    site.age_schedules("handled_until", 8 * YEAR);
    wait_until_caught_up(&jobs);
    let slots = slots(&jobs);
    assert_eq!(slots.len(), 8);
    assert!(slots.windows(2).all(|pair| newer.next_after(pair[0]) == Some(pair[1])));

    // The deploy is rolled back.
    new.close(HOUR, HOUR);
    until(|| {
        site.age_schedules("seen_at", 1);
        jobs.schedules().unwrap()[0].zone == "UTC"
    });
}

fn a_schedule_is_forgotten_only_when_no_worker_has_it(site: &Site) {
    let jobs = site.open();
    let worker = scheduler(&jobs, yearly());
    assert_eq!(jobs.delete_schedule("report").unwrap_err().kind(), ErrorKind::Conflict);
    worker.close(HOUR, HOUR);
    site.age_schedules("seen_at", 1);
    assert!(!jobs.schedules().unwrap()[0].is_active);
    jobs.delete_schedule("report").unwrap();
    assert_eq!(jobs.delete_schedule("report").unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_wrong_schedule_fails_at_the_start() {
    let site = Site::sqlite();
    let builder = || eager(&site.open(), &pool(1)).schedule("report", yearly(), &work(""));
    for (builder, words) in [
        (builder().schedule("report", yearly(), &work("")), "two schedules"),
        (builder().schedule("", yearly(), &work("")), "name is empty"),
        (builder().schedule("large", yearly(), &work("x".repeat(2 << 20))), "\"large\" is wrong"),
    ] {
        let error = builder.start().unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    assert_eq!(site.open().schedules().unwrap(), []);
}
