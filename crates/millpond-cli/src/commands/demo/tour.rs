//! When each fault begins and ends.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread};

use clap::ValueEnum;
use millpond::BoxError;
use millpond_ops::{Cause, Registry};

use super::closing::{self, Scene};
use super::faults::{Fault, GUARD, Scenario};
use super::narrator::Narrator;
use super::service::{Cost, FIXED_SEARCH, GRACE, SEARCH, Service};
use super::traffic::Traffic;
use crate::report::Report;
use crate::show::figures::seconds;

/// A diagnosis compares with the pool's own healthy past, so there must be one.
const BASELINE: Duration = Duration::from_secs(15);
const FAULT: Duration = Duration::from_secs(20);
/// A guard compares with the time before the change, which must be free of the last fault.
const REST: Duration = GUARD;
/// Edits or a busy machine can keep a pool from ever recovering.
const LONGEST_RECOVERY: Duration = Duration::from_secs(20);
const GLANCE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Tour<'a> {
    registry: &'a Registry,
    service: &'a Service,
    traffic: &'a Traffic,
    narrator: &'a mut Narrator,
    interrupted: &'a AtomicBool,
    duration: Duration,
    fault: Fault<'a>,
    scenes: Vec<Scene>,
}

impl<'a> Tour<'a> {
    pub(super) fn new(
        registry: &'a Registry,
        service: &'a Service,
        traffic: &'a Traffic,
        narrator: &'a mut Narrator,
        interrupted: &'a AtomicBool,
        duration: Duration,
    ) -> Self {
        let (fault, scenes) = (Fault::None, Vec::new());
        Self { registry, service, traffic, narrator, interrupted, duration, fault, scenes }
    }

    /// Plays one scenario or all of them, and shuts the service down when time is up.
    pub(super) fn run(self, only: Option<Scenario>) -> Result<Report, BoxError> {
        thread::scope(|scope| {
            // It is dropped before the scope waits for the traffic, however this ends.
            let mut tour = self;
            tour.traffic.start(scope, tour.service)?;
            tour.play(only)?;
            tour.close()
        })
    }

    fn play(&mut self, only: Option<Scenario>) -> Result<(), BoxError> {
        self.narrator.announce("baseline", "The usual traffic, so that the pools learn it.");
        self.watch(BASELINE);
        if !self.is_over() {
            self.narrator.figures();
        }
        if let Some(scenario) = only {
            self.scene(scenario, Duration::MAX)?;
        } else {
            for scenario in Scenario::value_variants().iter().filter(|s| **s != Scenario::Steady) {
                self.scene(*scenario, FAULT)?;
                self.recover()?;
            }
            if !self.is_over() {
                self.narrator.announce("steady", "The tour is over. The usual traffic goes on.");
            }
        }
        self.watch(Duration::MAX);
        Ok(())
    }

    fn scene(&mut self, scenario: Scenario, length: Duration) -> Result<(), BoxError> {
        if self.is_over() {
            return Ok(());
        }
        self.narrator.announce(&scenario.to_string(), scenario.story());
        match scenario.inject(self.registry, self.service, self.traffic) {
            Ok(fault) => self.fault = fault,
            // Edited bounds may forbid the bad change.
            Err(error) => {
                self.narrator.note(format!("That was refused: {error}"));
                return Ok(());
            }
        }
        let revision = if let Fault::Change(revision) = self.fault { Some(revision) } else { None };
        if scenario == Scenario::SelfTuning {
            self.change_search_costs();
        }
        self.watch(length);
        if scenario == Scenario::SelfTuning {
            self.narrator.compare(SEARCH, FIXED_SEARCH);
        }
        self.scenes.push(Scene::now(self.registry, scenario, revision)?);
        Ok(())
    }

    /// It leaves the last cost in force, for the rest of the scene.
    fn change_search_costs(&mut self) {
        let changes = [
            (Cost::WAITING, "Queries now wait for a remote disk, which can serve many at once."),
            (Cost::COMPUTING, "Queries now compute, on the search server's four cores."),
        ];
        for (cost, story) in changes {
            self.watch(FAULT);
            if !self.is_over() {
                self.narrator.compare(SEARCH, FIXED_SEARCH);
                self.narrator.note(story);
                self.service.search.set_cost(cost);
            }
        }
    }

    fn recover(&mut self) -> Result<(), BoxError> {
        if self.is_over() || matches!(self.fault, Fault::None | Fault::Change(_)) {
            return Ok(());
        }
        self.narrator.announce("recovery", "The fault is lifted.");
        mem::replace(&mut self.fault, Fault::None).lift()?;
        self.watch_until(LONGEST_RECOVERY, |registry| {
            let all = registry.diagnoses();
            all.iter().all(|it| it.cause == Cause::Healthy && it.recent.gauges.queued == 0)
        });
        self.watch(REST);
        Ok(())
    }

    /// The fault stays on, so the report shows what it leaves behind.
    fn close(&mut self) -> Result<Report, BoxError> {
        let (ran, grace) = (self.narrator.elapsed(), seconds(GRACE.as_secs_f64()));
        let plan = format!("Accepted tasks get {grace} to finish; the rest are then stopped.");
        self.narrator.announce("shutdown", &plan);
        self.traffic.stop();
        let left = self.service.close()?;
        closing::report(self.registry, ran, &self.scenes, &left)
    }

    fn watch(&mut self, length: Duration) {
        self.watch_until(length, |_| false);
    }

    fn watch_until(&mut self, longest: Duration, done: impl Fn(&Registry) -> bool) {
        let start = Instant::now();
        while !self.is_over() && start.elapsed() < longest && !done(self.registry) {
            thread::sleep(GLANCE);
            self.narrator.tell_news();
        }
    }

    fn is_over(&self) -> bool {
        self.interrupted.load(Relaxed) || self.narrator.elapsed() >= self.duration
    }
}

impl Drop for Tour<'_> {
    fn drop(&mut self) {
        self.traffic.stop();
    }
}
