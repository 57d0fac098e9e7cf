//! URLs with several hosts, of which one takes writes.

use std::thread;

use millpond_store::{Attempt, ErrorKind, JobState, Jobs};

use super::refusals::assert_refused;
use crate::support::postgres::{Postgres, sql, try_sql};
use crate::support::proxy::Proxy;
use crate::support::{Other, eager, eventually, pool, reaches, until, work};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_follows_its_primary_until_it_is_promoted() {
    let primary = Postgres::start();
    let link = Proxy::start(primary.port());
    let standby = primary.standby(link.port());
    sql(&primary.url(), "CREATE TABLE copied ()");
    until(|| try_sql(&standby.url(), "TABLE copied").is_ok());
    assert_eq!(sql(&primary.url(), "SELECT application_name FROM pg_stat_replication"), "standby");

    link.stall();
    sql(&primary.url(), "CREATE TABLE lost ()");
    standby.promote();
    sql(&standby.url(), "CREATE TABLE lost ()");
}

/// The URL of `server`'s database, at each of `ports` in turn.
fn at_ports(server: &Postgres, url: &str, ports: &[u16]) -> String {
    let hosts = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
    url.replace(&format!("127.0.0.1:{}", server.port()), &hosts.join(","))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn silent_hosts_leave_time_for_the_one_that_answers() {
    let server = Postgres::shared();
    let silent = [(); 4].map(|()| Proxy::start(server.port()));
    silent.iter().for_each(Proxy::stall);
    let mut ports = Vec::from_iter(silent.iter().map(Proxy::port));
    let answering = Proxy::start(server.port());
    ports.push(answering.port());
    let url = at_ports(server, &server.database(), &ports);
    let jobs = Jobs::open(format!("{url}?connect_timeout=60")).unwrap();

    // The next connection goes straight to the host that answered.
    answering.cut();
    answering.restore();
    eventually(|| jobs.enqueue(&work("again")).ok());
    assert_eq!(answering.accepted(), 2);
    assert_eq!(silent[3].accepted(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slow_host_is_used_although_the_next_refuses_the_login() {
    let server = Postgres::shared();
    let [slow, refusing] = [(); 2].map(|()| Proxy::start(server.port()));
    let database = server.database();
    slow.stall();
    refusing.refuse_logins("28P01");
    let url = at_ports(server, &database, &[slow.port(), refusing.port()]);
    thread::scope(|scope| {
        let open = scope.spawn(|| Jobs::open(&url));
        until(|| refusing.accepted() > 0);
        slow.restore();
        open.join().unwrap().unwrap();
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_new_primary_is_found_after_a_failover() {
    let old = Postgres::start();
    drop(Jobs::open(old.url()).unwrap());
    let new = old.standby(old.port());
    let jobs = Jobs::open(at_ports(&old, &old.url(), &[new.port(), old.port()])).unwrap();
    let _worker = eager(&jobs, &pool(1)).handle(|Other(_), _: &Attempt| Ok(())).start().unwrap();
    reaches(&jobs, jobs.enqueue(&Other(1)).unwrap(), JobState::Succeeded);

    old.stop();
    assert_refused(jobs.enqueue(&Other(2)), ErrorKind::Unavailable, "127.0.0.1");
    // The old primary returns as a standby, and is still the host that answered last.
    old.home().write("data/standby.signal", "");
    old.resume();
    new.promote();
    reaches(&jobs, eventually(|| jobs.enqueue(&Other(3)).ok()), JobState::Succeeded);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn load_balancing_uses_every_host() {
    let server = Postgres::shared();
    let hosts = [(); 2].map(|()| Proxy::start(server.port()));
    let url = at_ports(server, &server.database(), &[hosts[0].port(), hosts[1].port()]);
    until(|| {
        Jobs::open(format!("{url}?load_balance_hosts=random")).unwrap();
        hosts.iter().all(|host| host.accepted() > 0)
    });
}
