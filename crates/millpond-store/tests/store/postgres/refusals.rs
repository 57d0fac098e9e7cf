//! Databases that cannot be used, and what is said of them.

use millpond_store::{Error, ErrorKind, Jobs};

use crate::support::postgres::{Postgres, sql};
use crate::support::proxy::Proxy;
use crate::support::site::Site;
use crate::support::sql_of;
use crate::support::work;

#[track_caller]
pub(super) fn assert_refused<T>(answer: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = answer.err().expect("it is refused");
    let text = error.to_string();
    assert!(error.kind() == kind && text.contains(words), "{error:?}");
    assert!(!text.contains("secret"), "{text}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_url_says_which_part() {
    let server = Postgres::shared();
    let wrong_password = server.url().replace("secret", "secret-not-");
    assert_refused(Jobs::open(wrong_password), ErrorKind::Denied, "refused the login");
    assert_refused(Jobs::open(server.url_of("nowhere")), ErrorKind::NotFound, "does not exist");
    let strict = format!("{}?sslmode=require", server.url());
    assert_refused(Jobs::open(strict), ErrorKind::Denied, "TLS");
    assert!(!format!("{:?}", Site::postgres().open()).contains("secret"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_login_that_fails_for_no_fault_of_the_users_is_an_outage() {
    let (site, proxy) = (Site::postgres(), Proxy::start(Postgres::shared().port()));
    let url = proxy.url(&site.location());
    for code in ["XX000", "58000", "55000", "53300", "57P03", "08006", "F0000", "P0001"] {
        proxy.refuse_logins(code);
        assert_refused(Jobs::open(&url), ErrorKind::Unavailable, "waking up");
    }
    proxy.refuse_logins("28P01");
    assert_refused(Jobs::open(&url), ErrorKind::Denied, "refused the login");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_statement_that_a_proxy_fails_is_an_outage() {
    let site = Site::postgres();
    let jobs = site.open();
    // A trigger raises the error that a proxy would on losing its server.
    site.sql(
        "CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             RAISE internal_error;
         END $$;
         CREATE TRIGGER lose BEFORE INSERT ON JOBS EXECUTE FUNCTION lose()",
    );
    assert_refused(jobs.enqueue(&work("refused")), ErrorKind::Unavailable, "internal_error");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_or_foreign_schema_is_left_alone() {
    let newer = Site::postgres();
    newer.open().enqueue(&work("kept")).unwrap();
    newer.sql("UPDATE millpond.versions SET version = 99");
    assert_refused(Jobs::open(newer.location()), ErrorKind::NewerSchema, "version 99");
    assert_eq!(newer.sql("SELECT count(*) FROM JOBS"), "1");

    let foreign = Site::postgres();
    foreign.sql("CREATE SCHEMA millpond; CREATE TABLE JOBS (name text)");
    assert_refused(Jobs::open(foreign.location()), ErrorKind::Unreadable, "something else");
    assert_eq!(foreign.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'millpond'"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_full_disk_refuses_a_job_and_keeps_the_others() {
    let site = Site::postgres();
    let jobs = site.open();
    jobs.enqueue(&work("kept")).unwrap();
    // A trigger raises the error that the server would.
    site.sql(
        "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
         CREATE TRIGGER fill BEFORE INSERT ON JOBS EXECUTE FUNCTION fill()",
    );
    assert_refused(jobs.enqueue(&work("refused")), ErrorKind::DiskFull, "free some disk space");
    site.sql("DROP TRIGGER fill ON JOBS");
    jobs.enqueue(&work("later")).unwrap();
    assert_eq!(jobs.stats().unwrap()[0].waiting, 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_user_needs_only_the_documented_grants() {
    let site = Site::postgres();
    site.open();
    let url = site.location();
    let role = format!("app_{}", url.rsplit('/').next().unwrap());
    sql(&url, &format!("CREATE ROLE {role} LOGIN PASSWORD 'secret'"));
    let limited = format!("postgres://{role}:secret@{}", url.split_once('@').unwrap().1);
    assert_refused(Jobs::open(&limited), ErrorKind::Denied, "privilege");
    let grants = sql_of(include_str!("../../../../../docs/postgres.md"));
    site.sql(&grants.replace("TO app", &format!("TO {role}")));
    Jobs::open(&limited).unwrap().enqueue(&work("allowed")).unwrap();
}
