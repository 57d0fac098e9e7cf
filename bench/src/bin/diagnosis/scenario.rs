//! One run's pool, traffic and faults, drawn from a seed.

use fastrand::Rng;

use crate::case::Case;

/// The share of tasks that are of the kind `write`, which is the one that faults strike.
pub const WRITES: f64 = 0.3;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub threads: usize,
    pub max_threads: usize,
    pub queue_capacity: usize,
    pub queue_timeout_ms: Option<u64>,
    /// Tasks a second, apart from bursts.
    pub rate: f64,
    /// The mean length of a task.
    pub seconds: f64,
    pub shape: Shape,
    /// Tasks compute instead of waiting.
    pub computes: bool,
    /// The seconds between bursts, and the tasks in each.
    pub bursts: Option<(f64, usize)>,
    pub callers: Callers,
    /// Tasks have one of a thousand keys.
    pub has_keys: bool,
    /// Tasks have one of ten tenants, the first of which is by far the largest.
    pub has_tenants: bool,
    /// The share of tasks that fail even with no fault.
    pub usual_failures: f64,
    pub faults: Vec<Fault>,
}

/// Who wants the results. Times are the seconds that a caller waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callers {
    Nobody,
    Cancel(f64),
    /// They stop caring, but stay on the handle.
    Leave(f64),
    /// The tasks are durable jobs.
    Jobs,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Within a fifth of the mean.
    Even,
    Exponential,
    /// One task in twenty takes eight times as long as the rest.
    Tailed,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Writes never return.
    Hang,
    /// Every thread gets a task that never returns, and the traffic stops.
    IdleHang,
    /// The limiter that every task goes through is cut to this many permits.
    Limiter(usize),
    /// The same, for a resource that only a gauge of its waiters shows.
    Connections(usize),
    /// Writes take this many times longer.
    SlowWrites(f64),
    Traffic(f64),
    Threads(usize),
    /// The limiter has a permit for each thread, and all but this many are taken for good.
    Hoard(usize),
    /// This share of the tasks fail.
    Errors(f64),
    /// This many more tasks a second come, all with one key.
    HotKey(f64),
    /// This many more come from one tenant that was small.
    NoisyTenant(f64),
}

pub fn between(random: &mut Rng, least: f64, most: f64) -> f64 {
    least + random.f64() * (most - least)
}

pub fn exponential(random: &mut Rng, mean: f64) -> f64 {
    -mean * (1.0 - random.f64()).ln()
}

impl Shape {
    pub fn draw(self, random: &mut Rng, mean: f64) -> f64 {
        match self {
            Self::Even => mean * between(random, 0.8, 1.2),
            Self::Exponential => exponential(random, mean),
            Self::Tailed => mean / 1.35 * if random.f64() < 0.05 { 8.0 } else { 1.0 },
        }
    }
}

impl Scenario {
    pub fn draw(cases: &[Case], seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let (computes, is_healthy) = (cases == [Case::CpuSaturated], cases == [Case::Healthy]);
        let threads = if computes { random.usize(2..=8) } else { random.usize(6..=32) };
        let capacity = if computes { 1.0 } else { threads as f64 };
        let load = between(random, 0.35, 0.7);
        let seconds = match computes {
            true => between(random, 0.002, 0.01),
            false => capacity * load / between(random, 30.0, 250.0),
        };
        let mut scenario = Self {
            seed,
            threads,
            max_threads: threads,
            queue_capacity: [50, 200, 1000, 20_000][random.usize(..4)],
            queue_timeout_ms: None,
            rate: capacity * load / seconds,
            seconds,
            shape: [Shape::Even, Shape::Exponential, Shape::Tailed][random.usize(..3)],
            computes,
            bursts: None,
            callers: Callers::Nobody,
            has_keys: random.f64() < 0.25,
            has_tenants: random.f64() < 0.25,
            usual_failures: if random.bool() { 0.02 } else { 0.0 },
            faults: Vec::new(),
        };
        // Healthy callers outwait the bursts. The others outwait nearly every task.
        let patience =
            if is_healthy { 10.0 } else { (seconds * between(random, 8.0, 16.0)).max(0.3) };
        let callers =
            [Callers::Nobody, Callers::Cancel(patience), Callers::Leave(patience), Callers::Jobs];
        scenario.callers = callers[random.usize(..if is_healthy { 4 } else { 3 })];
        for case in cases {
            scenario.add_fault(*case, random, load, patience);
        }
        if is_healthy || (!computes && random.f64() < 0.3) {
            scenario.add_bursts(random, load, is_healthy);
        }
        scenario
    }

    fn add_fault(&mut self, case: Case, random: &mut Rng, load: f64, patience: f64) {
        // A fault leaves the pool with this much more to do than it can.
        let overload = between(random, 1.3, 3.0);
        let too_few = ((self.rate * self.seconds / overload) as usize).max(1);
        let slow_writes = Fault::SlowWrites(1.0 + (overload / load - 1.0) / WRITES);
        let surge = Fault::Traffic(overload / load);
        self.faults.push(match case {
            Case::Healthy => return,
            Case::Stalled => Fault::Hang,
            Case::IdleStall => Fault::IdleHang,
            Case::LimiterWait => Fault::Limiter(too_few),
            Case::GaugeWait => Fault::Connections(too_few),
            Case::HeldPermits => Fault::Hoard(too_few),
            Case::CpuSaturated if random.bool() => slow_writes,
            Case::SlowTasks | Case::JobsSlow => slow_writes,
            Case::PastDeadline | Case::Undersized | Case::JobsUndersized => Fault::Threads(too_few),
            Case::Failing => Fault::Errors(between(random, 0.3, 1.0)),
            Case::HotKey => Fault::HotKey(overload / self.seconds),
            Case::NoisyTenant => Fault::NoisyTenant(self.rate * (overload / load - 1.0)),
            Case::CpuSaturated
            | Case::TrafficSurge
            | Case::CallersCancel
            | Case::CallersLeave
            | Case::QueueFirst => surge,
        });
        match case {
            Case::CallersCancel => self.callers = Callers::Cancel(patience),
            Case::CallersLeave => self.callers = Callers::Leave(patience),
            Case::JobsUndersized | Case::JobsSlow => self.callers = Callers::Jobs,
            // Once callers give up, too few threads is `past-deadline`.
            Case::Undersized if self.callers != Callers::Nobody => {
                self.callers = Callers::Leave(patience)
            }
            Case::PastDeadline => {
                self.queue_capacity = 20_000;
                if self.callers != Callers::Cancel(patience) {
                    self.queue_timeout_ms = Some(random.u64(500..2000));
                }
            }
            Case::QueueFirst => {
                self.max_threads = 4 * self.threads;
                self.queue_capacity = 20_000;
            }
            Case::NoisyTenant => self.has_tenants = true,
            _ => {}
        }
    }

    /// Moves part of the load into bursts. A healthy run's are large, and always fit its queue.
    fn add_bursts(&mut self, random: &mut Rng, load: f64, large: bool) {
        let (period, share) = match large {
            true => (between(random, 1.5, 8.0), between(random, 0.3, 1.0)),
            false => (between(random, 0.5, 2.0), between(random, 0.05, 0.15)),
        };
        if large {
            self.queue_capacity = 20_000;
            self.rate *= between(random, load, 0.8) / load;
        }
        self.bursts = Some((period, (self.rate * share * period) as usize));
        self.rate *= 1.0 - share;
    }
}
