//! The heap that a registry holds for one pool with four kinds, once its samples are all there.

use std::time::Duration;

use millpond::{ManualClock, Pool};
use millpond_ops::Registry;

use crate::probes::heap;
use crate::workload::{Contender, Measure, Scale, Workload};

const KINDS: [&str; 4] = ["query", "render", "export", "notify"];
/// The samples of 16 minutes, the quiet ones from before them, and a block that is about to go.
const SECONDS: u64 = 1069;

pub fn workload() -> Workload {
    Workload {
        name: "sample-memory",
        title: "What a registry holds for a pool with 4 kinds",
        contenders: vec![
            Contender::rust("millpond", || round(2000)),
            Contender::rust("millpond/40-a-second", || round(40)),
        ],
        measures: vec![Measure::new("KiB", Scale::Count).below(250.0)],
    }
}

/// Run times are spread evenly over eight doublings, and each task waits for those before it, so
/// that both histograms are wide.
fn round(tasks_a_second: u64) -> Vec<f64> {
    heap::start_counting();
    let clock = ManualClock::default();
    let pool =
        Pool::builder("orders").threads(1).queue_capacity(4096).clock(&clock).build().unwrap();
    let registry = Registry::builder().clock(&clock).build().unwrap();
    registry.register(&pool).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..SECONDS {
        pool.pause();
        for _ in 0..random.u64(tasks_a_second * 9 / 10..tasks_a_second * 11 / 10) {
            let doublings = 8.0 * random.f64();
            let (clock, time) = (clock.clone(), Duration::from_secs_f64(4e-6 * doublings.exp2()));
            let kind = KINDS[random.usize(..KINDS.len())];
            pool.task(kind).execute(move || clock.advance(time)).unwrap();
        }
        pool.resume();
        assert!(pool.wait_idle(Duration::from_secs(60)));
        registry.tick();
    }
    let summary = registry.window("orders").unwrap().summary();
    assert_eq!((summary.seconds, summary.kinds.len()), (960.0, KINDS.len()));
    drop(summary);
    let with_registry = heap::held_kib();
    drop(registry);
    vec![with_registry - heap::held_kib()]
}
