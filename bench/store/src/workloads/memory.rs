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

#[derive(Serialize, Deserialize)]
struct Large {
    text: String,
    /// Whether its result is as large.
    echoes: bool,
}

impl Job for Large {
    const KIND: &'static str = "large";
    type Output = String;
}

impl Large {
    fn result(self) -> Result<String> {
        Ok(if self.echoes { self.text } else { String::new() })
    }
}

pub enum Shape {
    /// 200 threads, and jobs that sleep.
    Slow,
    /// 1,000 permits, and jobs that sleep.
    Async,
    /// 16 threads, and jobs that do nothing.
    Quick,
}

/// The peak is the process's, so the second figure is at least the first.
pub fn measures() -> Vec<Measure> {
    ["Payloads of 1 MB, MiB", "Results of 1 MB too, MiB"]
        .map(|label| Measure::new(label, Scale::Count).below(100.0))
        .into()
}

pub async fn round(database: &Database, shape: Shape) -> Result<Vec<f64>> {
    let jobs = Jobs::open(database.location())?;
    let threads = if matches!(shape, Shape::Slow) { 200 } else { 16 };
    let pool = Pool::builder("jobs").threads(threads).build()?;
    let (runtime, limiter) = (tokio::runtime::Handle::current(), Limiter::new("large", 1000));
    let worker = || match shape {
        Shape::Slow => jobs.worker(&pool).handle(|job: Large, _: &Attempt| {
            thread::sleep(SLOW);
            job.result()
        }),
        Shape::Async => {
            jobs.worker(&pool).handle_async(&runtime, &limiter, async |job: Large, _| {
                sleep(SLOW).await;
                job.result()
            })
        }
        Shape::Quick => jobs.worker(&pool).handle(|job: Large, _: &Attempt| job.result()),
    };
    Ok(vec![peak_after(&jobs, worker(), false).await?, peak_after(&jobs, worker(), true).await?])
}

async fn peak_after(jobs: &Jobs, worker: WorkerBuilder, echoes: bool) -> Result<f64> {
    // Letters at random, which PostgreSQL does not compress.
    let text = std::iter::repeat_with(fastrand::alphanumeric).take(1_000_000).collect();
    let job = Large { text, echoes };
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
