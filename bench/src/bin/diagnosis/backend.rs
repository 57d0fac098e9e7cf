//! What tasks do: they take a permit and a connection, and then sleep or compute.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use millpond::{BoxError, Limiter, UNBOUNDED};
use millpond_ops::{DownstreamGauge, Registry};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub seconds: f64,
    pub fails: bool,
}

#[derive(Clone)]
pub struct Backend {
    pub database: Limiter,
    pub connections: Connections,
    /// `None` where tasks sleep.
    steps_a_second: Option<f64>,
}

impl Backend {
    pub fn open(registry: &Registry, computes: bool) -> Result<Self, BoxError> {
        Ok(Self {
            database: Limiter::new("database", UNBOUNDED),
            connections: Connections::open(registry)?,
            steps_a_second: computes.then(calibrate),
        })
    }

    pub fn run(&self, work: Work) -> Result<(), BoxError> {
        let _permit = self.database.acquire().join()?;
        self.connections.with(|| match self.steps_a_second {
            Some(speed) => compute((work.seconds * speed) as u64),
            None => thread::sleep(Duration::from_secs_f64(work.seconds)),
        });
        if work.fails { Err("it failed".into()) } else { Ok(()) }
    }
}

/// A connection pool that Millpond knows nothing of but a gauge of its waiters.
#[derive(Clone)]
pub struct Connections {
    free: crossbeam_channel::Receiver<()>,
    returned: crossbeam_channel::Sender<()>,
    waiting: Arc<AtomicUsize>,
}

impl Connections {
    const PLENTY: usize = 512;

    fn open(registry: &Registry) -> Result<Self, BoxError> {
        let (returned, free) = crossbeam_channel::unbounded();
        (0..Self::PLENTY).try_for_each(|_| returned.send(()))?;
        let connections = Self { free, returned, waiting: Default::default() };
        let waiting = connections.waiting.clone();
        let read = move || waiting.load(Relaxed) as f64;
        registry.add_gauge(DownstreamGauge::new("connection-waiters", read))?;
        Ok(connections)
    }

    pub fn shrink_to(&self, n: usize) {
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
