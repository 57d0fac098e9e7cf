//! Storing and reading, with no worker.

use std::collections::HashSet;
use std::thread;

use millpond_store::{ErrorKind, JobFilter, JobId, JobState, Jobs, NewJob};

use crate::support::site::{Site, on_every_store};
use crate::support::{HOUR, Other, sql_of, work};

on_every_store! {
    a_job_is_stored_as_it_was_given,
    a_batch_is_stored_whole_or_not_at_all,
    a_unique_key_is_held_until_its_job_finishes,
    racers_for_keys_all_get_the_same_jobs,
    limits_are_named_and_store_nothing,
    lists_filter_and_page_and_stats_count,
    async_code_can_enqueue_and_may_block,
    many_open_a_new_store_at_once,
    must_exist_makes_nothing,
    the_sql_of_the_manual_enqueues,
}

fn a_job_is_stored_as_it_was_given(site: &Site) {
    let text = "订单 '); DROP TABLE jobs; -- \0 \\u0000 \" {NULL}";
    let job = NewJob::new(&work(text)).priority(-3).unique_key("k'\"{,}").trace("NULL").after(HOUR);
    let id = site.open().enqueue(job).unwrap();

    let status = site.open().status(id).unwrap();
    assert_eq!(serde_json::from_str::<String>(&status.payload).unwrap(), text);
    assert_eq!((status.kind.as_str(), status.state), ("work", JobState::Scheduled));
    assert_eq!((status.priority, status.attempts, status.max_attempts), (-3, 0, None));
    assert_eq!(status.unique_key.as_deref(), Some("k'\"{,}"));
    assert_eq!(status.trace.as_deref(), Some("NULL"));
    assert_eq!(status.due.duration_since(status.created).unwrap().as_secs(), 3600);
    assert_eq!((status.finished, status.result, status.errors), (None, None, vec![]));
}

fn a_batch_is_stored_whole_or_not_at_all(site: &Site) {
    let jobs = site.open();
    let ids = jobs.enqueue_all((0..500).map(|n| NewJob::new(&Other(n)))).unwrap();
    assert!(ids.is_sorted() && ids.len() == 500);
    assert_eq!(jobs.status(ids[321]).unwrap().payload, "321");

    let spoiled = [NewJob::new(&Other(0)), NewJob::new(&Other(1)).unique_key("")];
    assert_eq!(jobs.enqueue_all(spoiled).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(jobs.stats().unwrap()[0].waiting, 500);
    assert_eq!(jobs.enqueue_all(Vec::<NewJob>::new()).unwrap(), []);
}

fn a_unique_key_is_held_until_its_job_finishes(site: &Site) {
    let jobs = site.open();
    let keyed = |name| NewJob::new(&work(name)).unique_key("key");
    let other_kind = NewJob::new(&Other(0)).unique_key("key");
    let ids = jobs.enqueue_all([keyed("first"), other_kind, keyed("second")]).unwrap();
    assert!(ids[0] == ids[2] && ids[0] != ids[1]);
    assert_eq!(jobs.enqueue(keyed("third")).unwrap(), ids[0]);
    assert_eq!(jobs.status(ids[0]).unwrap().payload, "\"first\"");

    jobs.cancel(ids[0]).unwrap();
    let successor = jobs.enqueue(keyed("fourth")).unwrap();
    let error = jobs.retry(ids[0]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert!(error.to_string().contains(&format!("job {successor} now has")), "{error}");
    jobs.cancel(successor).unwrap();
    jobs.retry(ids[0]).unwrap();
    assert_eq!(jobs.enqueue(keyed("fifth")).unwrap(), ids[0]);
}

fn racers_for_keys_all_get_the_same_jobs(site: &Site) {
    let race = |seed| {
        let (jobs, mut keys) = (site.open(), Vec::from_iter(0..40));
        fastrand::Rng::with_seed(seed).shuffle(&mut keys);
        let batch = keys.iter().map(|&key| NewJob::new(&Other(key)).unique_key(key));
        let ids = jobs.enqueue_all(batch).unwrap();
        keys.into_iter().zip(ids).collect::<Vec<_>>()
    };
    let pairs: HashSet<_> = thread::scope(|scope| {
        let racers = [1, 2, 3, 4].map(|seed| scope.spawn(move || race(seed)));
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!((pairs.len(), site.open().stats().unwrap()[0].waiting), (40, 40));
}

fn limits_are_named_and_store_nothing(site: &Site) {
    let jobs = site.open();
    let small = || NewJob::new(&Other(0));
    for (batch, words) in [
        (vec![NewJob::new(&work("x".repeat(1 << 20)))], "the limit is 1048576"),
        (vec![small().unique_key("k".repeat(513))], "the limit is 512"),
        (vec![small().trace("a\0b")], "NUL"),
        (vec![small(); 10_001], "at most 10000 jobs"),
    ] {
        let error = jobs.enqueue_all(batch).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    assert_eq!(jobs.stats().unwrap(), []);

    let largest = NewJob::new(&work("x".repeat((1 << 20) - 2))).after(std::time::Duration::MAX);
    assert_eq!(jobs.status(jobs.enqueue(largest).unwrap()).unwrap().payload.len(), 1 << 20);
}

fn lists_filter_and_page_and_stats_count(site: &Site) {
    let jobs = site.open();
    let others = jobs.enqueue_all((0..5).map(|n| NewJob::new(&Other(n)))).unwrap();
    let later = jobs.enqueue(NewJob::new(&work("later")).after(HOUR)).unwrap();
    jobs.cancel(others[1]).unwrap();
    let all = JobFilter::default;
    let ids = |filter| Vec::from_iter(jobs.list(&filter).unwrap().iter().map(|job| job.id));

    assert_eq!(ids(all().limit(2)), [later, others[4]]);
    assert_eq!(ids(all().kind("other").before(others[2])), [others[1], others[0]]);
    assert_eq!(ids(all().state(JobState::Cancelled)), [others[1]]);
    assert_eq!(ids(all().state(JobState::Scheduled)), [later]);
    assert_eq!(ids(all().kind("' OR 1=1 --")), []);
    let stats = jobs.stats().unwrap();
    assert_eq!((stats[0].waiting, stats[0].cancelled, stats[1].scheduled), (4, 1, 1));

    site.age("due_at", 3);
    assert_eq!(ids(all().state(JobState::Waiting).kind("work")), [later]);
    assert_eq!(ids(all().state(JobState::Scheduled)), []);
    let stats = jobs.stats().unwrap();
    let hours = |kind: usize| (stats[kind].oldest_wait.as_secs_f64() / 3600.0).round();
    assert_eq!((stats[1].waiting, hours(0), hours(1)), (1, 3.0, 2.0));

    let missing = JobId::from(999);
    for error in [jobs.status(missing).err(), jobs.cancel(missing).err(), jobs.retry(missing).err()]
    {
        assert_eq!(error.unwrap().kind(), ErrorKind::NotFound);
    }
}

fn async_code_can_enqueue_and_may_block(site: &Site) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let jobs = site.open();
        drop(jobs.enqueue_async(&Other(1)));
        let id = tokio::spawn(jobs.enqueue_async(&Other(2))).await.unwrap().unwrap();
        assert_eq!(jobs.status(id).unwrap().payload, "2");
        assert_eq!(jobs.stats().unwrap()[0].waiting, 2);
    });
}

fn many_open_a_new_store_at_once(site: &Site) {
    thread::scope(|scope| {
        for n in 0..6 {
            scope.spawn(move || site.open().enqueue(&Other(n)).unwrap());
        }
    });
    assert_eq!(site.open().stats().unwrap()[0].waiting, 6);
}

fn must_exist_makes_nothing(site: &Site) {
    let existing = || Jobs::builder(site.location()).must_exist().open();
    for _ in 0..2 {
        assert_eq!(existing().unwrap_err().kind(), ErrorKind::NotFound);
    }
    site.open();
    existing().unwrap();
}

fn the_sql_of_the_manual_enqueues(site: &Site) {
    let jobs = site.open();
    let verb = if matches!(site, Site::File(_)) { "INSERT" } else { "SELECT" };
    let mut lines = sql_of(include_str!("../../../../../docs/jobs.md")).lines();
    site.sql(lines.find(|line| line.starts_with(verb)).unwrap());
    assert_eq!(jobs.stats().unwrap()[0].scheduled, 1);
}
