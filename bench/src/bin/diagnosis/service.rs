//! A real pool in a real registry, under a scenario's traffic.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use millpond::{BoxError, Limiter, Pool, UNBOUNDED};
use millpond_ops::{Cause, Change, Diagnosis, DownstreamGauge, Registry, Window};

use crate::scenario::{Fault, Scenario, WRITES, between, exponential};

const BASELINE: f64 = 15.0;
const END: f64 = BASELINE + 15.0;

/// The diagnosis at the end; with no fault, the first of those of each second that is not healthy.
pub fn run(scenario: &Scenario) -> Result<(Diagnosis, Window), BoxError> {
    let steps_a_second = if scenario.computes { calibrate() } else { 0.0 };
    let registry = Registry::builder().build()?;
    let pool = Pool::builder("orders").threads(scenario.threads);
    let pool = pool.queue_capacity(scenario.queue_capacity).build()?;
    pool.reconfigure(|s| s.queue_timeout = scenario.queue_timeout_ms.map(Duration::from_millis))?;
    registry.register(&pool)?;
    let database = Limiter::new("database", UNBOUNDED);
    let connections = Connections::open(&registry)?;

    let random = &mut Rng::with_seed(!scenario.seed);
    let (start, mut fault, mut speed) = (Instant::now(), Fault::None, 1.0);
    let (mut next_task, mut next_look) = (0.0, 2.0);
    let mut next_burst = scenario.bursts.map_or(f64::MAX, |(period, _)| period * random.f64());
    loop {
        let now = f64::min(next_task, next_burst).min(next_look);
        thread::sleep(Duration::from_secs_f64(now).saturating_sub(start.elapsed()));
        let mut tasks = 0;
        if now == next_look {
            let diagnosis = registry.diagnose("orders")?;
            let is_false =
                matches!(scenario.fault, Fault::None) && diagnosis.cause != Cause::Healthy;
            if now >= END || is_false {
                return Ok((diagnosis, registry.window("orders")?));
            }
            if now == BASELINE {
                fault = scenario.fault;
                match fault {
                    Fault::Limiter(n) => _ = database.reconfigure(|s| s.concurrency = n)?,
                    Fault::Connections(n) => connections.shrink_to(n),
                    Fault::Threads(n) => {
                        drop(registry.apply(Change::to("orders").set("threads", n))?)
                    }
                    Fault::Traffic(factor) => speed = factor,
                    _ => {}
                }
            }
            next_look += 1.0;
        } else if let Some((period, size)) = scenario.bursts.filter(|_| now == next_burst) {
            next_burst += period * between(random, 0.85, 1.15);
            tasks = (size as f64 * speed) as usize;
        } else {
            next_task += exponential(random, 1.0 / (scenario.rate * speed));
            tasks = 1;
        }

        for _ in 0..tasks {
            let is_write = random.f64() < WRITES;
            let seconds = scenario.shape.draw(random, scenario.seconds)
                * match fault {
                    Fault::Hang if is_write => 1e6,
                    Fault::SlowWrites(factor) if is_write => factor,
                    _ => 1.0,
                };
            let (database, connections) = (database.clone(), connections.clone());
            // A refusal is counted, which is all that this needs of it.
            let _ = pool.task(if is_write { "write" } else { "read" }).execute(move || {
                let _permit = database.acquire().join();
                connections.with(|| match steps_a_second {
                    0.0 => thread::sleep(Duration::from_secs_f64(seconds)),
                    _ => compute((seconds * steps_a_second) as u64),
                });
            });
        }
    }
}

/// A connection pool that Millpond knows nothing of but a gauge of its waiters.
#[derive(Clone)]
struct Connections {
    free: crossbeam_channel::Receiver<()>,
    returned: crossbeam_channel::Sender<()>,
    waiting: Arc<AtomicUsize>,
}

impl Connections {
    const PLENTY: usize = 64;

    fn open(registry: &Registry) -> Result<Self, BoxError> {
        let (returned, free) = crossbeam_channel::unbounded();
        (0..Self::PLENTY).try_for_each(|_| returned.send(()))?;
        let connections = Self { free, returned, waiting: Default::default() };
        let waiting = connections.waiting.clone();
        let read = move || waiting.load(Relaxed) as f64;
        registry.add_gauge(DownstreamGauge::new("connection-waiters", read))?;
        Ok(connections)
    }

    fn shrink_to(&self, n: usize) {
        let free = self.free.clone();
        thread::spawn(move || free.iter().take(Self::PLENTY - n).count());
    }

    fn with(&self, work: impl FnOnce()) {
        self.waiting.fetch_add(1, Relaxed);
        let taken = self.free.recv();
        self.waiting.fetch_sub(1, Relaxed);
        work();
        assert!(taken.is_ok() && self.returned.send(()).is_ok(), "both ends are kept here");
    }
}

fn compute(steps: u64) {
    (0..steps).fold(1_u64, |state, step| black_box(state.wrapping_mul(31) ^ step));
}

/// The steps of [`compute`] in a second: the best of a few tries.
fn calibrate() -> f64 {
    const STEPS: u64 = 2_000_000;
    let speed = |_| {
        let start = Instant::now();
        compute(STEPS);
        STEPS as f64 / start.elapsed().as_secs_f64()
    };
    (0..10).map(speed).fold(0.0, f64::max)
}
