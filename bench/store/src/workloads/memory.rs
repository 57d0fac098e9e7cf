//! The most memory that a worker's process has while it drains jobs of 1 MB.

use std::time::Duration;
use std::{fs, thread};

use millpond::{Limiter, Pool};
use millpond_bench_harness::workload::{Measure, Scale};
use millpond_store::{Attempt, Job, Jobs, WorkerBuilder};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::Result;
use crate::database::Database;

const JOBS: u64 = 300;
/// Long enough for the worker to claim all that it will.
const SLOW: Duration = Duration::from_secs(1);

/// Its result is its payload.
#[derive(Serialize, Deserialize)]
struct Large(String);

impl Job for Large {
    const KIND: &'static str = "large";
    type Output = String;
}

/// The peak is the process's, so each figure is at least the one before it.
pub fn measures() -> Vec<Measure> {
    ["16 threads, quick, MiB", "1,000 permits, slow, MiB", "200 threads, slow, MiB"]
        .map(|label| Measure::new(label, Scale::Count).below(100.0))
        .into()
}

pub async fn round(database: &Database) -> Result<Vec<f64>> {
    let jobs = Jobs::open(database.location())?;
    let worker = |threads: usize| -> Result<WorkerBuilder> {
        Ok(jobs.worker(&Pool::builder("jobs").threads(threads).build()?))
    };
    let quick = |Large(text), _: &Attempt| Ok(text);
    let waits = async |Large(text), _: Attempt| {
        sleep(SLOW).await;
        Ok(text)
    };
    let blocks = |Large(text), _: &Attempt| {
        thread::sleep(SLOW);
        Ok(text)
    };
    let (runtime, limiter) = (tokio::runtime::Handle::current(), Limiter::new("large", 1000));
    Ok(vec![
        peak_after(&jobs, worker(16)?.handle(quick)).await?,
        peak_after(&jobs, worker(1)?.handle_async(&runtime, &limiter, waits)).await?,
        peak_after(&jobs, worker(200)?.handle(blocks)).await?,
    ])
}

async fn peak_after(jobs: &Jobs, worker: WorkerBuilder) -> Result<f64> {
    // Letters at random, which PostgreSQL does not compress.
    let job = Large(std::iter::repeat_with(fastrand::alphanumeric).take(1_000_000).collect());
    for _ in 0..JOBS {
        jobs.enqueue_async(&job).await?;
    }
    let goal = jobs.stats()?[0].succeeded + JOBS;
    let worker = worker.start()?;
    while jobs.stats()?[0].succeeded < goal {
        sleep(Duration::from_millis(50)).await;
    }
    worker.close_async(SLOW, SLOW).await;

    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.ok_or("the system gives no peak")?.trim().parse::<f64>()? / 1024.0)
}
