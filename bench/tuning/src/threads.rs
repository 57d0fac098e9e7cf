//! Scenarios of the simulation, on real pools whose tasks sleep in a modelled backend.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, sleep};
use std::time::Duration;

use millpond::{BoxError, Error, Growth, Pool};

use crate::callers;
use crate::scenario::{self, Scenario, World};
use crate::score::{Yardstick, mean, ours};
use crate::simulation::{MOST_THREADS, log_normal};

const SCENARIOS: [&str; 5] = ["thrash", "cut", "slower", "shared", "day"];
const ROUNDS: usize = 3;

pub fn run() -> Result<(), BoxError> {
    let all = scenario::named().into_iter().chain([scenario::day()]);
    let chosen = all.filter(|scenario| SCENARIOS.contains(&scenario.name));
    let yardsticks: Vec<Yardstick> = chosen.map(Yardstick::of).collect();
    let mut scores: Vec<Vec<f64>> = vec![Vec::new(); yardsticks.len()];
    for _ in 0..ROUNDS {
        thread::scope(|scope| {
            for (it, scores) in yardsticks.iter().zip(&mut scores) {
                let good = || play(&it.scenario).expect("the pools are valid");
                scope.spawn(move || scores.push(100.0 * it.share(&good())));
            }
        });
    }
    println!("| Scenario | Simulated | Real threads | Each round |\n|---|---|---|---|");
    for (it, scores) in yardsticks.iter().zip(scores) {
        let (simulated, real) = (it.goodput(&ours), mean(scores.iter().copied()));
        println!("| {} | {simulated:.1} | {real:.1} | {scores:.1?} |", it.scenario.name);
    }
    Ok(())
}

fn play(scenario: &Scenario) -> Result<Vec<f64>, Error> {
    let pool = |&(start, _): &(usize, f64)| {
        let builder = Pool::builder("orders").core_threads(start).max_threads(MOST_THREADS);
        let builder = builder.deadline(Duration::from_secs_f64(scenario.deadline));
        let pool: Pool = builder.growth(Growth::Adaptive).build()?;
        pool.reconfigure(|settings| settings.core_threads = 1).map(|_| pool)
    };
    let pools: Vec<Pool> = scenario.instances.iter().map(pool).collect::<Result<_, _>>()?;
    let (backend, phases) = (Backend::default(), scenario.clone());
    let work = move |second: usize| {
        backend.call(world_at(&phases, second));
        true
    };
    Ok(callers::call(&pools, scenario.seconds, |second| world_at(scenario, second).rate, work))
}

fn world_at(scenario: &Scenario, second: usize) -> World {
    scenario.phases.iter().rfind(|(from, _)| *from <= second).expect("a phase begins at 0").1
}

/// Callers wait for a slot in order, as in the simulation.
#[derive(Default)]
struct Backend(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    /// That of the latest call.
    world: Option<World>,
    in_use: usize,
    /// Each is sent the time that its call takes.
    waiting: VecDeque<Sender<Duration>>,
}

impl Backend {
    fn call(&self, world: World) {
        let (turn, told) = mpsc::channel();
        self.change(|slots| {
            slots.world = Some(world);
            slots.waiting.push_back(turn);
        });
        sleep(told.recv().expect("every caller gets a slot"));
        self.change(|slots| slots.in_use -= 1);
    }

    fn change(&self, change: impl FnOnce(&mut Slots)) {
        let mut slots = self.0.lock().unwrap();
        change(&mut slots);
        let world: World = slots.world.expect("a call has come");
        while slots.in_use < world.slots
            && let Some(turn) = slots.waiting.pop_front()
        {
            slots.in_use += 1;
            let seconds = world.seconds_beside(slots.in_use + slots.waiting.len());
            let size = log_normal(&mut fastrand::Rng::new());
            turn.send(Duration::from_secs_f64(seconds * size)).expect("its caller waits");
        }
    }
}
