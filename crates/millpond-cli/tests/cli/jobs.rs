//! `millpond jobs`, on a file.

use std::fs;
use std::time::Duration;

use millpond::Pool;
use millpond_store::{Attempt, Cron, Job, JobId, JobState, Jobs, NewJob, Permanent};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{DEADLINE, Manual, Run, eventually, millpond, offline};

#[derive(Serialize, Deserialize)]
struct Mail(String);

impl Job for Mail {
    const KIND: &'static str = "mail";
    type Output = ();
}

struct Store {
    jobs: Jobs,
    /// Oldest first.
    dead: Vec<JobId>,
    /// It is newer than the dead jobs, and has the unique key of the first.
    waiting: JobId,
    folder: TempDir,
}

impl Store {
    fn with_dead(dead: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let jobs = Jobs::open(folder.path().join("jobs.db")).unwrap();
        let mail = |key: usize| NewJob::new(&Mail("订单".into())).unique_key(key);
        let dead = jobs.enqueue_all((0..dead).map(mail)).unwrap();
        let bounce = |_: Mail, _: &Attempt| Err(Permanent::new("bounced \x1b[2J\nforged").into());
        let worker = jobs.worker(&pool()).handle(bounce).start().unwrap();
        eventually(|| jobs.stats().unwrap()[0].dead == dead.len() as u64);
        worker.close(DEADLINE, DEADLINE);
        let waiting = jobs.enqueue(mail(0)).unwrap();
        Self { jobs, dead, waiting, folder }
    }

    /// `line` is the arguments, with a space between each two.
    #[track_caller]
    fn run(&self, line: &str) -> Run {
        run_in(&self.folder, line)
    }

    fn state(&self, id: JobId) -> JobState {
        self.jobs.status(id).unwrap().state
    }
}

fn pool() -> Pool {
    Pool::builder("mail").threads(2).build().unwrap()
}

#[track_caller]
fn run_in(folder: &TempDir, line: &str) -> Run {
    let args: Vec<&str> = ["jobs"].into_iter().chain(line.split(' ')).collect();
    Run::of(millpond("no address", &args).env("MILLPOND_JOBS", folder.path().join("jobs.db")))
}

#[test]
fn it_counts_lists_and_shows() {
    let store = Store::with_dead(3);
    let [first, second, third] = store.dead[..] else { unreachable!() };
    store.run("stats").says(&["KIND SCHEDULED WAITING", "mail 0 1 0 0 3 0"]);
    store.run("list --state Dead --limit 2").says(&[
        &format!("{third} mail dead 1/20"),
        "\\nforged",
        &format!("--before {second} goes on"),
    ]);
    let older = store.run(&format!("list --before {second} --json")).json(0);
    assert_eq!((&older[0]["id"], &older[0]["payload"]), (&json!(first), &json!("\"订单\"")));
    store.run("list --kind post").says(&["No job matches"]);
    let title = format!("Job {first} (mail) is dead");
    store.run(&format!("show {first}")).says(&[&title, "payload: \"订单\"", "bounced"]);
    assert_eq!(store.run(&format!("show {first} --json")).json(0)["errors"][0]["attempt"], 1);
}

#[test]
fn a_refusal_does_not_stop_the_rest() {
    let store = Store::with_dead(2);
    let (dead, waiting) = (store.dead[1], store.waiting);
    let report = store.run(&format!("retry {waiting} 99 {dead} --json")).json(1);
    assert_eq!((&report["done"], &report["refused"][1]["id"]), (&json!([dead]), &json!(99)));
    store.run(&format!("cancel {dead} {waiting}")).says(&["Cancelled 2 jobs."]);
    store.run("stats").says(&["mail 0 0 0 0 1 2"]);
}

#[test]
fn every_dead_job_can_be_retried_at_once_with_progress() {
    let store = Store::with_dead(1001);
    store.jobs.cancel(store.waiting).unwrap();
    let misspelt = store.run("retry --dead --kind post");
    assert_eq!(misspelt.stdout, "Retried 0 jobs.\n");
    assert!(misspelt.stderr.contains("check the spelling"), "{misspelt:?}");
    let Run { code, stdout, stderr } = store.run("retry --dead");
    assert_eq!((code, stdout.as_str()), (Some(0), "Retried 1001 jobs.\n"));
    assert_eq!(stderr, "Retried 1000 of 1001 jobs so far.\n");
    store.run("stats").says(&["mail 0 1001 0 0 0 1"]);
}

#[test]
fn retrying_every_dead_job_names_those_retried_and_those_refused() {
    let store = Store::with_dead(503);
    let report = store.run("retry --dead --json").json(1);
    assert_eq!(report["done"], json!(store.dead[1..]));
    assert_eq!(report["refused"].as_array().unwrap().len(), 1);
    assert_eq!(report["refused"][0]["id"], json!(store.dead[0]));

    let Run { code, stdout, .. } = store.run("retry --dead");
    assert!(code == Some(1) && stdout.contains("Skipped 1 job"), "{stdout}");
}

#[test]
fn many_jobs_are_deleted_only_with_yes() {
    let store = Store::with_dead(3);
    store.run(&format!("delete {}", store.dead[0])).says(&["Deleted 1 job."]);
    store.run(&format!("show {}", store.dead[0])).fails(1, &["there is no job"]);

    store.run("delete --state dead").fails(2, &["would delete 2 dead jobs", "--yes"]);
    store.run("delete --state dead --kind post").fails(2, &["would delete 0 dead jobs"]);
    store.run("delete --state running --yes").fails(2, &["cancel them first"]);
    let misspelt = store.run("delete --state dead --kind post --yes");
    assert_eq!(misspelt.stdout, "Deleted 0 jobs.\n");
    assert!(misspelt.stderr.contains("check the spelling"), "{misspelt:?}");
    let report = store.run("delete --state dead --yes --json").json(0);
    assert_eq!(report, json!({ "total": 2, "deleted": 2, "skipped": 0 }));
    store.run("stats").says(&["mail 0 1 0 0 0 0"]);
}

#[test]
fn a_delayed_job_can_be_run_now() {
    let store = Store::with_dead(1);
    let job = NewJob::new(&Mail(String::new())).after(Duration::from_secs(86_400));
    let delayed = store.jobs.enqueue(job).unwrap();
    assert_eq!(store.state(delayed), JobState::Scheduled);
    store.run(&format!("run-now {delayed}")).says(&["Brought forward 1 job."]);
    assert_eq!(store.state(delayed), JobState::Waiting);
    let report = store.run(&format!("run-now {} --json", store.dead[0])).json(1);
    assert!(report["refused"][0]["message"].as_str().unwrap().contains("its state is dead"));
}

#[test]
fn a_paused_kind_shows_in_the_store_and_in_the_service() {
    let (store, service) = (Store::with_dead(1), Manual::start());
    let paused = store.run("pause mail --json").json(0);
    assert_eq!(paused, json!({ "kind": "mail", "paused": true, "warnings": [] }));
    store.run("stats").says(&["PAUSED"]);
    assert_eq!(store.run("stats --json").json(0)[0]["paused"], true);
    service.registry.watch_jobs("outbox", store.jobs.clone()).unwrap();
    service.registry.tick();
    service.run(&["status"]).says(&["PAUSED: mail"]);

    store.run("resume mial").says(&["is not paused", "warning: still paused: \"mail\""]);
    store.run("resume mail").says(&["is resumed"]);
    assert!(!store.jobs.stats().unwrap()[0].paused);

    store.run("pause \x1b[2J").says(&["check the spelling"]);
    store.run("stats").says(&["\\u{1b}[2J 0 0 0 0 0 0 - PAUSED"]);
}

#[test]
fn schedules_show_their_last_and_next_runs() {
    let store = Store::with_dead(1);
    store.run("schedules").says(&["There are no schedules."]);
    let mail = Mail(String::new());
    let worker = (store.jobs.worker(&pool()).handle(|_: Mail, _| Ok(())))
        .schedule("leap\x1b", Cron::new("0 3 29 2 *", "Asia/Tokyo").unwrap(), &mail)
        .schedule("often", Cron::new("* * * * * *", "UTC").unwrap(), &mail)
        .start()
        .unwrap();
    eventually(|| store.jobs.schedules().unwrap().get(1).is_some_and(|it| it.last_job.is_some()));
    worker.close(DEADLINE, DEADLINE);

    store
        .run("schedules")
        .says(&["leap\\u{1b} mail 0 3 29 2 * (Asia/Tokyo) never", "-02-28 18:00:00"]);
    let often = &store.run("schedules --json").json(0)[1];
    let job = store.run(&format!("show {} --json", often["last_job"])).json(0);
    assert!(often["last_run"].is_string() && often["last_run"] == job["slot"], "{often} {job}");
    assert!(often["next_run"].as_str() > often["last_run"].as_str(), "{often}");

    store.jobs.pause("mail").unwrap();
    store.run("schedules").says(&["its kind is PAUSED"]);
    store.run("schedules --delete often").fails(1, &["take it out of the code"]);

    // This is how the row looks once no worker has confirmed it for long.
    let file = rusqlite::Connection::open(store.folder.path().join("jobs.db")).unwrap();
    file.execute("UPDATE millpond_schedules SET seen_at = 0", []).unwrap();
    store.run("schedules").says(&["NO WORKER"]);
    store.run("schedules --delete often").says(&["Deleted the schedule"]);
    store.run("schedules --delete often").fails(1, &["there is no schedule"]);
}

#[test]
fn no_command_migrates_an_older_store() {
    let folder = tempfile::tempdir().unwrap();
    let (file, older) = (
        folder.path().join("jobs.db"),
        include_bytes!("../../../millpond-store/tests/fixtures/jobs-1.db"),
    );
    fs::write(&file, older).unwrap();
    for line in ["stats", "list", "show 1", "schedules", "retry --dead", "delete 1", "pause mail"] {
        run_in(&folder, line).fails(1, &["schema version 1", "never migrates"]);
    }
    assert!(fs::read(&file).unwrap() == older);
}

#[test]
fn mistakes_are_named_and_make_no_file() {
    let empty = tempfile::tempdir().unwrap();
    run_in(&empty, "stats").fails(1, &["jobs.db", "check the path"]);
    assert_eq!(empty.path().read_dir().unwrap().count(), 0);
    offline(&["jobs", "stats"]).fails(2, &["--store", "MILLPOND_JOBS"]);
    run_in(&empty, "list --state failed").fails(2, &["succeeded, dead"]);
    run_in(&empty, "retry").fails(2, &["<ID>"]);
    run_in(&empty, "delete").fails(2, &["<ID>"]);
    run_in(&empty, "delete --kind mail --yes").fails(2, &["--state"]);
    run_in(&empty, "delete 7 --state dead").fails(2, &["cannot be used with"]);
    Store::with_dead(1).run("show 7").fails(1, &["there is no job 7"]);
}
