//! What blocks holds up only itself. These run on the real clock, where the registry has its threads.

use std::sync::{Mutex, mpsc};

use millpond::Pool;
use millpond_ops::{Change, DownstreamGauge, Executor, ExecutorReading, Registry};

use crate::support::{assert_says, eventually, secs};

/// It answers once, and then waits until the sender is dropped.
struct Stuck(Mutex<mpsc::Receiver<()>>);

impl Stuck {
    fn new() -> (mpsc::Sender<()>, Self) {
        let (release, gate) = mpsc::channel();
        release.send(()).unwrap();
        (release, Self(Mutex::new(gate)))
    }
}

impl Executor for Stuck {
    fn read(&self) -> ExecutorReading {
        let _ = self.0.lock().unwrap().recv();
        ExecutorReading::default()
    }
}

#[test]
fn a_gauge_or_an_executor_that_blocks_stops_nothing_else_and_is_reported() {
    let registry = Registry::builder().build().unwrap();
    let pool = Pool::builder("orders").threads(2).build().unwrap();
    registry.register(&pool).unwrap();
    let [(first, gauge), (second, executor)] = [(); 2].map(|()| Stuck::new());
    registry.add_gauge(DownstreamGauge::new("db", move || gauge.read().threads as f64)).unwrap();
    registry.add_gauge(DownstreamGauge::new("cache", || 1.0)).unwrap();
    registry.watch_executor("runtime", executor).unwrap();

    registry.apply(Change::to("orders").set("threads", 4).expires_after(secs(3))).unwrap();
    eventually(|| pool.settings().max_threads == 2);
    eventually(|| registry.window("orders").unwrap().summary().seconds > 3.0);
    eventually(|| registry.health().problems.len() == 2);
    assert_says(&registry.health().problems[0], "gauge \"db\" has not answered");
    assert!(!registry.health().is_healthy());
    eventually(|| registry.overview().downstream.iter().map(|gauge| &*gauge.name).eq(["cache"]));

    drop((first, second));
    eventually(|| registry.health().is_healthy());
}
