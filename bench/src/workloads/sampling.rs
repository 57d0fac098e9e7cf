//! What a registry costs: its own threads' CPU while it watches 100 busy pools, and one scrape.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use millpond::Pool;
use millpond_ops::Registry;

use crate::probes::timing;
use crate::workload::{Contender, Measure, Scale, Workload};

const POOLS: usize = 100;
const KINDS: [&str; 4] = ["query", "render", "export", "notify"];
const PERIOD: Duration = Duration::from_millis(100);
/// Long enough that old samples are being packed, and half a second out of step with the sampler, so
/// that the span holds whole samples.
const WARM_UP: Duration = Duration::from_millis(21_500);
const SPAN: Duration = Duration::from_secs(5);
const THREADS: [&str; 3] = ["millpond-sample", "millpond-change", "millpond-config"];

pub fn workload() -> Workload {
    Workload {
        name: "sampling",
        title: "A registry of 100 pools",
        contenders: vec![Contender::rust("millpond", round)],
        measures: vec![
            Measure::new("CPU, % of a core", Scale::Cost).below(1.0),
            Measure::new("one scrape, ms", Scale::Cost),
            Measure::new("its size, KiB", Scale::Count),
        ],
    }
}

fn round() -> Vec<f64> {
    let file = env::temp_dir().join(format!("millpond-bench-{}.toml", process::id()));
    let config: String = (0..POOLS).map(|n| format!("[pools.p{n}]\nthreads = 4\n")).collect();
    fs::write(&file, config).unwrap();
    let registry = Registry::from_file(&file).unwrap();
    let pools: Vec<_> = (0..POOLS).map(|n| registry.pool(&format!("p{n}")).unwrap()).collect();

    traffic(&pools, WARM_UP);
    let before = registry_nanos();
    let wall = timing::nanos(|| traffic(&pools, SPAN));
    let cpu = (registry_nanos() - before) as f64 / wall * 100.0;
    assert!(registry.health().is_healthy());
    assert!(registry.status("p0").unwrap().recent.seconds >= SPAN.as_secs_f64());
    fs::remove_file(file).unwrap();

    let scrape = |_| timing::nanos(|| drop(black_box(registry.prometheus())));
    let mut scrapes: Vec<_> = (0..11).map(scrape).collect();
    let size = registry.prometheus().len() as f64 / 1024.0;
    vec![cpu, timing::quantile(&mut scrapes, 0.5) / 1e6, size]
}

/// Each pool gets a task of each kind every period. Their lengths vary, to fill several buckets.
fn traffic(pools: &[Pool], length: Duration) {
    let (start, mut tasks) = (Instant::now(), 0);
    let mut next = start;
    while next < start + length {
        for pool in pools {
            for kind in KINDS {
                tasks += 1;
                let nap = Duration::from_micros(timing::scatter(tasks, 10_000));
                pool.task(kind).execute(move || thread::sleep(nap)).unwrap();
            }
        }
        next += PERIOD;
        thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}

/// The CPU time so far of the registry's threads.
fn registry_nanos() -> u64 {
    let threads = fs::read_dir("/proc/self/task").unwrap().map(|thread| thread.unwrap().path());
    let times: Vec<u64> = threads
        .filter(|path| THREADS.contains(&fs::read_to_string(path.join("comm")).unwrap().trim()))
        .map(|path| fs::read_to_string(path.join("schedstat")).unwrap())
        .map(|line| line.split(' ').next().unwrap().parse().unwrap())
        .collect();
    assert!(times.len() == THREADS.len() && !times.contains(&0), "thread times: {times:?}");
    times.iter().sum()
}
