//! Stores that released versions wrote. The fixtures never change.

use std::fs;

use millpond_store::{ErrorKind, JobFilter, JobState, Jobs, NewJob};

use crate::support::puppet::Puppet;
use crate::support::site::Site;
use crate::support::{Work, eager, pool, work};

fn sqlite(fixture: &[u8]) -> Site {
    let site = Site::sqlite();
    fs::write(site.path(), fixture).unwrap();
    site
}

fn format_1_on_sqlite() -> Site {
    sqlite(include_bytes!("../../fixtures/jobs-1.db"))
}

#[test]
fn format_1_opens_on_sqlite() {
    let site = format_1_on_sqlite();
    is_not_migrated_by_a_tool(&site);
    assert!(fs::read(site.path()).unwrap() == include_bytes!("../../fixtures/jobs-1.db"));
    holds_a_job_in_every_state(&site);
}

#[test]
fn format_2_opens_on_sqlite() {
    holds_all_of_format_2(&sqlite(include_bytes!("../../fixtures/jobs-2.db")));
}

#[test]
fn a_migration_that_fails_at_its_end_changes_nothing_on_sqlite() {
    let site = format_1_on_sqlite();
    site.sql("CREATE TABLE millpond_receipts (in_the_way)");
    assert!(Jobs::open(site.path()).is_err());
    is_not_migrated_by_a_tool(&site);
    site.sql("DROP TABLE millpond_receipts");
    holds_a_job_in_every_state(&site);
}

#[cfg(feature = "postgres")]
mod postgres {
    use std::thread;

    use super::*;
    use crate::support::session::Session;
    use crate::support::{sql_of, until};

    fn format_1() -> Site {
        let site = Site::postgres();
        site.sql(include_str!("../../fixtures/jobs-1.sql"));
        site
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn format_1_opens() {
        let site = format_1();
        is_not_migrated_by_a_tool(&site);
        holds_a_job_in_every_state(&site);
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn format_2_opens() {
        let site = Site::postgres();
        site.sql(include_str!("../../fixtures/jobs-2.sql"));
        holds_all_of_format_2(&site);
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_migration_that_is_cut_off_changes_nothing_and_one_that_waits_lets_others_by() {
        let site = format_1();
        let mut obstacle = Session::open(&site.location());
        obstacle.run("BEGIN; CREATE TABLE millpond.receipts ()");
        let waiting =
            "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        thread::scope(|scope| {
            let cut_off = scope.spawn(|| Jobs::open(site.location()));
            until(|| {
                site.sql(&format!("SELECT pg_terminate_backend(pid) {waiting}"));
                cut_off.is_finished()
            });
            assert_eq!(cut_off.join().unwrap().unwrap_err().kind(), ErrorKind::Unavailable);
            is_not_migrated_by_a_tool(&site);

            let patient = scope.spawn(|| site.open());
            until(|| site.sql(&format!("SELECT count(*) {waiting}")) == "1");
            // It has locked this table, and must give that up.
            assert_eq!(site.sql("SELECT count(*) FROM JOBS"), "6");
            drop(obstacle);
            patient.join().unwrap();
        });
        holds_a_job_in_every_state(&site);
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_user_that_may_not_migrate_is_told_and_afterwards_needs_no_new_grants() {
        let site = format_1();
        let grants = sql_of(include_str!("../../../../../docs/postgres.md"));
        site.sql("CREATE USER upgraded PASSWORD 'secret'");
        site.sql(&grants.replace(" app;", " upgraded;"));
        let place = site.location().split_once('@').unwrap().1.to_owned();
        let as_user = Site::at(format!("postgres://upgraded:secret@{place}"));
        let error = Jobs::open(as_user.location()).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Denied && error.to_string().contains("owner"),
            "{error}"
        );

        site.open();
        holds_a_job_in_every_state(&as_user);
        let jobs = as_user.open();
        jobs.pause("work").unwrap();
        assert_eq!(jobs.schedules().unwrap(), []);
    }
}

fn is_not_migrated_by_a_tool(site: &Site) {
    for _again in 0..2 {
        let error = Jobs::builder(site.location()).must_exist().without_migrating().open();
        assert_eq!(error.unwrap_err().kind(), ErrorKind::OlderSchema);
    }
}

fn holds_all_of_format_2(site: &Site) {
    let jobs = site.open();
    let schedule = jobs.schedules().unwrap().remove(0);
    assert_eq!((schedule.name.as_str(), schedule.zone.as_str()), ("nightly", "Europe/Berlin"));
    let of_schedule = jobs.status(schedule.last_job.unwrap()).unwrap();
    assert!(of_schedule.slot.is_some() && of_schedule.slot == schedule.last_run);
    let others = jobs.list(&JobFilter::default().kind("other")).unwrap();
    assert_eq!(Vec::from_iter(others.iter().map(|job| job.suspect)), [true, false]);
    assert!(jobs.stats().unwrap()[0].paused);
    holds_a_job_in_every_state(site);
}

fn holds_a_job_in_every_state(site: &Site) {
    use JobState::{Cancelled, Dead, Running, Scheduled, Succeeded, Waiting};

    let jobs = site.open();
    let mut all = jobs.list(&JobFilter::default().kind("work")).unwrap();
    all.reverse();
    let states = Vec::from_iter(all.iter().map(|job| job.state));
    assert_eq!(states, [Succeeded, Dead, Running, Cancelled, Scheduled, Waiting]);
    assert_eq!(all[0].output::<Work>().unwrap().unwrap(), "结果");
    assert_eq!(all[1].errors[0].message, "failed for good: no such order");
    assert_eq!(all[2].progress.map(|progress| (progress.done, progress.total)), Some((3, 10)));
    assert_eq!((all[5].priority, all[5].trace.as_deref()), (7, Some("00-abc-01")));
    assert_eq!(jobs.enqueue(NewJob::new(&work("again")).unique_key("key")).unwrap(), all[4].id);

    let puppet = Puppet::start(eager(&jobs, &pool(1)));
    let turns = [(); 2].map(|()| {
        let turn = puppet.next();
        (turn.name.clone(), turn.number)
    });
    assert_eq!(turns, [("waiting".into(), 1), ("running".into(), 2)]);
    assert!(jobs.enqueue(&work("new")).unwrap() > all[5].id);
}
