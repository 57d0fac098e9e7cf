//! URLs with several hosts, of which one takes writes.

use crate::support::postgres::{Postgres, sql, try_sql};
use crate::support::proxy::Proxy;
use crate::support::until;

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
