//! Latency of submitting one task and joining it, back to back.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::pools::{
    Call, Millpond, Rayon, Threadpool, ViaCrossbeam, ViaOneshot, WORKERS, contenders, jdk,
    submitters,
};
use crate::probes::{os, tally, timing};
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

/// Enough for a 99th percentile, however slow the trips are.
const FEWEST_TRIPS: u64 = 500;
/// Spans many of the scheduler's time slices.
const CROWDED_SPAN_MS: u64 = 300;

/// Without the reply channel that spins, which is crossbeam's doing and not the pool's.
const PARKING: Rivals = Rivals {
    label: "best crate whose caller parks",
    names: &[
        "rayon/install",
        "rayon/oneshot",
        "tokio",
        "threadpool/oneshot",
        "rusty_pool",
        "futures/oneshot",
    ],
};

pub fn alone() -> Workload {
    let mut contenders = submitters!(|P| round::<P>(timing::SPAN_MS));
    contenders.insert(1, Contender::rust("rayon/install", || round::<Rayon>(timing::SPAN_MS)));
    contenders.extend(jdk("round-trip", &[WORKERS as u64, FEWEST_TRIPS, timing::SPAN_MS]));
    Workload {
        name: "round-trip",
        title: "`submit` and `join`",
        contenders,
        measures: vec![
            Measure::new("p50, µs", Scale::Cost).at_least(3.0, PARKING).beside_all(),
            Measure::new("p99, µs", Scale::Cost),
        ],
    }
}

pub fn on_one_core() -> Workload {
    crowded::<1, 0>("round-trip-one-core", "`submit` and `join` on one core")
}

pub fn beside_busy_threads() -> Workload {
    crowded::<2, 2>("round-trip-busy", "`submit` and `join` on two cores, beside two busy threads")
}

fn crowded<const CORES: usize, const BUSY: usize>(
    name: &'static str,
    title: &'static str,
) -> Workload {
    let threadpool = Rivals { label: "threadpool", names: &["threadpool"] };
    Workload {
        name,
        title,
        contenders: contenders!(|P| crowded_round::<P>(CORES, BUSY);
            "millpond" => Millpond,
            "threadpool/oneshot" => ViaOneshot<Threadpool>,
            "threadpool/crossbeam" => ViaCrossbeam<Threadpool>,
        ),
        measures: ["p50, µs", "p99, µs"]
            .map(|label| Measure::new(label, Scale::Cost).at_least(1.0, threadpool))
            .into(),
    }
}

/// The process is confined before it has a pool or a second thread. The busy threads end with it.
fn crowded_round<P: Call>(cores: usize, busy: usize) -> Vec<f64> {
    os::confine_to(cores);
    for _ in 0..busy {
        thread::spawn(|| {
            loop {
                hint::black_box(());
            }
        });
    }
    round::<P>(CROWDED_SPAN_MS)
}

fn round<P: Call>(span_ms: u64) -> Vec<f64> {
    let pool = P::started(WORKERS);
    trips(&pool, span_ms / 8);
    timing::p50_p99_micros(trips(&pool, span_ms))
}

fn trips(pool: &impl Call, span_ms: u64) -> Vec<f64> {
    let mut samples = Vec::with_capacity(1 << 20);
    let deadline = Instant::now() + Duration::from_millis(span_ms);
    for n in 0.. {
        let start = Instant::now();
        let value = pool.call(tally::value(n));
        let end = Instant::now();
        assert_eq!(value, n, "a task returned the wrong value");
        samples.push((end - start).as_nanos() as f64);
        if n >= FEWEST_TRIPS && end >= deadline {
            break;
        }
    }
    samples
}
