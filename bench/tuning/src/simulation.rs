//! Pools in front of one backend, in virtual time. Every controller gets the same queue, which sheds
//! as a pool with a `deadline` does.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use millpond::tuner::{Ending, Run, Situation};

use crate::scenario::{Scenario, World};

pub const MOST_THREADS: usize = 256;
/// The standard deviation of the logarithm of a call's time.
const VARIATION: f64 = 0.5;
const HANG_SECONDS: f64 = 30.0;
const REFUSAL_SECONDS: f64 = 0.002;
/// How often the limits are noted.
const NOTES_A_SECOND: f64 = 10.0;

/// Whatever sets a pool's limit.
pub trait Controller {
    fn limit(&self) -> usize;
    fn start(&mut self, _now: f64) {}
    fn record(&mut self, run: Run, now: f64);
    /// A task has failed for a reason of its own.
    fn fail(&mut self, _started: f64, _now: f64) {}
    /// Gives the seconds until the next tick.
    fn tick(&mut self, _pool: &Situation<'_>) -> f64 {
        f64::INFINITY
    }
}

#[derive(Default)]
pub struct Outcome {
    /// The results that came in time, in each second.
    pub good: Vec<f64>,
    /// The sum of the limits, ten times a second.
    pub limits: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Task {
    arrived: f64,
    is_heavy: bool,
}

#[derive(Clone, Copy)]
struct Call {
    pool: usize,
    task: Task,
    started: f64,
    running: usize,
    /// `None` for one that hangs, and then fails.
    ending: Option<Ending>,
    is_cut_short: bool,
}

enum Event {
    Arrival,
    Served(Call),
    Returned(Call),
    Tick(usize),
    Phase(World),
    Note,
}

struct Due(f64, Event);

impl Ord for Due {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Due {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Due {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Due {}

struct Pool {
    controller: Box<dyn Controller>,
    clock_offset: f64,
    queue: VecDeque<Task>,
    last_empty: f64,
    refused: u64,
    /// When each running task started.
    running: Vec<f64>,
    finished_seconds: f64,
    run_time: f64,
    deviation: f64,
}

impl Pool {
    /// The next task to start, after those that can no longer finish in time have been shed.
    fn next_task(&mut self, now: f64, deadline: f64) -> Option<Task> {
        while self.queue.pop_front_if(|task| now - task.arrived > deadline).is_some() {}
        if self.queue.is_empty() {
            self.last_empty = now;
        }
        if self.running.len() >= self.controller.limit() {
            return None;
        }
        let spare = (deadline - self.run_time - 2.0 * self.deviation).max(0.1 * deadline);
        let allowed = if now - self.last_empty > deadline { spare / 4.0 } else { spare };
        if now - self.queue.back()?.arrived <= allowed {
            while self.queue.pop_front_if(|task| now - task.arrived > allowed).is_some() {}
        }
        self.queue.pop_front()
    }

    fn tick(&mut self, now: f64, deadline: f64) -> f64 {
        let ages = || self.running.iter().map(|started| now - started);
        self.controller.tick(&Situation {
            now,
            wall: now + self.clock_offset,
            busy_seconds: self.finished_seconds + ages().sum::<f64>(),
            has_backlog: !self.queue.is_empty(),
            refused: self.refused,
            count_stuck: &|least| ages().filter(|age| *age > least.max(2.0 * deadline)).count(),
        })
    }
}

struct Simulation<'a> {
    scenario: &'a Scenario,
    world: World,
    now: f64,
    events: BinaryHeap<Reverse<Due>>,
    /// Arrivals have their own, so that every controller meets the same traffic.
    traffic: fastrand::Rng,
    chance: fastrand::Rng,
    pools: Vec<Pool>,
    in_slots: usize,
    in_backend: VecDeque<Call>,
    outcome: Outcome,
}

/// `controller` makes one from its first limit.
pub fn simulate(
    scenario: &Scenario,
    seed: u64,
    controller: &dyn Fn(usize) -> Box<dyn Controller>,
) -> Outcome {
    let mut chance = fastrand::Rng::with_seed(seed);
    let epoch = 1e6 * chance.f64();
    let instances = scenario.instances.len() as f64;
    let pools = scenario.instances.iter().zip(0..).map(|(&(start, _), number)| Pool {
        controller: controller(start),
        clock_offset: epoch
            + scenario.clock_spread * f64::from(number) / (instances - 1.0).max(1.0),
        queue: VecDeque::new(),
        last_empty: 0.0,
        refused: 0,
        running: Vec::new(),
        finished_seconds: 0.0,
        run_time: 0.0,
        deviation: 0.0,
    });
    let simulation = Simulation {
        scenario,
        world: scenario.phases[0].1,
        now: 0.0,
        events: BinaryHeap::new(),
        traffic: chance.fork(),
        chance,
        pools: pools.collect(),
        in_slots: 0,
        in_backend: VecDeque::new(),
        outcome: Outcome { good: vec![0.0; scenario.seconds], limits: Vec::new() },
    };
    simulation.run()
}

impl Simulation<'_> {
    fn after(&mut self, seconds: f64, event: Event) {
        self.events.push(Reverse(Due(self.now + seconds, event)));
    }

    fn run(mut self) -> Outcome {
        self.after(0.0, Event::Arrival);
        self.after(0.5 / NOTES_A_SECOND, Event::Note);
        (0..self.pools.len()).for_each(|pool| self.after(0.0, Event::Tick(pool)));
        for &(second, world) in &self.scenario.phases[1..] {
            self.after(second as f64, Event::Phase(world));
        }
        while let Some(Reverse(Due(now, event))) = self.events.pop()
            && now < self.scenario.seconds as f64
        {
            self.now = now;
            self.handle(event);
        }
        self.outcome
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Arrival => self.arrive(),
            Event::Served(call) => {
                self.in_slots -= 1;
                self.fill_slots();
                self.after(self.world.delay_seconds, Event::Returned(call));
            }
            Event::Returned(call) => self.finish(call),
            Event::Tick(pool) => {
                let pause = self.pools[pool].tick(self.now, self.scenario.deadline);
                self.after(pause, Event::Tick(pool));
                self.start_tasks(pool);
            }
            Event::Phase(world) => {
                self.world = world;
                self.fill_slots();
            }
            Event::Note => {
                let limits = self.pools.iter().map(|pool| pool.controller.limit());
                self.outcome.limits.push(limits.sum::<usize>() as f64);
                self.after(1.0 / NOTES_A_SECOND, Event::Note);
            }
        }
    }

    fn arrive(&mut self) {
        let rate =
            self.world.burst_rate.filter(|_| self.now % 3.0 < 0.2).unwrap_or(self.world.rate);
        let gap = -(1.0 - self.traffic.f64()).ln() / rate;
        self.after(gap, Event::Arrival);
        let weights = self.scenario.instances.iter().map(|(_, weight)| weight);
        let mut draw = self.traffic.f64() * weights.clone().sum::<f64>();
        let index = weights.take_while(|weight| {
            draw -= *weight;
            draw > 0.0
        });
        let index = index.count().min(self.pools.len() - 1);
        let task = Task { arrived: self.now, is_heavy: self.traffic.f64() < self.world.heavy };
        let pool = &mut self.pools[index];
        if pool.queue.is_empty() {
            pool.last_empty = self.now;
        }
        let idle = pool.controller.limit().saturating_sub(pool.running.len());
        if pool.queue.len() < self.scenario.queue_capacity + idle {
            pool.queue.push_back(task);
        } else {
            pool.refused += 1;
        }
        self.start_tasks(index);
    }

    fn start_tasks(&mut self, pool: usize) {
        while let Some(task) = self.pools[pool].next_task(self.now, self.scenario.deadline) {
            self.pools[pool].running.push(self.now);
            self.pools[pool].controller.start(self.now);
            let running = self.pools[pool].running.len();
            let call = Call {
                pool,
                task,
                started: self.now,
                running,
                ending: Some(Ending::InTime),
                is_cut_short: false,
            };
            if self.chance.f64() < self.world.hanging {
                self.after(HANG_SECONDS, Event::Returned(Call { ending: None, ..call }));
            } else if self.world.refuses && self.in_slots >= self.world.slots {
                self.after(
                    REFUSAL_SECONDS,
                    Event::Returned(Call { ending: Some(Ending::Overloaded), ..call }),
                );
            } else {
                self.in_backend.push_back(call);
                self.fill_slots();
            }
        }
    }

    fn fill_slots(&mut self) {
        let World { slots, frozen_until, .. } = self.world;
        while self.in_slots < slots
            && let Some(mut call) = self.in_backend.pop_front()
        {
            self.in_slots += 1;
            let usual = self.world.seconds_beside(self.in_slots + self.in_backend.len());
            let size = if call.task.is_heavy { 20.0 } else { 1.0 } * log_normal(&mut self.chance);
            let mut seconds = (frozen_until - self.now).max(0.0) + usual * size;
            let time_left = call.task.arrived + self.scenario.deadline - self.now;
            if self.scenario.stops_at_deadline && seconds > time_left {
                seconds = time_left.max(0.0);
                call.is_cut_short = true;
            }
            self.after(seconds, Event::Served(call));
        }
    }

    fn finish(&mut self, Call { pool: index, task, started, running, ending, is_cut_short }: Call) {
        let (pool, deadline, seconds) =
            (&mut self.pools[index], self.scenario.deadline, self.now - started);
        let place = pool.running.iter().position(|other| *other == started).expect("it is running");
        pool.running.swap_remove(place);
        pool.finished_seconds += seconds;
        let is_out_of_time = is_cut_short || self.now - task.arrived > deadline;
        if ending == Some(Ending::InTime) {
            let weight = if pool.run_time == 0.0 { 1.0 } else { 0.02 };
            pool.run_time += weight * (seconds.min(deadline) - pool.run_time);
            pool.deviation +=
                0.02 * ((seconds.min(deadline) - pool.run_time).abs() - pool.deviation);
            self.outcome.good[self.now as usize] += f64::from(!is_out_of_time);
        }
        let [waited, ran] = [started - task.arrived, seconds].map(|seconds| (1e9 * seconds) as u64);
        let ending = match ending {
            Some(Ending::InTime) => Ending::of(waited, ran, is_out_of_time, !is_cut_short),
            other => other,
        };
        if let Some(ending) = ending {
            pool.controller.record(
                Run { kind: task.is_heavy.into(), seconds, running, ending, count: 1 },
                self.now,
            );
        } else {
            pool.controller.fail(started, self.now);
        }
        self.start_tasks(index);
    }
}

/// A factor on a call's time. Its mean is 1.
pub fn log_normal(chance: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * (1.0 - chance.f64()).ln()).sqrt();
    let normal = radius * (std::f64::consts::TAU * chance.f64()).cos();
    (VARIATION * normal - VARIATION * VARIATION / 2.0).exp()
}
