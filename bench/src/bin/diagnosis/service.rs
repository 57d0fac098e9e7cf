//! A real pool in a real registry, under a scenario's traffic.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use millpond::{BoxError, Handle, Permit, Pool, Submitter};
use millpond_ops::{Change, Registry};

use crate::backend::{Backend, Work};
use crate::callers::Door;
use crate::scenario::{Fault, Scenario, WRITES, between, exponential};

pub const POOL: &str = "orders";
/// The longest that callers who have run out of patience may go unnoticed.
const STEP: f64 = 0.01;
const KEYS: u32 = 1000;
const TENANTS: f64 = 10.0;
const NOISY_TENANT: u32 = 7;

pub struct Service<'a> {
    pub registry: Registry,
    scenario: &'a Scenario,
    pool: Pool,
    backend: Backend,
    door: Door,
    random: Rng,
    start: Instant,
    /// These three are seconds from the start.
    now: f64,
    next_task: f64,
    next_burst: f64,
    faults: &'a [Fault],
    hoard: Vec<Handle<Permit>>,
}

impl<'a> Service<'a> {
    pub fn start(scenario: &'a Scenario) -> Result<Self, BoxError> {
        let registry: Registry = Registry::builder().build()?;
        let backend: Backend = Backend::open(&registry, scenario.computes)?;
        let pool =
            Pool::builder(POOL).core_threads(scenario.threads).max_threads(scenario.max_threads);
        let pool: Pool = pool.queue_capacity(scenario.queue_capacity).build()?;
        pool.reconfigure(|s| {
            s.queue_timeout = scenario.queue_timeout_ms.map(Duration::from_millis)
        })?;
        registry.register(&pool)?;
        let mut random: Rng = Rng::with_seed(!scenario.seed);
        Ok(Self {
            door: Door::open(scenario.callers, &pool, &backend)?,
            next_burst: scenario.bursts.map_or(f64::MAX, |(period, _)| period * random.f64()),
            registry,
            scenario,
            pool,
            backend,
            random,
            start: Instant::now(),
            now: 0.0,
            next_task: 0.0,
            faults: &[],
            hoard: Vec::new(),
        })
    }

    pub fn inject_faults(&mut self) -> Result<(), BoxError> {
        self.faults = &self.scenario.faults;
        let (database, threads) = (&self.backend.database, self.scenario.threads);
        for fault in self.faults {
            match *fault {
                Fault::Limiter(n) => _ = database.reconfigure(|s| s.concurrency = n)?,
                Fault::Hoard(left) => {
                    database.reconfigure(|s| s.concurrency = threads)?;
                    self.hoard = (left..threads).map(|_| database.acquire()).collect();
                }
                Fault::Connections(n) => self.backend.connections.shrink_to(n),
                Fault::Threads(n) => _ = self.registry.apply(Change::to(POOL).set("threads", n))?,
                Fault::IdleHang => {
                    (self.next_task, self.next_burst) = (f64::MAX, f64::MAX);
                    let hang = || thread::sleep(Duration::from_secs(3600));
                    (0..threads).try_for_each(|_| self.pool.task("write").execute(hang))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Sends traffic for this long, and gives the results that reached a caller in time.
    pub fn run_for(&mut self, seconds: f64) -> Result<u64, BoxError> {
        let (end, before) = (self.now + seconds, self.door.in_time());
        while self.now < end {
            self.now += STEP.min((self.next_task - self.now).max(1e-4));
            thread::sleep(Duration::from_secs_f64(self.now).saturating_sub(self.start.elapsed()));
            self.door.sweep();
            let tasks: Vec<(Submitter, Work)> = self.due_tasks();
            if !tasks.is_empty() {
                self.door.submit(tasks)?;
            }
        }
        Ok(self.door.in_time() - before)
    }

    fn due_tasks(&mut self) -> Vec<(Submitter, Work)> {
        let (mut speed, mut hot_key, mut noisy) = (1.0, 0.0, 0.0);
        for fault in self.faults {
            match *fault {
                Fault::Traffic(factor) => speed = factor,
                Fault::HotKey(rate) => hot_key = rate,
                Fault::NoisyTenant(rate) => noisy = rate,
                _ => {}
            }
        }
        let mut tasks: Vec<(Submitter, Work)> = Vec::new();
        let rate: f64 = self.scenario.rate * speed + hot_key + noisy;
        while self.next_task <= self.now {
            self.next_task += exponential(&mut self.random, 1.0 / rate);
            let ((on, work), pick) = (self.task(), self.random.f64() * rate);
            tasks.push(match pick {
                _ if pick < hot_key => (on.key("hot"), work),
                _ if pick < hot_key + noisy => (on.tenant(NOISY_TENANT), work),
                _ => (on, work),
            });
        }
        if let Some((period, size)) = self.scenario.bursts.filter(|_| self.next_burst <= self.now) {
            self.next_burst += period * between(&mut self.random, 0.85, 1.15);
            tasks.extend((0..(size as f64 * speed) as usize).map(|_| self.task()));
        }
        tasks
    }

    fn task(&mut self) -> (Submitter, Work) {
        let (scenario, random) = (self.scenario, &mut self.random);
        let is_write: bool = random.f64() < WRITES;
        let mut seconds: f64 = scenario.shape.draw(random, scenario.seconds);
        let mut failures: f64 = scenario.usual_failures;
        for fault in self.faults {
            match *fault {
                Fault::Hang if is_write => seconds *= 1e6,
                Fault::SlowWrites(factor) if is_write => seconds *= factor,
                Fault::Errors(share) => failures = share,
                _ => {}
            }
        }
        let mut on: Submitter = self.pool.task(if is_write { "write" } else { "read" });
        if scenario.has_keys {
            on = on.key(random.u32(..KEYS));
        }
        if scenario.has_tenants {
            on = on.tenant((TENANTS * random.f64().powi(3)) as u32);
        }
        (on, Work { seconds, fails: random.f64() < failures })
    }
}
