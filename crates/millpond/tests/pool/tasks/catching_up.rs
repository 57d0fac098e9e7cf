//! A limiter makes up for a late timer, but not for a process that was frozen.

use millpond::{Limiter, Permit};

use super::*;

const MILLISECOND: Duration = Duration::from_millis(1);

/// A limiter whose burst is spent, with a long line of waiters.
struct Line {
    limiter: Limiter,
    clock: ManualClock,
    _waiters: Vec<Handle<Permit>>,
}

impl Line {
    fn new(rate: f64, burst: usize) -> Self {
        let clock = ManualClock::default();
        let limiter =
            Limiter::builder("api").rate(rate).burst(burst).clock(&clock).build().unwrap();
        let _waiters = (0..200).map(|_| limiter.acquire()).collect();
        Self { limiter, clock, _waiters }
    }

    fn granted_after(&self, gap: Duration) -> u64 {
        let before = self.limiter.snapshot().acquired;
        self.clock.advance(gap);
        self.limiter.snapshot().acquired - before
    }
}

#[test]
fn after_a_long_gap_only_the_burst_and_ten_milliseconds_worth_go_together() {
    for (rate, burst, most) in [(10.0, 1, 1), (10.0, 5, 5), (1_000.0, 1, 11), (1_000.0, 20, 30)] {
        let line = Line::new(rate, burst);
        for gap in [SECOND * 3, HOUR] {
            let granted = line.granted_after(gap);
            assert!((burst as u64..=most).contains(&granted), "{granted} at {rate} and {burst}");
        }
    }
}

#[test]
fn the_rate_goes_on_as_before_after_a_long_gap() {
    let line = Line::new(10.0, 1);
    let at_once = line.granted_after(SECOND * 3);
    let in_half_a_second: u64 = (0..500).map(|_| line.granted_after(MILLISECOND)).sum();
    assert_eq!((at_once, in_half_a_second), (1, 5));
}

#[test]
fn a_timer_that_is_a_little_late_costs_no_throughput() {
    let line = Line::new(1_000.0, 1);
    assert_eq!([(); 10].map(|()| line.granted_after(MILLISECOND * 8)), [8; 10]);
}
