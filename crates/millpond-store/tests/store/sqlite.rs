//! What is particular to a store in a file.

use std::fs;
#[cfg(target_os = "linux")]
use std::{env, iter, path::Path, process::Command};

use millpond_store::{ErrorKind, JobFilter, JobState, Jobs, NewJob};
use rusqlite::Connection;

use crate::support::puppet::Puppet;
use crate::support::site::Site;
use crate::support::{HOUR, Work, drowsy, eager, pool, until, work};

/// The file is refused with `words`, and is left as it was.
#[track_caller]
fn assert_refused(site: &Site, kind: ErrorKind, words: &str) {
    let before = fs::read(site.path()).unwrap();
    let error = Jobs::open(site.path()).and_then(|jobs| jobs.list(&JobFilter::default()));
    let error = error.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    assert!(error.to_string().contains("jobs.db"), "{error}");
    assert!(fs::read(site.path()).unwrap() == before);
}

#[test]
fn a_file_that_is_no_database_is_left_alone() {
    let site = Site::sqlite();
    fs::write(site.path(), "[pools.orders]\nthreads = 4\n".repeat(20)).unwrap();
    assert_refused(&site, ErrorKind::Unreadable, "is not a SQLite database");
}

#[test]
fn another_programs_database_is_left_alone() {
    let site = Site::sqlite();
    site.sql("CREATE TABLE orders (id INTEGER)");
    assert_refused(&site, ErrorKind::Unreadable, "beside_other_tables");
}

#[test]
fn a_newer_schema_is_left_alone() {
    let site = Site::sqlite();
    fs::write(site.path(), include_bytes!("../fixtures/jobs-1.db")).unwrap();
    site.sql("INSERT INTO millpond_schema VALUES (99)");
    assert_refused(&site, ErrorKind::NewerSchema, "version 99");
}

#[test]
fn a_damaged_file_says_so() {
    let (site, mut bytes) = (Site::sqlite(), include_bytes!("../fixtures/jobs-1.db").to_vec());
    bytes[4096..].fill(0x55);
    fs::write(site.path(), bytes).unwrap();
    assert_refused(&site, ErrorKind::Unreadable, "is damaged");
}

#[test]
fn places_that_cannot_hold_a_store_say_why() {
    let folder = tempfile::tempdir().unwrap();
    let lost = folder.path().join("missing/jobs.db");
    for (place, words) in [
        (lost.to_str().unwrap(), "check the path"),
        (":memory:", "a file on a local disk"),
        ("", "a file on a local disk"),
        ("mysql://me:hunter2@localhost/db", "or a postgres:// URL"),
        ("host=localhost password=hunter2", "or a postgres:// URL"),
    ] {
        let error = Jobs::open(place).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn another_drivers_connection_string_is_refused_and_makes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let inside = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    for place in [
        inside("Host=db;Username=app;Password=hunter2"),
        inside("Server=db;Pwd=hunter2/+x;Database=shop"),
        inside("user=app Password=hunter2"),
        inside("app:hunter2@tcp(db:3306)/shop"),
        inside("app/hunter2@db:1521"),
        inside("sqlite:hunter2.db"),
        inside("jobs.db?key=hunter2"),
        inside("${hunter2}"),
        inside("hunter2.db\n"),
    ] {
        let error = Jobs::open(&place).expect_err(&place);
        let text = error.to_string();
        assert!(error.kind() == ErrorKind::Invalid && !text.contains("hunter2"), "{text}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    fs::create_dir(inside("env=prod@eu")).unwrap();
    Jobs::open(inside("env=prod@eu/订单 jobs (1).db")).unwrap();
    fs::write(inside("a=b.db"), "").unwrap();
    Jobs::open(inside("a=b.db")).unwrap();
}

/// better-sqlite3 1237.
#[cfg(unix)]
#[test]
fn no_job_is_acknowledged_into_a_file_that_is_gone() {
    for endings in [&["", "-wal", "-shm"][..], &[""], &["-wal"], &["-shm"]] {
        let site = Site::sqlite();
        let jobs = site.open();
        let id = jobs.enqueue(&work("before")).unwrap();
        for ending in endings {
            fs::remove_file(site.location() + ending).unwrap();
        }
        if endings.len() > 1 {
            // Another process makes a new store in its place.
            site.open();
        }
        for error in [jobs.enqueue(&work("after")).err(), jobs.status(id).err()] {
            let error = error.expect("it is refused");
            assert!(error.to_string().contains("deleted or replaced"), "{error}");
        }
    }
}

#[test]
fn a_job_joins_the_users_transaction() {
    let site = Site::sqlite();
    site.sql("CREATE TABLE orders (id INTEGER)");
    let jobs = Jobs::builder(site.path()).beside_other_tables().open().unwrap();
    let puppet = Puppet::start(drowsy(&jobs, &pool(1)));
    let db = Connection::open(site.path()).unwrap();
    for (name, end) in [("undone", "ROLLBACK"), ("kept", "COMMIT")] {
        db.execute_batch(&format!(
            "BEGIN IMMEDIATE; INSERT INTO orders VALUES (1);
             INSERT INTO millpond_enqueue (kind, payload) VALUES ('work', json_quote('{name}'));
             {end}"
        ))
        .unwrap();
    }
    assert_eq!(puppet.next().name, "kept", "and it is noticed with no poll");

    let keyed = "INSERT INTO millpond_enqueue (kind, payload, delay, unique_key)
                 VALUES ('work', '1', 3600, 'k')";
    let changes =
        || db.query_row("SELECT total_changes()", [], |row| row.get::<_, i64>(0)).unwrap();
    for is_stored in [true, false] {
        let before = changes();
        db.execute_batch(keyed).unwrap();
        assert_eq!(changes() > before, is_stored);
    }
    let scheduled = jobs.list(&JobFilter::default().state(JobState::Scheduled)).unwrap();
    let holder = jobs.enqueue(NewJob::new(&work("")).unique_key("k")).unwrap();
    assert_eq!(Vec::from_iter(scheduled.iter().map(|job| job.id)), [holder]);
    let wrong = db.execute("INSERT INTO millpond_enqueue (kind, payload) VALUES ('work', '{')", []);
    assert!(wrong.unwrap_err().to_string().contains("must be JSON"));
}

#[test]
fn a_restored_backup_gives_out_no_id_again() {
    let enqueue_in_a_copy = || {
        let site = Site::sqlite();
        fs::write(site.path(), include_bytes!("../fixtures/jobs-1.db")).unwrap();
        site.open().enqueue(&work("new")).unwrap()
    };
    let before = enqueue_in_a_copy();
    // Ids follow the clock, by the millisecond.
    until(|| enqueue_in_a_copy() > before);
}

#[test]
fn a_restored_backup_gives_out_no_id_again_in_sql() {
    let enqueue_in_a_copy = || {
        let site = Site::sqlite();
        fs::write(site.path(), include_bytes!("../fixtures/jobs-2.db")).unwrap();
        site.sql("INSERT INTO millpond_enqueue (kind, payload) VALUES ('new', '1'), ('new', '2')");
        site.sql("SELECT min(id) FROM JOBS WHERE kind = 'new'").parse::<i64>().unwrap()
    };
    let before = enqueue_in_a_copy();
    until(|| enqueue_in_a_copy() > before);
}

/// It runs again in a namespace of its own, where it can mount a small disk.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare, and the right to mount"]
fn workers_drain_a_store_that_has_filled_its_disk() {
    const DISK: &str = "MILLPOND_TEST_DISK";
    let Some(disk) = env::var_os(DISK) else {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(r#"mount -t tmpfs -o size=24m none "${DISK}" && exec "$0" "$@""#);
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount", "sh", "-c", &script]).env(DISK, folder.path());
        again.arg(env::current_exe().unwrap()).args(["--ignored", "--exact"]);
        let output = again.arg("sqlite::workers_drain_a_store_that_has_filled_its_disk").output();
        let output = output.unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains(" 1 passed"),
            "{output:?}"
        );
    };
    let jobs = Jobs::open(Path::new(&disk).join("jobs.db")).unwrap();
    let batch = vec![NewJob::new(&work("x".repeat(2000))); 20];
    let refusal =
        iter::repeat_with(|| jobs.enqueue_all(batch.clone())).find_map(Result::err).unwrap();
    assert_eq!(refusal.kind(), ErrorKind::DiskFull);
    let stored = jobs.stats().unwrap()[0].waiting;

    let worker = eager(&jobs, &pool(2)).handle(|_: Work, _: &_| Ok("done".into())).start().unwrap();
    until(|| jobs.stats().unwrap()[0].succeeded == stored);
    worker.close(HOUR, HOUR);

    // Even with no byte left, deleting jobs makes room for new ones.
    assert!(fs::write(Path::new(&disk).join("filler"), vec![0; 24 << 20]).is_err());
    let succeeded = JobFilter::default().state(JobState::Succeeded);
    assert_eq!(jobs.delete_all(&succeeded, drop).unwrap().done, stored);
    jobs.enqueue_all(batch).unwrap();
}

#[cfg(feature = "ops")]
#[test]
fn a_registry_shows_the_backlog() {
    let (site, clock) = (Site::sqlite(), millpond::ManualClock::default());
    let registry = millpond_ops::Registry::builder().clock(&clock).build().unwrap();
    site.open().enqueue_all([&work(1), &work(2)]).unwrap();
    site.age("due_at", 1);
    registry.watch_jobs("mail", site.open()).unwrap();
    registry.tick();
    let counts = registry.overview().jobs[0].counts;
    assert!(counts.waiting == 2 && counts.oldest_wait >= crate::support::HOUR, "{counts:?}");
}

#[test]
#[cfg(unix)]
fn the_files_of_a_new_or_a_migrated_store_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let old = folder.path().join("old.db");
    std::fs::write(&old, include_bytes!("../fixtures/jobs-1.db")).unwrap();
    std::fs::set_permissions(&old, PermissionsExt::from_mode(0o644)).unwrap();
    let _stores = [folder.path().join("new.db"), old].map(|path| Jobs::open(path).unwrap());
    let files = folder.path().read_dir().unwrap();
    let modes = files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o600; 6]);
}
