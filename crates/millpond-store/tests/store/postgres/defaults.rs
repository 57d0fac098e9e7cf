//! Databases whose sessions begin with unusual settings.

use std::thread;

use millpond_store::{Attempt, ErrorKind, JobState, Jobs};

use super::refusals::assert_refused;
use crate::support::pgbouncer::PgBouncer;
use crate::support::postgres::{Postgres, sql};
use crate::support::proxy::Proxy;
use crate::support::{Other, eager, pool, reaches, until, work};

/// The URL of a new database in which every default that could matter is as bad as can be.
pub(crate) fn unusual_database() -> String {
    let url = Postgres::shared().database();
    sql(
        &url,
        "CREATE FUNCTION public.now() RETURNS timestamptz
         LANGUAGE sql AS 'SELECT to_timestamp(1/0)'",
    );
    set_defaults(
        &url,
        &[
            "default_transaction_isolation = serializable",
            "default_transaction_deferrable = on",
            "statement_timeout = '500ms'",
            "lock_timeout = '1ms'",
            "idle_in_transaction_session_timeout = '1ms'",
            "synchronous_commit = off",
            "search_path = public, pg_catalog",
            "DateStyle = 'German, DMY'",
            "IntervalStyle = sql_standard",
            "TimeZone = 'Asia/Kathmandu'",
            "client_encoding = LATIN1",
            "standard_conforming_strings = off",
            "transform_null_equals = on",
            "array_nulls = off",
            "extra_float_digits = -15",
            "exit_on_error = on",
        ],
    );
    url
}

fn set_defaults(url: &str, settings: &[&str]) {
    let name = url.rsplit('/').next().unwrap();
    let set = |setting: &&str| format!("ALTER DATABASE {name} SET {setting};");
    sql(&Postgres::shared().url(), &String::from_iter(settings.iter().map(set)));
}

/// Runs `statements` as the test's own session, which has ordinary settings.
fn ordinary_sql(url: &str, statements: &str) -> String {
    let settings = "-cstatement_timeout=0 -clock_timeout=0 \
                    -cidle_in_transaction_session_timeout=0 -csearch_path=public \
                    -cdefault_transaction_isolation=read\\ committed";
    let options = settings.replace('=', "%3D").replace(' ', "%20");
    sql(&format!("{url}?options={options}"), statements)
}

/// From now on, every change to a job records the settings that it ran under.
fn record_settings(url: &str) {
    ordinary_sql(
        url,
        "CREATE TABLE public.seen (settings text);
         CREATE FUNCTION public.record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO public.seen VALUES (concat_ws(', ',
                 current_setting('transaction_isolation'),
                 current_setting('TimeZone'), split_part(current_setting('DateStyle'), ',', 1),
                 current_setting('standard_conforming_strings')));
             RETURN NULL;
         END $$;
         CREATE TRIGGER record AFTER INSERT OR UPDATE ON millpond.jobs
             FOR EACH ROW EXECUTE FUNCTION public.record()",
    );
}

fn jobs_ignore_the_defaults(direct: &str, url: &str) {
    let stores = [(); 4].map(|()| Jobs::open(url).unwrap());
    record_settings(direct);
    let (jobs, pool) = (&stores[0], pool(2));
    let cancelled = jobs.enqueue(&work("促销 \\ ' é")).unwrap();
    jobs.cancel(cancelled).unwrap();
    jobs.retry(cancelled).unwrap();

    let start = |jobs| eager(jobs, &pool).handle(|Other(_), _: &Attempt| Ok(())).start().unwrap();
    let _workers = stores.each_ref().map(start);
    thread::scope(|scope| {
        for store in &stores {
            scope.spawn(|| {
                let ids = Vec::from_iter((0..25).map(|n| store.enqueue(&Other(n)).unwrap()));
                for id in ids {
                    assert_eq!(reaches(store, id, JobState::Succeeded).attempts, 1);
                }
            });
        }
    });
    assert_eq!(ordinary_sql(direct, "SELECT DISTINCT * FROM seen"), "read committed, UTC, ISO, on");

    // Neither a slow statement nor a wait for a lock is cut short.
    ordinary_sql(
        direct,
        "CREATE FUNCTION public.dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_advisory_xact_lock(1), pg_sleep(0.6);
             RETURN NULL;
         END $$;
         CREATE TRIGGER dawdle AFTER INSERT ON millpond.jobs
             FOR EACH ROW EXECUTE FUNCTION public.dawdle()",
    );
    thread::scope(|scope| {
        for store in &stores[..2] {
            scope.spawn(|| store.enqueue(&work("slow")).unwrap());
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn jobs_ignore_the_defaults_of_a_database() {
    let url = unusual_database();
    jobs_ignore_the_defaults(&url, &url);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn jobs_ignore_the_defaults_behind_a_pooler_and_leave_them_for_its_other_clients() {
    let direct = unusual_database();
    let url = PgBouncer::shared().url(&direct);
    jobs_ignore_the_defaults(&direct, &url);
    // The pooler takes turns with its five connections to the server.
    let changed = "SELECT name FROM pg_settings WHERE source = 'session'
                   AND name NOT IN ('application_name', 'client_encoding');";
    assert_eq!(sql(url.split_once('?').unwrap().0, &changed.repeat(10)), "");
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_default_that_changes_behind_a_pooler_is_ignored() {
    let direct = Postgres::shared().database();
    // Each transaction gets a new session, which has the defaults of that moment.
    let pooler = PgBouncer::start_with(Postgres::shared(), &["server_lifetime = 0"]);
    let jobs = Jobs::open(pooler.url(&direct)).unwrap();
    record_settings(&direct);
    set_defaults(&direct, &["default_transaction_isolation = serializable"]);
    jobs.enqueue(&work("after")).unwrap();
    assert!(sql(&direct, "SELECT * FROM seen").starts_with("read committed"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_default_that_changes_under_an_open_connection_fails_no_call() {
    let server = Postgres::start_with(&["TimeZone=UTC"]);
    let url = server.url();
    let jobs = Jobs::open(&url).unwrap();
    sql(&url, "ALTER SYSTEM SET default_transaction_isolation = serializable");
    sql(&url, "SELECT pg_reload_conf()");
    until(|| sql(&url, "SHOW default_transaction_isolation") == "serializable");
    // A trigger raises the error that a concurrent change would, at that level only.
    sql(
        &url,
        "CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF current_setting('transaction_isolation') = 'serializable' THEN
                 RAISE serialization_failure;
             END IF;
             RETURN NULL;
         END $$;
         CREATE TRIGGER clash AFTER INSERT ON millpond.jobs EXECUTE FUNCTION clash()",
    );
    jobs.enqueue(&work("contended")).unwrap();
    assert_eq!(sql(&url, "SELECT count(*) FROM millpond.jobs"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn ordinary_defaults_cost_no_transaction() {
    let url = Postgres::shared().database();
    set_defaults(
        &url,
        &["TimeZone = UTC", "statement_timeout = '1h'", "search_path = shop, public"],
    );
    let jobs = Jobs::open(&url).unwrap();
    jobs.enqueue(&work("bare")).unwrap();
    let last = "SELECT query FROM pg_stat_activity
                WHERE datname = current_database() AND application_name = 'millpond'";
    assert!(sql(&url, last).contains("millpond."), "{}", sql(&url, last));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_refused_statement_keeps_its_error_and_its_connection() {
    let direct = Postgres::shared().database();
    set_defaults(&direct, &["default_transaction_isolation = serializable"]);
    let proxy = Proxy::start(PgBouncer::shared().port());
    let (pooler, entrance) = (PgBouncer::shared().port(), proxy.port());
    let url = PgBouncer::shared().url(&direct);
    let jobs = Jobs::open(url.replace(&format!(":{pooler}/"), &format!(":{entrance}/"))).unwrap();
    sql(
        &direct,
        "CREATE SEQUENCE tries;
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             CASE nextval('tries')
                 WHEN 1 THEN RAISE disk_full;
                 WHEN 2 THEN RAISE lock_not_available;
                 ELSE RETURN NULL;
             END CASE;
         END $$;
         CREATE TRIGGER refuse AFTER INSERT ON millpond.jobs EXECUTE FUNCTION refuse()",
    );
    assert_refused(jobs.enqueue(&work("refused")), ErrorKind::DiskFull, "(disk_full)");
    // An enqueue is tried again only if it sees that it met a lock.
    jobs.enqueue(&work("stored")).unwrap();
    assert_eq!(sql(&direct, "SELECT last_value FROM tries"), "3");
    assert_eq!(proxy.accepted(), 1);
}

/// Operators set this to fence off a database that is being replaced, so it must hold.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_is_read_only_by_default_is_not_written_to() {
    let url = unusual_database();
    drop(Jobs::open(&url).unwrap());
    set_defaults(&url, &["default_transaction_read_only = on"]);
    let refused = Jobs::open(&url).unwrap().enqueue(&work("fenced"));
    assert_refused(refused, ErrorKind::Unavailable, "read-only");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connection_is_not_used_when_the_server_may_be_closing_it_as_idle() {
    let direct = Postgres::shared().database();
    drop(Jobs::open(&direct).unwrap());
    set_defaults(&direct, &["idle_session_timeout = '1s'"]);
    let proxy = Proxy::start(Postgres::shared().port());
    let jobs = Jobs::open(proxy.url(&direct)).unwrap();
    // The server's goodbye is still on its way when the next call begins.
    proxy.stall_replies();
    let open = "SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND application_name = 'millpond'";
    until(|| sql(&direct, open) == "0");
    thread::scope(|scope| {
        let enqueue = scope.spawn(|| jobs.enqueue(&work("late")));
        until(|| proxy.accepted() > 1 || enqueue.is_finished());
        proxy.restore();
        enqueue.join().unwrap().unwrap();
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_client_that_hears_nothing_leaves_no_transaction_open() {
    let (direct, proxy) = (unusual_database(), Proxy::start(Postgres::shared().port()));
    let jobs = Jobs::open(proxy.url(&direct)).unwrap();
    proxy.stall_replies();
    thread::scope(|scope| {
        scope.spawn(|| jobs.enqueue(&work("unheard")));
        until(|| ordinary_sql(&direct, "SELECT count(*) FROM millpond.jobs") == "1");
        proxy.restore();
    });
}
