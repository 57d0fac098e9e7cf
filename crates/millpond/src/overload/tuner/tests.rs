//! The tuner against a backend with no noise. `bench/` has the noisy ones, and the peers.

use super::*;

const STEP: f64 = 0.001;

struct Rig {
    tuner: Tuner,
    slots: usize,
    call_seconds: f64,
    /// The backend answers "too many" beyond its slots.
    refuses: bool,
    refused: usize,
    /// The most that want to run at once.
    demand: usize,
    now: f64,
    wall_offset: f64,
    next_tick: f64,
    busy_seconds: f64,
    /// The start of each run, its share of a call that is done, and how many ran with it.
    running: Vec<(f64, f64, usize)>,
}

impl Rig {
    fn new(slots: usize, start: usize) -> Self {
        Self {
            tuner: Tuner::new("orders", "threads", 2..=200, start),
            slots,
            call_seconds: 0.02,
            refuses: false,
            refused: 0,
            demand: usize::MAX,
            now: 0.0,
            wall_offset: 1e6,
            next_tick: 0.0,
            busy_seconds: 0.0,
            running: Vec::new(),
        }
    }

    fn step(&mut self) {
        self.now += STEP;
        self.busy_seconds += STEP * self.running.len() as f64;
        let crowding = (self.running.len() as f64 / self.slots as f64).max(1.0);
        let progress = STEP / (self.call_seconds * crowding * (0.85 + 0.15 * crowding));
        self.running.iter_mut().for_each(|(_, done, _)| *done += progress);
        for (started, _, running) in self.running.extract_if(.., |(_, done, _)| *done >= 1.0) {
            let run = Run {
                kind: 0,
                seconds: self.now - started,
                running,
                ending: Ending::InTime,
                count: 1,
            };
            self.tuner.record(run, self.now);
        }
        if self.now >= self.next_tick {
            let pause = self.tuner.tick(&Situation {
                now: self.now,
                wall: self.now + self.wall_offset,
                busy_seconds: self.busy_seconds,
                has_backlog: self.demand > self.running.len(),
                refused: 0,
                count_stuck: &|_| 0,
            });
            assert!((0.0..=16.0).contains(&pause), "{pause}");
            self.next_tick = self.now + pause;
        }
        for running in self.running.len() + 1..=self.tuner.limit().min(self.demand) {
            if self.refuses && running > self.slots {
                let refused =
                    Run { kind: 0, seconds: 0.0, running, ending: Ending::Overloaded, count: 1 };
                self.tuner.record(refused, self.now);
                self.refused += 1;
            } else {
                self.running.push((self.now, 0.0, running));
            }
        }
    }

    /// Gives the mean limit over that time.
    fn pass(&mut self, seconds: usize) -> f64 {
        let limits = (0..seconds * 1000).map(|_| {
            self.step();
            assert!((2..=200).contains(&self.tuner.limit()));
            self.tuner.limit() as f64
        });
        limits.sum::<f64>() / (seconds * 1000) as f64
    }

    #[track_caller]
    fn assert_finds_the_slots(&mut self) {
        self.pass(15);
        let ratio = self.pass(5) / self.slots as f64;
        assert!((0.85..1.25).contains(&ratio), "{ratio} times {}", self.slots);
    }
}

#[test]
fn it_finds_the_knee_from_either_side() {
    for start in [2, 40, 200] {
        Rig::new(40, start).assert_finds_the_slots();
    }
}

#[test]
fn it_follows_a_backend_that_changes_tenfold() {
    let mut rig = Rig::new(10, 10);
    for slots in [10, 100, 10] {
        rig.slots = slots;
        rig.assert_finds_the_slots();
    }
}

#[test]
fn a_backend_that_is_only_slower_keeps_its_threads() {
    let mut rig = Rig::new(40, 40);
    rig.pass(10);
    rig.call_seconds *= 5.0;
    rig.assert_finds_the_slots();
}

#[test]
fn a_step_of_the_wall_clock_does_no_harm() {
    let mut rig = Rig::new(40, 40);
    for step in [0.0, -86_400.1, 3600.37] {
        rig.wall_offset += step;
        rig.assert_finds_the_slots();
    }
}

#[test]
fn it_stays_at_what_the_dependency_accepts() {
    let mut rig = Rig { refuses: true, ..Rig::new(16, 64) };
    rig.assert_finds_the_slots();
}

#[test]
fn a_try_above_what_is_accepted_costs_only_a_few_calls() {
    let mut rig = Rig { refuses: true, call_seconds: 0.3, ..Rig::new(6, 20) };
    assert!((5.9..6.5).contains(&rig.pass(60)));
    assert!(rig.refused < 50, "{}", rig.refused);
}

#[test]
fn it_climbs_back_quickly_once_the_refusals_end() {
    let mut rig = Rig { refuses: true, call_seconds: 0.3, ..Rig::new(2, 40) };
    rig.pass(3);
    rig.slots = 40;
    rig.pass(16);
    let limit = rig.pass(1);
    assert!(limit > 20.0, "{limit}");
}

#[test]
fn a_small_pool_follows_a_slowdown() {
    let mut rig = Rig { call_seconds: 0.1, demand: 3, ..Rig::new(1000, 2) };
    rig.pass(20);
    rig.call_seconds = 0.6;
    rig.demand = 15;
    rig.pass(12);
    let limit = rig.pass(1);
    assert!(limit >= 12.0, "{limit}");
}

#[test]
fn what_was_found_above_a_lowered_bound_is_forgotten() {
    let mut rig = Rig::new(40, 40);
    rig.pass(10);
    assert!(!rig.tuner.read(false, rig.now).experiment.unwrap().helped);
    rig.tuner.set_bounds(2..=10, rig.now);
    rig.pass(5);
    assert!(rig.tuner.read(false, rig.now).experiment.unwrap().helped);
}

#[test]
fn the_room_that_a_join_gets_is_not_taken_back_by_an_experiment() {
    let mut rig = Rig::new(40, 40);
    rig.pass(5);
    for _ in 0..20 {
        (0..130).for_each(|_| rig.step());
        let mut tuner = rig.tuner.clone();
        let running = tuner.limit();
        tuner.make_room(running, rig.now);
        tuner.tick(&moment(rig.now, &|_| 0));
        assert!(tuner.limit() > running);
    }
}

/// A pool with a backlog, at one moment.
fn moment(now: f64, count_stuck: &dyn Fn(f64) -> usize) -> Situation<'_> {
    Situation { now, wall: now, busy_seconds: 0.0, has_backlog: true, refused: 0, count_stuck }
}

#[test]
fn one_very_long_run_puts_off_a_probe_only_for_a_minute() {
    let mut stuck = Stuck::default();
    stuck.replace_all(0.1, 600.0, &moment(0.0, &|_| 0));
    stuck.probe(4, 0.1, &moment(61.0, &|least| if least < 61.0 { 4 } else { 0 }));
    assert_eq!(stuck.extra(), 1);
}

#[test]
fn odd_figures_leave_the_limit_within_its_bounds() {
    let mut rig = Rig { refuses: true, ..Rig::new(16, 64) };
    rig.pass(2);
    rig.tuner.set_bounds(2..=usize::MAX, rig.now);
    assert!(rig.tuner.read(false, rig.now).overloaded_at.is_some());
    assert_eq!(rig.tuner.bounded(f64::NAN), 2);
}

#[test]
fn a_limit_that_is_not_used_comes_down_to_twice_the_peak() {
    let mut rig = Rig { demand: 15, ..Rig::new(40, 200) };
    rig.pass(90);
    assert_eq!(rig.pass(1), 30.0);
}

#[test]
fn instances_with_one_name_go_high_and_low_together() {
    let order = |name: &str| {
        Vec::from_iter((0..64).map(|n| Phases::new(name).at(f64::from(n) / 4.0).is_high))
    };
    assert_eq!(order("orders"), order("orders"));
    assert_ne!(order("orders"), order("reports"));
    assert!(order("orders").chunks(2).all(|pair| pair[0] != pair[1]));
}
