//! A limiter under a quota.

use millpond::{ErrorKind, Limiter, Permit, Quota};

use super::*;

fn hours(quota: &Quota, n: u32) -> Duration {
    quota.now() + HOUR * n
}

fn drain(limiter: &Limiter) -> Vec<Permit> {
    std::iter::from_fn(|| limiter.try_acquire().ok()).collect()
}

#[test]
fn a_permit_needs_room_in_both_the_quota_and_the_settings() {
    let limiter = Limiter::new("db", 3);
    assert_eq!(limiter.snapshot().share, None);
    let quota = limiter.quota().unwrap();
    assert_mentions(limiter.try_acquire().unwrap_err(), &["db", "a share of 0"]);
    quota.grant([(2, hours(&quota, 1))]);
    assert_eq!(drain(&limiter).len(), 2);
    quota.grant([(9, hours(&quota, 1))]);
    assert_eq!((drain(&limiter).len(), limiter.snapshot().share), (3, Some(9)));
    assert_eq!(limiter.settings().concurrency, 3);
}

#[test]
fn grants_end_by_themselves_for_newcomers_and_for_waiters() {
    let clock = ManualClock::default();
    let limiter = Limiter::builder("db").clock(&clock).build().unwrap();
    let quota = limiter.quota().unwrap();
    quota.grant([(1, hours(&quota, 3)), (4, hours(&quota, 1))]);
    let mut permits = drain(&limiter);
    let waiter = limiter.acquire();
    clock.advance(HOUR * 2);
    assert_eq!((permits.len(), limiter.snapshot().share), (4, Some(1)));
    permits.truncate(1);
    assert!(!waiter.is_finished());
    permits.clear();
    drop(value(waiter));
    assert_eq!(drain(&limiter).len(), 1);
    clock.advance(HOUR * 2);
    assert_eq!(drain(&limiter).len(), 0);
}

#[test]
fn a_smaller_grant_reports_what_is_still_out_and_a_larger_one_serves_waiters() {
    let limiter = Limiter::new("db", 9);
    let quota = limiter.quota().unwrap();
    quota.grant([(3, hours(&quota, 1))]);
    let _permits = drain(&limiter);
    let waiters = [(); 2].map(|()| limiter.acquire());
    assert_eq!(quota.grant([(1, hours(&quota, 1))]), 3);
    quota.grant([(4, hours(&quota, 1))]);
    assert_eq!(waiters.each_ref().map(Handle::is_finished), [true, false]);
}

#[test]
fn demand_is_the_peak_of_a_period_and_counts_waiters_and_refusals() {
    let limiter = Limiter::new("db", 10);
    let quota = limiter.quota().unwrap();
    quota.grant([(2, hours(&quota, 1))]);
    drop([(); 5].map(|()| limiter.acquire()));
    assert_eq!([quota.take_demand(), quota.take_demand()], [5, 0]);

    let _permits = drain(&limiter);
    assert_eq!([quota.take_demand(), quota.take_demand()], [3, 2]);
    (0..1_000).for_each(|_| assert!(limiter.try_acquire().is_err()));
    assert_eq!(quota.take_demand(), 7);

    let _waiters = [(); 50].map(|()| limiter.acquire());
    assert_eq!(quota.take_demand(), 10);
}

#[test]
fn a_dropped_quota_turns_callers_away_until_there_is_another() {
    let limiter = Limiter::new("db", 9);
    let quota = limiter.quota().unwrap();
    assert_eq!(refusal(limiter.quota()), ErrorKind::Invalid);
    let waiter = limiter.acquire();
    drop(quota);
    assert_eq!([failure(waiter), failure(limiter.acquire())], [ErrorKind::ShutDown; 2]);
    assert_eq!(refusal(limiter.try_acquire()), ErrorKind::ShutDown);
    assert_eq!((limiter.snapshot().rejected, limiter.snapshot().waiters), (3, 0));

    let quota = limiter.quota().unwrap();
    quota.grant([(1, hours(&quota, 1))]);
    assert_eq!(drain(&limiter).len(), 1);
}

#[test]
fn a_closed_quota_turns_callers_away_until_its_next_grant() {
    let limiter = Limiter::new("db", 9);
    let quota = limiter.quota().unwrap();
    quota.grant([(1, hours(&quota, 1))]);
    let (_held, waiter) = (drain(&limiter), limiter.acquire());
    assert_eq!(quota.close("has left"), 1);
    assert_eq!(waiter.join().unwrap_err().to_string(), "limiter \"db\" has left");
    quota.grant([(3, hours(&quota, 1))]);
    assert_eq!(drain(&limiter).len(), 2);
}
