//! The other tuners, each with a few settings to choose its best from.

use std::time::Duration;

use congestion_limiter::aggregation::{Average, Percentile};
use congestion_limiter::limiter::{DefaultLimiter, Limiter, Outcome, Token};
use congestion_limiter::limits::{self, LimitAlgorithm, Windowed};
use millpond::tuner::{Ending, Run, Situation};
use tokio::runtime::{self, Runtime};
use tower_resilience_adaptive::{self as resilience, ConcurrencyAlgorithm};

use crate::simulation::{Controller, MOST_THREADS};

/// Makes a controller from its first limit and the scenario's deadline.
pub type Recipe = Box<dyn Fn(usize, Duration) -> Box<dyn Controller>>;

pub struct Peer {
    pub name: &'static str,
    pub settings: Vec<(String, Recipe)>,
}

pub fn all() -> [Peer; 4] {
    [envoy(), tower_acc(), tower_resilience(), congestion_limiter()]
}

fn setting<C: Controller + 'static>(
    name: String,
    make: impl Fn(usize, Duration) -> C + 'static,
) -> (String, Recipe) {
    (name, Box::new(move |start, deadline| Box::new(make(start, deadline))))
}

/// A model of the rule of Envoy's adaptive concurrency filter.
struct Envoy {
    limit: f64,
    /// How far above the baseline the median may be.
    buffer: f64,
    period: f64,
    /// It is `None` while the baseline is being measured.
    baseline: Option<f64>,
    next_baseline: f64,
    updates_at_minimum: u32,
    run_times: Vec<f64>,
    jitter: fastrand::Rng,
}

impl Envoy {
    const MINIMUM: usize = 3;
    const BASELINE_CALLS: usize = 50;

    fn take_median(&mut self) -> Option<f64> {
        self.run_times.sort_by(f64::total_cmp);
        let median = self.run_times.get(self.run_times.len() / 2).copied();
        self.run_times.clear();
        median
    }
}

impl Controller for Envoy {
    fn limit(&self) -> usize {
        if self.baseline.is_some() { self.limit as usize } else { Self::MINIMUM }
    }

    fn record(&mut self, run: Run, now: f64) {
        // A call that began under the higher limit would spoil the baseline.
        if run.ending == Ending::Overloaded
            || self.baseline.is_none() && run.running > Self::MINIMUM
        {
            return;
        }
        self.run_times.push(run.seconds);
        if self.baseline.is_none() && self.run_times.len() >= Self::BASELINE_CALLS {
            self.baseline = self.take_median();
            self.next_baseline = now + self.period * (1.0 + 0.15 * self.jitter.f64());
        }
    }

    fn tick(&mut self, pool: &Situation<'_>) -> f64 {
        let Some(baseline) = self.baseline else { return 0.1 };
        let Some(median) = self.take_median() else { return 0.1 };
        let scaled = self.limit * (self.buffer * baseline / median).clamp(0.5, 2.0);
        self.limit = (scaled + scaled.sqrt()).clamp(Self::MINIMUM as f64, MOST_THREADS as f64);
        let is_at_minimum = self.limit as usize == Self::MINIMUM;
        self.updates_at_minimum = if is_at_minimum { self.updates_at_minimum + 1 } else { 0 };
        if pool.now >= self.next_baseline || self.updates_at_minimum >= 5 {
            self.baseline = None;
            self.updates_at_minimum = 0;
        }
        (3.0 * median).max(0.1)
    }
}

fn envoy() -> Peer {
    let settings =
        [(1.25, 60.0), (1.25, 20.0), (1.1, 60.0), (1.5, 60.0)].map(|(buffer, period)| {
            setting(format!("buffer {buffer}, every {period} s"), move |start, _| Envoy {
                limit: start as f64,
                buffer,
                period,
                baseline: None,
                next_baseline: 0.0,
                updates_at_minimum: 0,
                run_times: Vec::new(),
                jitter: fastrand::Rng::with_seed(start as u64),
            })
        });
    Peer { name: "Envoy's rule", settings: settings.into() }
}

struct Acc<A>(A);

impl<A: tower_acc::Algorithm> Controller for Acc<A> {
    fn limit(&self) -> usize {
        self.0.max_concurrency().clamp(1, MOST_THREADS)
    }

    fn record(&mut self, run: Run, _: f64) {
        self.0.update(
            Duration::from_secs_f64(run.seconds),
            run.running,
            run.ending != Ending::InTime,
            false,
        );
    }
}

fn tower_acc() -> Peer {
    let aimd = [2, 8].map(|part| {
        setting(format!("AIMD, timeout 1/{part} of the deadline"), move |start, deadline| {
            let builder = tower_acc::Aimd::builder().initial_limit(start).max_limit(MOST_THREADS);
            Acc(builder.min_limit(1).timeout(deadline / part).build())
        })
    });
    let vegas = [1.0, 0.2].map(|smoothing| {
        setting(format!("Vegas, smoothing {smoothing}"), move |start, _| {
            let builder = tower_acc::Vegas::builder().initial_limit(start).max_limit(MOST_THREADS);
            Acc(builder.smoothing(smoothing).build())
        })
    });
    let gradient = [1.0, 1.5].map(|tolerance| {
        setting(format!("Gradient2, tolerance {tolerance}"), move |start, _| {
            let builder =
                tower_acc::Gradient2::builder().initial_limit(start).max_limit(MOST_THREADS);
            Acc(builder.min_limit(1).rtt_tolerance(tolerance).build())
        })
    });
    Peer { name: "tower-acc", settings: [aimd, vegas, gradient].into_iter().flatten().collect() }
}

struct Resilience<A>(A);

impl<A: ConcurrencyAlgorithm> Controller for Resilience<A> {
    fn limit(&self) -> usize {
        self.0.limit()
    }

    fn record(&mut self, run: Run, _: f64) {
        match run.ending {
            Ending::InTime => {
                self.0.record_success_with_load(Duration::from_secs_f64(run.seconds), run.running)
            }
            _ => self.0.record_failure(),
        }
    }
}

fn tower_resilience() -> Peer {
    let aimd = [(2, 0.9), (8, 0.9), (8, 0.5)].map(|(part, factor)| {
        setting(
            format!("AIMD, threshold 1/{part} of the deadline, factor {factor}"),
            move |start, deadline| {
                let builder = resilience::Aimd::builder()
                    .initial_limit(start)
                    .min_limit(1)
                    .max_limit(MOST_THREADS);
                Resilience(
                    builder
                        .latency_threshold(deadline / part)
                        .decrease_factor(factor)
                        .build()
                        .expect("the settings are valid"),
                )
            },
        )
    });
    let vegas = [(3, 6), (10, 20), (20, 40)].map(|(alpha, beta)| {
        setting(format!("Vegas, alpha {alpha}, beta {beta}"), move |start, _| {
            let builder = resilience::Vegas::builder()
                .initial_limit(start)
                .min_limit(1)
                .max_limit(MOST_THREADS);
            Resilience(builder.alpha(alpha).beta(beta).build().expect("the settings are valid"))
        })
    });
    Peer { name: "tower-resilience-adaptive", settings: aimd.into_iter().chain(vegas).collect() }
}

/// It times its own tokens, so it runs on a paused Tokio clock that follows the simulation's.
struct Congestion<A> {
    limiter: DefaultLimiter<A>,
    /// With the time when each was taken.
    tokens: Vec<(f64, Token)>,
    now: f64,
    runtime: Runtime,
}

impl<A: LimitAlgorithm + Sync + std::fmt::Debug> Congestion<A> {
    fn new(algorithm: impl FnOnce() -> A) -> Self {
        let runtime =
            runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.expect("a runtime with no threads starts");
        let limiter = runtime.block_on(async { DefaultLimiter::new(algorithm()) });
        Self { limiter, tokens: Vec::new(), now: 0.0, runtime }
    }

    fn at<T>(&self, now: f64, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async {
            tokio::time::advance(Duration::from_secs_f64(now - self.now)).await;
            work.await
        })
    }

    fn release(&mut self, started: f64, now: f64, outcome: Option<Outcome>) {
        let Some(place) = self.tokens.iter().position(|(taken, _)| (taken - started).abs() < 1e-9)
        else {
            return;
        };
        let (_, token) = self.tokens.swap_remove(place);
        self.at(now, self.limiter.release(token, outcome));
        self.now = now;
    }
}

impl<A: LimitAlgorithm + Sync + std::fmt::Debug> Controller for Congestion<A> {
    fn limit(&self) -> usize {
        self.limiter.state().limit()
    }

    fn start(&mut self, now: f64) {
        let token = self.at(now, self.limiter.try_acquire());
        self.tokens.extend(token.map(|token| (now, token)));
        self.now = now;
    }

    fn record(&mut self, run: Run, now: f64) {
        let outcome =
            if run.ending == Ending::InTime { Outcome::Success } else { Outcome::Overload };
        self.release(now - run.seconds, now, Some(outcome));
    }

    fn fail(&mut self, started: f64, now: f64) {
        self.release(started, now, None);
    }
}

fn congestion_limiter() -> Peer {
    let gradient = |start| limits::Gradient::new(start, 1..=MOST_THREADS);
    let vegas = |start| limits::Vegas::new(start, 1..=MOST_THREADS);
    let settings = vec![
        setting("AIMD".into(), |start, _| {
            Congestion::new(|| limits::Aimd::new(start, 1..=MOST_THREADS))
        }),
        setting("Gradient".into(), move |start, _| Congestion::new(|| gradient(start))),
        setting("Gradient, windows of the mean".into(), move |start, _| {
            Congestion::new(|| Windowed::new(gradient(start), Average::default()))
        }),
        setting("Vegas, windows of the median".into(), move |start, _| {
            Congestion::new(|| Windowed::new(vegas(start), Percentile::new(0.5)))
        }),
    ];
    Peer { name: "congestion-limiter", settings }
}
