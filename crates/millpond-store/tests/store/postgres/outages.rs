//! Restarts and lost connections.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use millpond_store::{Attempt, ErrorKind, JobState, NewJob};

use super::refusals::assert_refused;
use crate::support::postgres::Postgres;
use crate::support::proxy::Proxy;
use crate::support::puppet::Puppet;
use crate::support::site::Site;
use crate::support::{HOUR, Other, drowsy, eager, eventually, pool, reaches, until, work};

/// graphile-worker 541.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_restart_under_load_loses_nothing() {
    let server = Postgres::start();
    let site = Site::at(server.url());
    let (jobs, ran) = (site.open(), Arc::new(Mutex::new(HashSet::new())));
    let running = Arc::clone(&ran);
    let handle = move |Other(n), _: &Attempt| Ok(_ = running.lock().unwrap().insert(n));
    let _worker = eager(&jobs, &pool(4)).handle(handle).start().unwrap();

    for (round, halt) in (0..).zip([Postgres::stop, Postgres::crash]) {
        let batch = Vec::from_iter((round * 2000..).take(2000).map(Other));
        eventually(|| jobs.enqueue_all(&batch).ok());
        until(|| ran.lock().unwrap().len() > round as usize * 2000);
        halt(&server);
        assert_refused(jobs.enqueue(&Other(9999)), ErrorKind::Unavailable, "127.0.0.1");
        server.resume();
    }
    // A claim whose answer was lost waits for its lease.
    until(|| {
        site.end_leases();
        ran.lock().unwrap().len() == 4000
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outcome_waits_for_the_connection_to_return() {
    let (site, proxy) = (Site::postgres(), Proxy::start(Postgres::shared().port()));
    let jobs = site.open();
    let puppet = Puppet::start(eager(&Site::at(proxy.url(&site.location())).open(), &pool(1)));
    let id = jobs.enqueue(&work("patient")).unwrap();
    let turn = puppet.next();
    proxy.cut();
    turn.succeed("done");
    let before = proxy.accepted();
    until(|| proxy.accepted() > before + 2);
    proxy.restore();
    assert_eq!(reaches(&jobs, id, JobState::Succeeded).attempts, 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_is_cut_off_cancels_its_tasks_when_their_leases_end() {
    let (site, proxy) = (Site::postgres(), Proxy::start(Postgres::shared().port()));
    let far = Site::at(proxy.url(&site.location())).open();
    let puppet = Puppet::start(eager(&far, &pool(1)).lease(Duration::from_secs(2)));
    far.enqueue(&work("cut off")).unwrap();
    let turn = puppet.next();
    proxy.stall();
    turn.wait_for_cancel();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_freezes_in_mid_claim_keeps_no_job_locked() {
    let (site, proxy) = (Site::postgres(), Proxy::start(Postgres::shared().port()));
    let jobs = site.open();
    jobs.enqueue_all(vec![NewJob::new(&work("x".repeat(1_000_000))); 20]).unwrap();
    // With no connection to listen on, the claim goes over the one that is open already.
    let far = Site::at(proxy.url(&site.location()) + "?pgbouncer=true").open();
    proxy.stall_replies();
    let _frozen = Puppet::start(drowsy(&far, &pool(20)));
    let claimed = eventually(|| Some(jobs.stats().unwrap()[0].running).filter(|&jobs| jobs > 0));
    assert!(claimed <= 5, "{claimed}");

    site.end_leases();
    let successor = Puppet::start(eager(&jobs, &pool(2)));
    assert!((0..20).all(|_| successor.next().number == 1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_spilled_job_whose_commit_went_unanswered_is_stored_once() {
    let server =
        Postgres::start_with(&["synchronous_standby_names=nobody", "synchronous_commit=local"]);
    let site = Site::at(server.url());
    let jobs = site.open();
    // The first insert commits, and then waits for a standby that there is not.
    site.sql(
        "CREATE SEQUENCE inserts;
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('public.inserts') = 1 THEN SET LOCAL synchronous_commit = on; END IF;
             RETURN NULL;
         END $$;
         CREATE TRIGGER hold AFTER INSERT ON JOBS FOR EACH ROW EXECUTE FUNCTION hold()",
    );
    let puppet = Puppet::start(drowsy(&jobs, &pool(1)));
    puppet.worker.spill(&work("flaky")).unwrap();
    puppet.next().fail("refused");
    let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    until(|| site.sql(cut) == "t");
    assert_eq!(puppet.worker.close(HOUR, HOUR).unstored, 0);
    assert_eq!(site.sql("SELECT count(*) FROM JOBS"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_closed_worker_stores_what_it_has_once_the_store_is_back() {
    let (site, proxy) = (Site::postgres(), Proxy::start(Postgres::shared().port()));
    let jobs = site.open();
    let puppet = Puppet::start(eager(&Site::at(proxy.url(&site.location())).open(), &pool(1)));
    puppet.worker.spill(&work("flaky")).unwrap();
    let turn = puppet.next();
    proxy.cut();
    turn.fail("refused");
    assert_eq!(puppet.worker.close(HOUR, HOUR).unstored, 1);
    proxy.restore();
    until(|| jobs.stats().unwrap().len() == 1);
}
