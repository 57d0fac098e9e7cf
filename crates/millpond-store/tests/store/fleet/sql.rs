//! The store's functions, called in orders that instances seldom manage.

use std::thread;

use super::{Node, database};
use crate::support::postgres::sql;

/// A database with the fleet's tables, and no shares.
fn tables() -> String {
    let url = database();
    drop(Node::join(&url, "first", ""));
    url
}

fn renewal(id: &str, turn: u32, held: u32) -> String {
    format!(
        "millpond._fleet_renew('shop', '{id}', '{id}', {turn}, 300, 3600, 0.1, false,
            '{{db}}', '{{80}}', '{{80}}', '{{{held}}}', '{{0}}')"
    )
}

/// The share and the floor that it is told.
fn renew(url: &str, id: &str, turn: u32, held: u32) -> String {
    let call = renewal(id, turn, held);
    sql(url, &format!("SELECT shares[1] || ' ' || floors[1] FROM {call}")).trim().to_owned()
}

fn begin(url: &str) -> u64 {
    let call = "millpond._fleet_begin_division('shop', 'db', 0, 60)";
    sql(url, &format!("SELECT DISTINCT new_round FROM {call}")).trim().parse().unwrap()
}

fn grant(round: u64, id: &str, share: u32, floor: u32) -> String {
    format!(
        "SELECT millpond._fleet_finish_division('shop', 'db', {round}, 80, 8, '{{}}',
            '{{{id}}}', '{{{share}}}', '{{{floor}}}');"
    )
}

fn held(url: &str) -> String {
    sql(url, "SELECT sum(held) || ' ' || sum(floor) FROM millpond.fleet_shares").trim().to_owned()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_row_holds_its_grant_until_the_instance_says_that_it_has_shrunk() {
    let url = tables();
    assert_eq!(renew(&url, "a", 1, 0), "0 0");
    sql(&url, &grant(begin(&url), "a", 50, 4));
    assert_eq!([renew(&url, "a", 2, 0), held(&url)], ["50 4", "50 4"]);
    sql(&url, &grant(begin(&url), "a", 20, 4));
    assert_eq!([renew(&url, "a", 3, 50), held(&url)], ["20 4", "50 4"]);
    assert_eq!([renew(&url, "a", 4, 30), held(&url)], ["20 4", "30 4"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_renewal_or_a_division_that_was_overtaken_changes_nothing() {
    let url = tables();
    assert_eq!([renew(&url, "a", 2, 50), renew(&url, "a", 1, 5), held(&url)], ["0 0", "", "50 0"]);
    let (early, late) = (begin(&url), begin(&url));
    sql(&url, &(grant(late, "a", 10, 0) + &grant(early, "a", 70, 0)));
    assert_eq!(renew(&url, "a", 3, 0), "10 0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_share_whose_lease_has_ended_starts_again_from_its_floor() {
    let url = tables();
    for (turn, is_divided) in [(1, false), (3, true)] {
        renew(&url, "a", turn, 0);
        sql(&url, &grant(begin(&url), "a", 50, 4));
        sql(&url, "UPDATE millpond.fleet_shares SET lease_until = now() - interval '1 second'");
        if is_divided {
            sql(&url, &grant(begin(&url), "a", 60, 4));
            assert_eq!(held(&url), "4 4");
        }
        assert_eq!(renew(&url, "a", turn + 1, 0), "4 4");
    }
}

/// The report that pgqueuer numbers 762.
#[test]
#[ignore = "needs PostgreSQL"]
fn divisions_at_one_moment_stay_within_the_budget_beside_instances_of_format_1() {
    let url = tables();
    for id in 0..6 {
        renew(&url, &id.to_string(), 1, 0);
    }
    let rounds = Vec::from_iter((0..6).map(|_| begin(&url)));
    let old = |id| {
        format!(
            "SELECT millpond._fleet_lease('shop', 'db', 'old-{id}', 'x', 1, 80, 30, 0, 0, 30, 0, 300, 300);"
        )
    };
    let grants = rounds.iter().enumerate().map(|(id, round)| grant(*round, &id.to_string(), 30, 3));
    thread::scope(|scope| {
        for call in grants.chain((0..2).map(old)) {
            // Each keeps its locks for a while, so that the others have read the tables by then.
            let url = &url;
            scope.spawn(move || sql(url, &format!("BEGIN; {call} SELECT pg_sleep(0.1); COMMIT")));
        }
    });
    let sums = held(&url);
    let (held, floors) = sums.split_once(' ').unwrap();
    assert!(["60", "80"].contains(&held) && floors.parse::<u32>().unwrap() <= 8, "{sums}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_renewal_is_synced_even_where_commits_are_not() {
    let call = renewal("a", 1, 0);
    let ask = format!(
        "SET synchronous_commit = off; SELECT current_setting('synchronous_commit') FROM {call}"
    );
    assert!(sql(&tables(), &ask).contains("local"));
}
