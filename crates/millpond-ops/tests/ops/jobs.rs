//! Job queues: how they are read, shown and alerted on.

use std::collections::BTreeMap;
use std::{fs, thread};

use millpond::{BoxError, ManualClock};
use millpond_ops::{ErrorKind, JobCounts, JobQueue, JobQueueStatus, Overview, Registry, Rule};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{Jobs, assert_refused, assert_says, eventually, secs};

/// A registry on a manual clock that watches `jobs` as "outbox".
struct Watcher {
    registry: Registry,
    jobs: Jobs,
    file: NamedTempFile,
}

impl Watcher {
    fn new(config: &str) -> Self {
        let (file, jobs) = (NamedTempFile::with_suffix(".toml").unwrap(), Jobs::default());
        fs::write(&file, format!("[defaults]\n{config}")).unwrap();
        let registry = Registry::builder().file(&file).clock(&ManualClock::default());
        let registry = registry.build().unwrap();
        registry.watch_jobs("outbox", jobs.clone()).unwrap();
        Self { registry, jobs, file }
    }

    fn after(&self, seconds: u64) -> JobQueueStatus {
        (0..seconds).for_each(|_| self.registry.tick());
        self.registry.overview().jobs.remove(0)
    }

    fn firing_after(&self, seconds: u64) -> Vec<Rule> {
        self.after(seconds);
        self.registry.alerts().iter().map(|alert| alert.rule).collect()
    }

    /// Lets the next read take that long, and gives the status just before it ends.
    fn slow_read(&self, seconds: u64) -> JobQueueStatus {
        let (before, release) = (self.jobs.reads(), self.jobs.hang());
        thread::scope(|scope| {
            scope.spawn(|| {
                while self.jobs.reads() == before {
                    self.registry.tick();
                }
            });
            eventually(|| self.jobs.reads() > before);
            let status = self.after(seconds);
            drop(release);
            status
        })
    }
}

#[test]
fn the_overview_and_the_metrics_have_each_kind_and_their_sum() {
    let it = Watcher::new("");
    it.jobs.set("mail", |jobs| (jobs.waiting, jobs.dead, jobs.oldest_wait) = (3, 1, secs(2)));
    it.jobs.set("sms", |jobs| (jobs.waiting, jobs.scheduled, jobs.running) = (4, 5, 6));
    it.jobs.set("sms", |jobs| jobs.oldest_wait = secs(1) / 2);
    let status = it.after(1);

    let overview = serde_json::to_value(it.registry.overview()).unwrap();
    let expected = json!([{
        "name": "outbox", "error": null, "paused": false, "paused_kinds": [], "operable": false,
        "waiting": 7, "scheduled": 5, "running": 6, "dead": 1, "oldest_wait_seconds": 2.0,
        "kinds": [
            { "kind": "mail", "paused": false, "waiting": 3, "scheduled": 0, "running": 0, "dead": 1, "oldest_wait_seconds": 2.0 },
            { "kind": "sms", "paused": false, "waiting": 4, "scheduled": 5, "running": 6, "dead": 0, "oldest_wait_seconds": 0.5 },
        ],
    }]);
    assert_eq!(overview["jobs"], expected);
    assert_eq!(serde_json::from_value::<Overview>(overview).unwrap().jobs, [status]);
    for series in [
        r#"millpond_job_queue_readable{queue="outbox"} 1"#,
        r#"millpond_job_queue_jobs{queue="outbox",state="waiting"} 7"#,
        r#"millpond_job_queue_oldest_wait_seconds{queue="outbox"} 2"#,
        r#"millpond_job_kind_jobs{queue="outbox",kind="sms",state="running"} 6"#,
        r#"millpond_job_kind_oldest_wait_seconds{queue="outbox",kind="sms"} 0.5"#,
    ] {
        assert_says(it.registry.prometheus(), series);
    }
}

#[test]
fn kinds_are_bounded_for_good_and_lose_no_job() {
    let it = Watcher::new("");
    for round in 0..2 {
        it.jobs.clear();
        (0..100).for_each(|n| it.jobs.set(&format!("kind-{round}-{n}"), |jobs| jobs.waiting = 1));
        let status = it.after(5);
        assert_eq!((status.kinds.len(), status.counts.waiting), (64, 100));
        let other = status.kinds.last().unwrap();
        assert_eq!((other.kind.as_str(), other.counts.waiting), ("other", [37, 100][round]));
    }
}

#[test]
fn a_failed_read_leaves_no_old_figure_on_show() {
    let it = Watcher::new("");
    it.jobs.set("mail", |jobs| jobs.waiting = 3);
    assert_says(it.after(0).error.unwrap(), "not been read yet");
    assert_eq!(it.after(1).counts.waiting, 3);

    it.jobs.fail(Some("connection refused"));
    let status = it.after(5);
    assert_eq!(status.error.as_deref(), Some("connection refused"));
    assert_eq!((status.counts, status.kinds), (JobCounts::default(), Vec::new()));
    let page = it.registry.prometheus();
    let series: Vec<_> = page.lines().filter(|line| line.starts_with("millpond_job")).collect();
    assert_eq!(series, [r#"millpond_job_queue_readable{queue="outbox"} 0.0"#]);

    it.jobs.fail(None);
    assert_eq!(it.after(5).counts.waiting, 3);
}

#[test]
fn a_read_that_panics_is_an_error() {
    struct Broken;
    impl JobQueue for Broken {
        fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError> {
            panic!("as it should")
        }
    }
    let it = Watcher::new("");
    assert_refused(it.registry.watch_jobs("outbox", Broken), ErrorKind::Conflict, "taken");
    it.registry.watch_jobs("broken", Broken).unwrap();
    assert_says(it.after(1).error.unwrap(), "panicked");
}

#[test]
fn slow_reads_are_made_less_often_and_one_that_hangs_is_reported() {
    let it = Watcher::new("");
    it.after(11);
    assert_eq!(it.jobs.reads(), 3);
    for (took, rest) in [(1, 49), (10, 60)] {
        assert_eq!(it.slow_read(took).error, None);
        let reads = it.jobs.reads();
        assert_eq!((it.after(rest - 1).error, it.jobs.reads()), (None, reads));
        assert_eq!((it.after(1).error, it.jobs.reads()), (None, reads + 1));
    }
    assert_says(it.slow_read(15).error.unwrap(), "not answered for 15s");
}

#[test]
fn a_read_that_hangs_holds_up_no_sample_scrape_or_shutdown() {
    let (registry, jobs) = (Registry::builder().build().unwrap(), Jobs::default());
    registry.register(&millpond::Pool::builder("mail").build().unwrap()).unwrap();
    let release = jobs.hang();
    registry.watch_jobs("mail", jobs.clone()).unwrap();
    eventually(|| jobs.reads() == 1);
    eventually(|| !registry.window("mail").unwrap().series(secs(1)).is_empty());
    assert_says(registry.prometheus(), r#"millpond_job_queue_readable{queue="mail"} 0"#);
    assert!(registry.close(&[], secs(60), secs(1)).unwrap().is_clean());
    drop(registry);
    drop(release);
    eventually(|| !jobs.is_shared());
}

#[test]
fn each_rule_fires_by_default_with_advice_and_resolves() {
    type Case = (Rule, fn(&mut JobCounts), u64, &'static str);
    let cases: [Case; 4] = [
        (Rule::JobsLate, |jobs| jobs.oldest_wait = secs(300), 30, "that a worker handles"),
        (Rule::JobsBacklog, |jobs| jobs.waiting = 10_000, 60, "that a worker handles"),
        (Rule::JobsBacklog, |jobs| (jobs.waiting, jobs.running) = (10_000, 1), 60, "their pool"),
        (Rule::JobsDead, |jobs| jobs.dead = 1, 1, "millpond jobs retry"),
    ];
    for (rule, trouble, hold, advice) in cases {
        let it = Watcher::new("");
        it.jobs.set("mail", trouble);
        it.jobs.set("sms", |jobs| (jobs.scheduled, jobs.running) = (50_000, 8));
        assert_eq!((it.firing_after(hold - 1), it.firing_after(1)), (vec![], vec![rule]));
        let alert = it.registry.alerts().remove(0);
        assert_eq!(alert.name.as_deref(), Some("outbox"));
        assert_says(&alert.summary, r#"The worst kind is "mail"."#);
        assert_says(&alert.summary, advice);
        it.jobs.clear();
        assert_eq!(it.firing_after(10), []);
    }
}

#[test]
fn a_paused_kind_is_named_in_the_status_the_metrics_and_the_alert() {
    let it = Watcher::new("");
    it.jobs.set("mail", |jobs| (jobs.waiting, jobs.paused) = (10_000, true));
    assert_eq!(it.after(60).paused_kinds, ["mail"]);
    let metrics = it.registry.prometheus();
    assert_says(&metrics, r#"millpond_job_kind_paused{queue="outbox",kind="mail"} 1"#);
    assert_says(&metrics, r#"millpond_job_queue_paused_kinds{queue="outbox"} 1"#);
    assert_says(&it.registry.alerts()[0].summary, r#"is "mail". That kind is paused"#);

    it.jobs.set("mail", |jobs| jobs.paused = false);
    let status = it.after(5);
    assert!(status.paused_kinds.is_empty() && !status.counts.paused);
}

#[test]
fn a_paused_kind_keeps_its_name_when_it_is_counted_as_other() {
    let it = Watcher::new("");
    (0..70).for_each(|n| it.jobs.set(&format!("kind-{n}"), |jobs| jobs.waiting = 1));
    it.jobs.set("sms", |jobs| (jobs.waiting, jobs.paused) = (10_000, true));
    assert_eq!(it.after(60).paused_kinds, ["sms"]);
    assert_says(&it.registry.alerts()[0].summary, r#"Paused: "sms"."#);
}

#[test]
fn an_unreadable_queue_alerts_and_resolves_nothing() {
    let it = Watcher::new("");
    it.jobs.set("mail", |jobs| jobs.dead = 1);
    assert_eq!(it.firing_after(1), [Rule::JobsDead]);
    it.jobs.fail(Some("connection refused"));
    assert_eq!(it.firing_after(35), [Rule::JobsDead, Rule::JobsUnreadable]);
    assert_says(&it.registry.alerts()[1].summary, "connection refused");
    it.jobs.fail(None);
    assert_eq!(it.firing_after(10), [Rule::JobsDead]);
}

#[test]
fn a_queues_own_table_beats_the_defaults_and_a_misspelt_one_is_reported() {
    let defaults = "alerts.jobs_late = { threshold = '1h', hold = 0 }\nalerts.jobs_dead = false";
    let it = Watcher::new(&format!("{defaults}\n[jobs.outbx]\nalerts.jobs_late.threshold = '9s'"));
    it.jobs.set("mail", |jobs| (jobs.dead, jobs.oldest_wait) = (1, secs(600)));
    assert_eq!(it.firing_after(40), []);
    assert_says(it.registry.health().warnings.concat(), r#"job queue "outbx""#);

    fs::write(&it.file, fs::read_to_string(&it.file).unwrap().replace("outbx", "outbox")).unwrap();
    assert_eq!(it.firing_after(3), [Rule::JobsLate]);
    assert_eq!(it.registry.alerts()[0].figures["threshold"], 9.0);
    assert!(it.registry.health().warnings.is_empty());
}
