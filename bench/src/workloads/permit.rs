//! Cost of taking and returning a permit that nobody else wants.

use std::hint::black_box;
use std::sync::Arc;

use millpond::Limiter;
use tokio::sync::Semaphore;

use crate::pools::watch;
use crate::probes::timing;
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

const CONCURRENCY: usize = 16;
const PERMITS: u64 = 100_000;

pub fn workload() -> Workload {
    let tokio = Rivals { label: "Tokio's semaphore", names: &["tokio"] };
    let owned = Rivals { label: "its owned permits", names: &["tokio/owned"] };
    Workload {
        name: "permit",
        title: "An uncontended permit",
        contenders: vec![
            Contender::rust("millpond", || {
                let limiter = Limiter::new("bench", CONCURRENCY);
                watch::start(|registry| registry.register_limiter(&limiter));
                round(|| limiter.try_acquire(), || limiter.acquire())
            }),
            Contender::rust("tokio/borrowed", || {
                let semaphore = Semaphore::new(CONCURRENCY);
                round(|| semaphore.try_acquire(), || semaphore.acquire())
            }),
            Contender::rust("tokio/owned", || {
                let semaphore = Arc::new(Semaphore::new(CONCURRENCY));
                round(
                    || semaphore.clone().try_acquire_owned(),
                    || semaphore.clone().acquire_owned(),
                )
            }),
        ],
        measures: ["`try_acquire`, ns", "`acquire().await`, ns"]
            .map(|label| Measure::new(label, Scale::Cost).at_least(0.2, tokio).beside(owned))
            .into(),
    }
}

fn round<P, E1, E2, F: Future<Output = Result<P, E2>>>(
    try_acquire: impl Fn() -> Result<P, E1>,
    acquire: impl Fn() -> F,
) -> Vec<f64> {
    let tried = timing::nanos_each(PERMITS, |permits| {
        for _ in 0..permits {
            assert!(black_box(try_acquire()).is_ok(), "a permit was refused");
        }
    });
    let awaited = timing::nanos_each(PERMITS, |permits| {
        futures_executor::block_on(async {
            for _ in 0..permits {
                assert!(black_box(acquire().await).is_ok(), "a permit was refused");
            }
        });
    });
    vec![tried, awaited]
}
