//! A limiter's rate.

use std::iter;
use std::time::Instant;

use millpond::{ErrorKind, Limiter, LimiterBuilder, UNBOUNDED};

use super::*;

fn paced(rate: f64, more: fn(LimiterBuilder) -> LimiterBuilder) -> (Limiter, ManualClock) {
    let clock = ManualClock::default();
    (more(Limiter::builder("api").rate(rate).clock(&clock)).build().unwrap(), clock)
}

/// How many permits can be had now, up to 100.
fn available(limiter: &Limiter) -> usize {
    iter::from_fn(|| limiter.try_acquire().ok()).take(100).count()
}

#[test]
fn a_quiet_time_saves_up_at_most_the_burst() {
    let (limiter, clock) = paced(2.0, |builder| builder.burst(3));
    for (quiet, permits) in [(TICK, 3), (SECOND / 2 - TICK, 0), (TICK, 1), (SECOND, 2), (HOUR, 3)] {
        clock.advance(quiet);
        assert_eq!(available(&limiter), permits);
    }
}

#[test]
fn waiters_are_released_in_order_at_the_rate_and_a_late_timer_releases_no_flood() {
    let (limiter, clock) = paced(1.0, |builder| builder);
    let line = [(); 6].map(|()| limiter.acquire());
    for (step, served) in
        [(SECOND - TICK, 1), (TICK, 2), (SECOND * 3, 3), (HOUR, 4), (SECOND, 5), (HOUR, 6)]
    {
        clock.advance(step);
        assert_eq!(line.each_ref().map(Handle::is_finished), std::array::from_fn(|n| n < served));
    }
    assert!(available(&limiter) <= 1, "the late timer saved up more than the burst");
}

#[test]
fn a_waiter_that_leaves_spends_nothing() {
    let (limiter, clock) = paced(1.0, |builder| builder);
    let [_first, gone, next] = [(); 3].map(|()| limiter.acquire());
    drop(gone);
    clock.advance(SECOND);
    assert!(next.is_finished());
}

#[test]
fn time_spent_waiting_for_concurrency_saves_up_at_most_the_burst() {
    let (limiter, clock) = paced(1.0, |builder| builder.concurrency(1));
    let [first, second, third] = [(); 3].map(|()| limiter.acquire());
    clock.advance(HOUR);
    assert!(!second.is_finished());
    drop(first);
    drop(value(second));
    assert!(!third.is_finished());
    clock.advance(SECOND);
    assert!(third.is_finished());
}

#[test]
fn a_new_rate_applies_to_those_already_waiting_and_gives_no_free_burst() {
    let (limiter, clock) = paced(0.001, |builder| builder);
    let [_first, second, third] = [(); 3].map(|()| limiter.acquire());
    limiter.reconfigure(|s| (s.rate, s.burst) = (Some(1.0), 10)).unwrap();
    assert!(!second.is_finished());
    clock.advance(SECOND);
    assert!(second.is_finished() && !third.is_finished());
    limiter.reconfigure(|s| s.rate = None).unwrap();
    assert!(third.is_finished());
}

#[test]
fn the_real_clock_never_gives_permits_faster_than_the_rate() {
    let start = Instant::now();
    let limiter = Limiter::builder("api").rate(1_000.0).build().unwrap();
    (0..21).for_each(|_| drop(value(limiter.acquire())));
    assert!(start.elapsed() >= Duration::from_millis(20));
}

// Field report: tokio 6634
#[test]
fn extreme_rates_and_bursts_saturate() {
    let (slowest, clock) = paced(f64::MIN_POSITIVE, |builder| builder);
    assert_eq!(available(&slowest), 1);
    let never = slowest.acquire().timeout(HOUR);
    clock.advance(Duration::MAX);
    assert_eq!(failure(never), ErrorKind::TimedOut);

    let (widest, clock) = paced(f64::MAX, |builder| builder.burst(UNBOUNDED));
    for rate in [f64::MIN_POSITIVE, 1.0, f64::MAX] {
        widest.reconfigure(|s| s.rate = Some(rate)).unwrap();
        clock.advance(Duration::MAX);
        assert_eq!(available(&widest), 100);
    }
}
