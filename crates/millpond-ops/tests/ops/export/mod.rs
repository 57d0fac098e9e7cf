//! Metrics, as a scraper and a recorder see them.

#[cfg(feature = "metrics")]
mod facade;
mod format;
mod monitoring;
mod page;
mod values;

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use millpond::{Handle, Limiter, ManualClock, Pool};
use millpond_ops::{DownstreamGauge, Executor, ExecutorReading, Registry};
use tempfile::TempDir;

use crate::support::Jobs;
use page::Page;

const PATIENCE: Duration = Duration::from_secs(60);
const CONFIG: &str = "[pools.orders]\nthreads = 1\nqueue_capacity = 2\ncritical = true\n\
                      [limiters.db]\nconcurrency = 1\n";
/// A name with everything that the text format gives a meaning to.
const AWKWARD: &str = r#"a"b\n\",x="{池} # 🦆\"#;

/// A registry on a manual clock, with a pool of one thread and a limiter of one permit.
struct Service {
    registry: Registry,
    clock: ManualClock,
    orders: Pool,
    db: Limiter,
    file: PathBuf,
    _folder: TempDir,
}

impl Service {
    fn new() -> Self {
        let (folder, clock) = (TempDir::new().unwrap(), ManualClock::default());
        let file = folder.path().join("millpond.toml");
        std::fs::write(&file, CONFIG).unwrap();
        let registry = Registry::builder().file(&file).clock(&clock).build().unwrap();
        let (orders, db) = (registry.pool("orders").unwrap(), registry.limiter("db").unwrap());
        Self { registry, clock, orders, db, file, _folder: folder }
    }

    fn scrape(&self) -> Page {
        Page::parse(&self.registry.prometheus())
    }

    /// Runs one task that takes exactly `time`.
    fn run(&self, kind: &'static str, time: Duration) {
        let clock = self.clock.clone();
        self.orders.task(kind).execute(move || clock.advance(time)).unwrap();
        self.settle();
    }

    /// Keeps the pool's thread in a task until the sender is dropped.
    fn occupy(&self) -> mpsc::Sender<()> {
        let ((release, gate), (entered, inside)) = (mpsc::channel(), mpsc::channel());
        let task = move || {
            entered.send(()).unwrap();
            gate.recv().unwrap_or_default()
        };
        self.orders.execute(task).unwrap();
        inside.recv_timeout(PATIENCE).unwrap();
        release
    }

    fn settle(&self) {
        assert!(self.orders.wait_idle(PATIENCE));
    }
}

struct Steady;

impl Executor for Steady {
    fn probe(&self, probe: millpond_ops::ExecutorProbe) {
        probe.run();
    }

    fn read(&self) -> ExecutorReading {
        let mut reading = ExecutorReading::default();
        (reading.threads, reading.queued, reading.tasks) = (2, 3, 5);
        reading.busy_time = Duration::from_millis(7500);
        reading
    }
}

/// Adds one of everything that has a label, with awkward names and no limits.
fn populate(registry: &Registry) {
    let pool = Pool::builder(AWKWARD).threads(1).queue_capacity(millpond::UNBOUNDED);
    let (pool, limiter) = (pool.build().unwrap(), Limiter::new(format!("{AWKWARD}l"), 1));
    registry.register(&pool).unwrap();
    registry.register_limiter(&limiter).unwrap();
    registry.watch_executor(format!("{AWKWARD}e"), Steady).unwrap();
    registry.watch_jobs(AWKWARD, Jobs::with("two\nlines", |jobs| jobs.waiting = 1)).unwrap();
    registry.add_gauge(DownstreamGauge::new(AWKWARD, || 4.5).saturated_at(20.0)).unwrap();

    let (permit, waiting) = (limiter.try_acquire().unwrap(), limiter.clone());
    let task: Handle<()> =
        pool.task("two\nlines").submit(move || drop(waiting.acquire().join().unwrap())).unwrap();
    until(|| !pool.snapshot().limiter_waits.is_empty());
    drop(permit);
    task.join().unwrap();
    assert!(pool.wait_idle(PATIENCE));
    registry.tick();
}

/// A registry on the real clock with a series in every metric that this platform has.
fn everything() -> Registry {
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    let config = "defaults.alerts.config_source.hold = 0\n\
                  pools.tuned = { growth = 'adaptive', core_threads = 1, max_threads = 4 }\n\
                  limiters.tuned-db = { adaptive = true, concurrency = 4 }";
    std::fs::write(&file, config).unwrap();
    let registry = Registry::from_file(&file).unwrap();
    // Its loss is an alert.
    drop(file);
    populate(&registry);
    until(|| !registry.overview().downstream.is_empty());
    until(|| registry.overview().jobs[0].error.is_none());
    until(|| !registry.alerts().is_empty());
    until(|| registry.overview().executors[0].scheduling_delay_seconds.is_some());
    registry
}

fn until(holds: impl Fn() -> bool) {
    let deadline = std::time::Instant::now() + PATIENCE;
    while !holds() {
        assert!(std::time::Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
