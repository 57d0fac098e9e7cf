//! The cases, and the requests that each comes down to.

use std::time::Duration;

use fastrand::Rng;

pub const THREADS: usize = 16;
pub const PATIENCE: Duration = Duration::from_millis(500);
/// The seconds before the measurement, in which the overload builds up.
pub const WARM_UP: f64 = 4.0;
pub const NOISY: u32 = 0;

const TASK_SECONDS: f64 = 0.02;
const NOISY_TASK_SECONDS: f64 = 0.1;
const QUIET_TENANTS: u32 = 8;
/// Each burst is this many tasks at once: 375 ms of work for all the threads.
const BURST: usize = 300;
const BURST_PERIOD: usize = 2;

pub struct Case {
    pub name: &'static str,
    /// The steady traffic, as a multiple of what the threads can do.
    load: f64,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Steady,
    /// Task lengths are exponential, where otherwise they are within half of the mean.
    Varied,
    Bursts,
    /// Traffic triples for a second, and callers try up to three more times.
    RetryStorm,
    /// One more tenant sends four times the capacity, in longer tasks.
    NoisyTenant,
}

pub const CASES: [Case; 8] = [
    Case { name: "0.9× load", load: 0.9, kind: Kind::Steady },
    Case { name: "1.1×", load: 1.1, kind: Kind::Steady },
    Case { name: "2×", load: 2.0, kind: Kind::Steady },
    Case { name: "5×", load: 5.0, kind: Kind::Steady },
    Case { name: "2×, exponential tasks", load: 2.0, kind: Kind::Varied },
    Case { name: "Bursts", load: 0.4, kind: Kind::Bursts },
    Case { name: "A retry storm", load: 0.9, kind: Kind::RetryStorm },
    Case { name: "A noisy tenant", load: 0.3, kind: Kind::NoisyTenant },
];

#[derive(Clone, Copy)]
pub struct Request {
    /// Seconds from the start.
    pub at: f64,
    pub work: Duration,
    pub tenant: Option<u32>,
}

impl Case {
    /// In order of time, and a little past the end of the measurement.
    pub fn requests(&self, seconds: f64, seed: u64) -> Vec<Request> {
        let (random, end) = (&mut Rng::with_seed(seed), WARM_UP + seconds + 0.5);
        let mut times: Vec<f64> = arrivals(random, self.load / TASK_SECONDS, 0.0, end);
        match self.kind {
            Kind::Bursts => {
                let starts = (1..end as usize).step_by(BURST_PERIOD);
                times.extend(starts.flat_map(|second| [second as f64; BURST]));
            }
            Kind::RetryStorm => {
                times.extend(arrivals(random, 2.0 * self.load / TASK_SECONDS, 1.0, 2.0));
            }
            // At a load just above 1, a queue needs longer than the warm-up to fill by itself.
            Kind::Steady if self.load > 1.0 => times.extend([0.5; BURST]),
            _ => {}
        }
        let mut requests: Vec<Request> = Vec::new();
        for at in times {
            let tenant = (self.kind == Kind::NoisyTenant).then(|| random.u32(1..=QUIET_TENANTS));
            requests.push(Request { at, work: self.length(random, TASK_SECONDS), tenant });
        }
        if self.kind == Kind::NoisyTenant {
            for at in arrivals(random, 4.0 / NOISY_TASK_SECONDS, 0.0, end) {
                let work = self.length(random, NOISY_TASK_SECONDS);
                requests.push(Request { at, work, tenant: Some(NOISY) });
            }
        }
        requests.sort_by(|a, b| a.at.total_cmp(&b.at));
        requests
    }

    fn length(&self, random: &mut Rng, mean: f64) -> Duration {
        let scale =
            if self.kind == Kind::Varied { exponential(random) } else { 0.5 + random.f64() };
        Duration::from_secs_f64(mean * scale)
    }
}

/// A Poisson process of `rate` a second for each thread.
fn arrivals(random: &mut Rng, rate: f64, from: f64, to: f64) -> Vec<f64> {
    let next = |at: &f64| Some(at + exponential(random) / (rate * THREADS as f64));
    std::iter::successors(Some(from), next).take_while(|at| *at < to).collect()
}

fn exponential(random: &mut Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}
