//! Limiters that find their own concurrency.

use std::collections::VecDeque;
use std::iter;

use millpond::{Handle, Limiter, Permit, Tuning};

use super::*;

struct Rig {
    limiter: Limiter,
    clock: ManualClock,
    slots: usize,
    /// The backend answers "too many" beyond its slots.
    refuses: bool,
    /// With none, callers only try.
    line: Option<VecDeque<Handle<Permit>>>,
}

impl Rig {
    fn new(concurrency: usize, slots: usize) -> Self {
        let clock = ManualClock::new();
        let builder = Limiter::builder("db").concurrency(concurrency).adaptive(true).clock(&clock);
        let limiter = builder.build().unwrap();
        Self { limiter, clock, slots, refuses: false, line: Some(VecDeque::new()) }
    }

    fn tuning(&self) -> Tuning {
        self.limiter.snapshot().tuning.unwrap()
    }

    fn take_permits(&mut self) -> Vec<Permit> {
        let Some(line) = &mut self.line else {
            return Vec::from_iter((0..300).filter_map(|_| self.limiter.try_acquire().ok()));
        };
        line.resize_with(600, || self.limiter.acquire());
        let served = iter::from_fn(|| line.pop_front_if(|it| it.wait_timeout(Duration::ZERO)));
        Vec::from_iter(served.map(value))
    }

    /// Keeps it overloaded for that many seconds, and gives the mean number of permits in a wave.
    fn pass(&mut self, seconds: u64) -> f64 {
        let (mut passed, mut waves) = (Duration::ZERO, Vec::new());
        while passed.as_secs() < seconds {
            let mut permits = self.take_permits();
            waves.push(permits.len());
            while self.refuses && permits.len() > self.slots {
                permits.pop().unwrap().report_overload();
            }
            let time = call_time(self.slots, permits.len());
            self.clock.advance(time);
            passed += time;
        }
        waves.iter().sum::<usize>() as f64 / waves.len() as f64
    }

    #[track_caller]
    fn assert_finds_the_slots(&mut self) {
        self.pass(12);
        let ratio = self.pass(3) / self.slots as f64;
        assert!((0.8..1.3).contains(&ratio), "{ratio} times {}: {:?}", self.slots, self.tuning());
    }
}

#[test]
fn it_follows_its_backend_whether_callers_wait_or_only_try() {
    for line in [Some(VecDeque::new()), None] {
        let mut rig = Rig { line, ..Rig::new(200, 0) };
        for slots in [60, 6, 30] {
            rig.slots = slots;
            rig.assert_finds_the_slots();
        }
        assert_mentions(&rig.tuning().moves[0].evidence, &["permits gave"]);
    }
}

#[test]
fn it_goes_down_to_what_the_resource_accepts() {
    let mut rig = Rig { refuses: true, line: None, ..Rig::new(200, 8) };
    rig.pass(1);
    assert_eq!(rig.tuning().limit, 8);
    let counted = rig.limiter.snapshot();
    assert!(counted.overloaded > 0);
    assert_eq!(counted.goodput() + counted.overloaded, counted.acquired);
    let _permits = rig.take_permits();
    assert_mentions(rig.limiter.try_acquire().unwrap_err(), &["8 in use at its adaptive limit"]);
}

#[test]
fn it_stays_within_its_share_and_asks_only_for_what_it_would_use() {
    let mut rig = Rig::new(200, 30);
    let quota = rig.limiter.quota().unwrap();
    quota.grant([(5, HOUR)]);
    assert!((4.0..=5.0).contains(&rig.pass(3)));
    assert!(rig.tuning().limit <= 5 && quota.take_demand() > 5);

    quota.grant([(200, HOUR)]);
    rig.assert_finds_the_slots();
    assert!((30..60).contains(&quota.take_demand()));

    // An outage of the fleet does not make it forget.
    quota.grant([]);
    assert!(rig.tuning().is_held);
    quota.grant([(200, HOUR)]);
    assert!(rig.tuning().limit >= 24);
}

#[test]
fn turning_it_on_leaves_room_and_turning_it_off_serves_the_waiters() {
    let limiter =
        Limiter::builder("db").concurrency(100).clock(&ManualClock::new()).build().unwrap();
    let _permits = [(); 30].map(|()| limiter.try_acquire().unwrap());
    limiter.reconfigure(|settings| settings.adaptive = true).unwrap();
    let _more = [(); 70].map(|()| limiter.acquire());
    assert_eq!(limiter.snapshot().in_use, 60);
    limiter.reconfigure(|settings| settings.adaptive = false).unwrap();
    assert_eq!((limiter.snapshot().in_use, limiter.snapshot().tuning), (100, None));
}

#[test]
fn it_holds_still_under_a_guard_and_at_a_concurrency_of_zero() {
    let mut rig = Rig::new(200, 60);
    rig.limiter.set_guarded(true);
    assert_eq!(rig.pass(3), 20.0);
    rig.limiter.set_guarded(false);
    rig.limiter.reconfigure(|settings| settings.concurrency = 0).unwrap();
    rig.pass(1);
    assert_eq!(rig.pass(1), 0.0);
    rig.limiter.reconfigure(|settings| settings.concurrency = 200).unwrap();
    rig.assert_finds_the_slots();
}
