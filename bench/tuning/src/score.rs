//! Goodput as a share of the best fixed limit of each phase.

use millpond::tuner::{Run, Situation, Tuner};

use crate::scenario::Scenario;
use crate::simulation::{Controller, MOST_THREADS, Outcome, simulate};

pub const SEEDS: [u64; 5] = [11, 12, 13, 14, 15];

pub type Make<'a> = &'a dyn Fn(usize) -> Box<dyn Controller>;

pub struct Fixed(pub usize);

impl Controller for Fixed {
    fn limit(&self) -> usize {
        self.0
    }

    fn record(&mut self, _: Run, _: f64) {}
}

impl Controller for Tuner {
    fn limit(&self) -> usize {
        Tuner::limit(self)
    }

    fn record(&mut self, run: Run, now: f64) {
        Tuner::record(self, run, now);
    }

    fn tick(&mut self, pool: &Situation<'_>) -> f64 {
        Tuner::tick(self, pool)
    }
}

pub fn ours(start: usize) -> Box<dyn Controller> {
    Box::new(Tuner::new("orders", "threads", 1..=MOST_THREADS, start))
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

/// What hindsight gives in one scenario.
pub struct Yardstick {
    pub scenario: Scenario,
    /// The goodput of each second, at its phase's best limit.
    best: Vec<f64>,
    /// The share of that which the best single limit gets.
    pub one_limit: f64,
}

impl Yardstick {
    /// It tries limits a sixth apart, and the slots of each phase.
    pub fn of(scenario: Scenario) -> Self {
        let ladder = std::iter::successors(Some(1), |limit| Some(limit + 1.max(limit / 6)));
        let slots = scenario.phases.iter().map(|(_, world)| world.slots / scenario.instances.len());
        let limits = ladder.take_while(|limit| *limit <= MOST_THREADS).chain(slots);
        let run = |limit: usize| {
            simulate(&scenario, 0, &|_| Box::new(Fixed(limit.min(MOST_THREADS)))).good
        };
        let runs: Vec<Vec<f64>> = limits.map(run).collect();
        let starts = scenario.phases.iter().map(|(second, _)| *second);
        let mut best: Vec<f64> = Vec::new();
        for (start, end) in starts.clone().zip(starts.skip(1).chain([scenario.seconds])) {
            let counted = start.max(scenario.warm_up).min(end)..end;
            let rates = runs.iter().map(|good| mean(good[counted.clone()].iter().copied()));
            best.resize(end, rates.fold(0.0, f64::max));
        }
        let mut yardstick = Self { scenario, best, one_limit: 0.0 };
        yardstick.one_limit = runs.iter().map(|good| yardstick.share(good)).fold(0.0, f64::max);
        yardstick
    }

    pub fn share(&self, good: &[f64]) -> f64 {
        let total = |seconds: &[f64]| seconds[self.scenario.warm_up..].iter().sum::<f64>();
        total(good) / total(&self.best)
    }

    pub fn outcomes(&self, controller: Make<'_>) -> [Outcome; SEEDS.len()] {
        SEEDS.map(|seed| simulate(&self.scenario, seed, controller))
    }

    /// The mean over the seeds, in percent.
    pub fn goodput(&self, controller: Make<'_>) -> f64 {
        100.0 * mean(self.outcomes(controller).iter().map(|outcome| self.share(&outcome.good)))
    }

    /// The same for the first seed alone.
    pub fn first_goodput(&self, controller: Make<'_>) -> f64 {
        100.0 * self.share(&simulate(&self.scenario, SEEDS[0], controller).good)
    }

    /// For each seed, the seconds from the last phase's start until three seconds in a row have had
    /// 90% of the best goodput between them.
    pub fn recoveries(&self, controller: Make<'_>) -> [f64; SEEDS.len()] {
        let start = self.scenario.phases[self.scenario.phases.len() - 1].0;
        self.outcomes(controller).map(|outcome| {
            let is_good = |seconds: &[f64]| mean(seconds.iter().copied()) >= 0.9 * self.best[start];
            outcome.good[start..]
                .windows(3)
                .position(is_good)
                .map_or(f64::INFINITY, |it| (it + 3) as f64)
        })
    }

    /// The standard deviation of the limit over its mean, in percent, after the first 30 s.
    pub fn variation(&self, controller: Make<'_>) -> f64 {
        100.0
            * mean(self.outcomes(controller).map(|outcome| {
                let limits = &outcome.limits[300..];
                let centre = mean(limits.iter().copied());
                mean(limits.iter().map(|limit| (limit - centre).powi(2))).sqrt() / centre
            }))
    }
}
