//! A whole service, in seeded rounds: requests and durable jobs on adaptive pools, while an operator
//! changes, pauses and inspects them. `.ci/soak` runs it for long.
//!
//! The registry is on a manual clock that the operator moves, so that minutes of guards, alerts,
//! incidents and tuning pass in each round.
#![cfg(all(feature = "ops", feature = "sqlite"))]

#[path = "../../millpond/tests/pool/support/heap.rs"]
mod heap;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use millpond::{BoxError, Handle, Limiter, ManualClock, Pool, current};
use millpond_ops::{Change, Incident, Registry};
use millpond_store::{Attempt, Job, JobId, JobState, Jobs};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

const ROUNDS: u64 = 4;
const STEPS: usize = 120;
const PERMITS: usize = 6;
const PATIENCE: Duration = Duration::from_secs(120);
/// Caches of symbols grow with the functions that stacks have been seen in.
const SLACK: usize = 16 << 20;
/// The timer and the reader of stacks stay with the process, and so do the binaries that it has open.
const KEPT: usize = 6;

#[derive(Serialize, Deserialize)]
struct Receipt(usize);

impl Job for Receipt {
    const KIND: &'static str = "receipt";
    const MAX_ATTEMPTS: u32 = 1000;
    type Output = usize;

    fn backoff(_: u32) -> Duration {
        Duration::ZERO
    }
}

fn config(queue_capacity: usize) -> String {
    format!(
        "[pools.orders]\ngrowth = 'adaptive'\ncore_threads = 2\nmax_threads = 12\n\
         deadline = '5s'\nqueue_capacity = {queue_capacity}\n\
         [pools.receipts]\ngrowth = 'adaptive'\ncore_threads = 1\nmax_threads = 6\n\
         [limiters.db]\nadaptive = true\nconcurrency = {PERMITS}\n\
         [history]\nfile = 'history.jsonl'\n[incidents]\ndir = 'incidents'\n"
    )
}

/// Notes if more use it at once than the limiter's bound. An assertion in a task would be contained.
struct Database {
    limiter: Limiter,
    inside: AtomicUsize,
    was_crowded: AtomicBool,
}

impl Database {
    /// The call takes `seconds` of the manual clock.
    fn call(&self, seconds: u64, is_refused: bool) -> Result<(), millpond::Error> {
        let permit = self.limiter.acquire().join()?;
        self.was_crowded.fetch_or(self.inside.fetch_add(1, SeqCst) >= PERMITS, SeqCst);
        let slept = current::sleep(Duration::from_secs(seconds));
        self.inside.fetch_sub(1, SeqCst);
        if is_refused {
            permit.report_overload();
            current::report_overload();
        }
        slept
    }
}

struct Service {
    folder: TempDir,
    registry: Registry,
    orders: Pool,
    database: Arc<Database>,
    jobs: Jobs,
    random: Rng,
    requests: Vec<Handle<()>>,
    receipts: Vec<JobId>,
}

impl Service {
    fn open_registry(folder: &TempDir) -> Registry {
        let builder = Registry::builder().file(folder.path().join("millpond.toml"));
        builder.clock(&ManualClock::new()).build().unwrap()
    }

    fn start(seed: u64) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("millpond.toml"), config(40)).unwrap();
        let registry = Self::open_registry(&folder);
        let jobs = Jobs::open(folder.path().join("jobs.db")).unwrap();
        registry.watch_jobs("mail", jobs.clone()).unwrap();
        let limiter = registry.limiter("db").unwrap();
        let database = Database { limiter, inside: 0.into(), was_crowded: false.into() };
        Self {
            orders: registry.pool("orders").unwrap(),
            database: Arc::new(database),
            random: Rng::with_seed(seed),
            requests: Vec::new(),
            receipts: Vec::new(),
            folder,
            registry,
            jobs,
        }
    }

    fn send_traffic(&mut self) {
        for _ in 0..self.random.usize(..12) {
            let task = self.orders.task(["read", "write"][self.random.usize(..2)]);
            let task = task.tenant(self.random.u8(..3)).priority(self.random.i32(0..2));
            let task = if self.random.u8(..5) == 0 { task.key("hot") } else { task };
            let seconds = if self.random.u8(..40) == 0 { 30 } else { self.random.u64(..2) };
            let (database, is_refused) = (Arc::clone(&self.database), self.random.u8(..12) == 0);
            let request = task.run_fallible(move || database.call(seconds, is_refused));
            // The other callers hang up.
            if self.random.u8(..8) > 0 {
                self.requests.push(request);
            }
        }
        if self.random.u8(..3) == 0 {
            self.receipts.push(self.jobs.enqueue(&Receipt(self.receipts.len())).unwrap());
        }
    }

    fn change(&mut self, name: &str) -> Change {
        let (to, n) = (Change::to(name), self.random.usize(1..=PERMITS));
        let change = match (name, self.random.u8(..8)) {
            (_, 0) => return Change::rollback(name, None),
            ("db", 1..4) => to.set("concurrency", n),
            ("db", _) => to.set("adaptive", n > 2),
            (_, 1) => return Change::pause(name),
            (_, 2 | 3) => return Change::resume(name),
            (_, 4) => to.set("growth", ["adaptive", "threads-first"][n % 2]),
            (_, 5) => to.set("max_threads", 2 * n),
            (_, 6) => to.set("tenant_threads", n),
            _ => to.set("deadline", format!("{}s", 3 * n)),
        };
        match self.random.u8(..3) {
            0 => change.guard(Duration::from_secs(10)),
            1 => change.expires_after(Duration::from_secs(15)),
            _ => change,
        }
    }

    fn operate(&mut self) {
        let name = ["orders", "receipts", "db"][self.random.usize(..3)];
        match self.random.u8(..12) {
            // Some are refused, and must then change nothing.
            0..3 => {
                let (change, before) = (self.change(name), self.registry.status(name).unwrap());
                if self.registry.apply(change).is_err() {
                    assert_eq!(self.registry.status(name).unwrap().settings, before.settings);
                }
            }
            3 => {
                let text = config(self.random.usize(..60));
                fs::write(self.folder.path().join("millpond.toml"), text).unwrap();
            }
            4 => drop(self.registry.stacks(name)),
            5 => drop(self.registry.diagnose(name).unwrap()),
            6 => assert!(self.registry.prometheus().contains("millpond_pool_submitted_total")),
            _ => {
                let gauges = self.registry.status(name).unwrap().gauges;
                assert!(gauges.adaptive_limit <= gauges.max_threads, "{gauges:?}");
            }
        }
    }

    /// Lets everything that was accepted end.
    fn drain(&self) {
        for name in ["orders", "receipts"] {
            self.registry.apply(Change::resume(name)).unwrap();
        }
        // Jobs are not to keep running out of time.
        self.registry.apply(Change::to("receipts").set("deadline", "none")).unwrap();
        let start = Instant::now();
        let is_done = |id: &JobId| self.jobs.status(*id).unwrap().state == JobState::Succeeded;
        while !(self.receipts.iter().all(is_done) && self.orders.wait_idle(Duration::ZERO)) {
            assert!(start.elapsed() < PATIENCE, "{:#?}", self.registry.overview());
            self.registry.tick();
        }
    }
}

/// Gives the tasks that were submitted, the moves of their limits, and the incidents.
fn round(seed: u64) -> [u64; 3] {
    let mut service = Service::start(seed);
    let (database, receipts) = (Arc::clone(&service.database), service.registry.pool("receipts"));
    let send = move |Receipt(n), attempt: &Attempt| -> Result<usize, BoxError> {
        database.call(n as u64 % 2, false)?;
        if n % 7 == 0 && attempt.number() == 1 { Err("try again".into()) } else { Ok(n) }
    };
    let worker = service.jobs.worker(&receipts.unwrap()).poll(Duration::from_millis(5));
    let worker = worker.handle(send).start().unwrap();
    for _ in 0..STEPS {
        service.send_traffic();
        service.operate();
        thread::yield_now();
        service.registry.tick();
    }
    service.drain();

    let Service { folder, registry, orders, database, requests, .. } = service;
    assert!(requests.iter().all(|request| request.wait_timeout(PATIENCE)));
    assert!(!database.was_crowded.load(SeqCst), "the limiter was exceeded");
    worker.close(PATIENCE, PATIENCE);
    assert!(registry.close(&[], PATIENCE, PATIENCE).unwrap().is_clean());
    assert_eq!(database.limiter.snapshot().in_use, 0);
    let (tasks, tuning) = (orders.snapshot().tasks, orders.snapshot().tuning);
    let ran = tasks.succeeded + tasks.failed + tasks.timed_out + tasks.cancelled;
    assert_eq!(tasks.submitted, ran + tasks.expired + tasks.rejected, "{tasks:?}");

    // What it stored must open again.
    let revisions = registry.history("orders").unwrap().len();
    drop((worker, registry));
    assert!(Service::open_registry(&folder).history("orders").unwrap().len() >= revisions);
    // A round with no incident has no folder for them.
    let files = fs::read_dir(folder.path().join("incidents"))
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "json"));
    let incidents = Vec::from_iter(files.map(|path| Incident::read(path).unwrap())).len() as u64;
    [tasks.submitted, tuning.map_or(0, |tuning| tuning.move_count), incidents]
}

/// The open files and the threads of this process, where the system lists them.
fn resources() -> [usize; 2] {
    ["/proc/self/fd", "/proc/self/task"].map(|list| fs::read_dir(list).map_or(0, Iterator::count))
}

#[test]
fn a_service_loses_nothing_and_leaks_nothing() {
    // Alerts and failures are many, and meant.
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let setting = |name: &str| env::var(name).map_or(0, |value| value.parse().expect(name));
    let length = Duration::from_secs(setting("MILLPOND_SOAK_SECONDS"));
    let (first, start, before) = (setting("MILLPOND_SOAK_SEED"), Instant::now(), resources());
    let (mut rounds, mut totals, mut settled) = (0, [0; 3], 0);
    while rounds < ROUNDS || start.elapsed() < length {
        let seed = first + rounds;
        let counts = thread::spawn(move || round(seed)).join();
        let counts = counts.unwrap_or_else(|_| panic!("seed {seed}"));
        totals = [0, 1, 2].map(|index| totals[index] + counts[index]);
        rounds += 1;
        if rounds == ROUNDS {
            settled = heap::live_bytes();
        }
    }

    let (ended, heap) = (Instant::now(), heap::live_bytes());
    while resources().iter().zip(before).any(|(now, before)| *now > before + KEPT) {
        assert!(ended.elapsed() < PATIENCE, "{before:?} became {:?}", resources());
        thread::sleep(Duration::from_millis(10));
    }
    assert!(heap < settled + SLACK, "the heap grew from {settled} to {heap} bytes");
    let [tasks, moves, incidents] = totals;
    eprintln!(
        "{rounds} rounds, {tasks} requests, {moves} moves, {incidents} incidents, heap {settled} \
         then {heap} bytes"
    );
}
