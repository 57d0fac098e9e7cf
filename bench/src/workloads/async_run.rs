//! Throughput of Tokio tasks that each await one blocking call after another.

use std::fmt::Debug;

use tokio::runtime::Builder;
use tokio::task::spawn_blocking;
use tracing::{Instrument, Span};

use crate::pools::{Execute, Millpond, WORKERS};
use crate::probes::{tally, timing};
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

const CALLERS: u64 = 64;
const CALLS_A_CALLER: u64 = 400;

pub const SPAWN_BLOCKING: Rivals = Rivals { label: "`spawn_blocking`", names: &["tokio"] };

pub fn workload() -> Workload {
    Workload {
        name: "async-run",
        title: "`run(..).await` from 64 Tokio tasks",
        contenders: vec![
            Contender::rust("millpond", || {
                let pool = Millpond::started(WORKERS);
                round(&mut Builder::new_multi_thread(), Span::none, move |n| {
                    pool.run(tally::value(n))
                })
            }),
            Contender::rust("tokio/2-threads", || {
                blocking_round(Builder::new_multi_thread().max_blocking_threads(WORKERS))
            }),
            Contender::rust("tokio/default", || blocking_round(&mut Builder::new_multi_thread())),
        ],
        measures: vec![Measure::new("ns a call", Scale::Cost).at_least(1.5, SPAWN_BLOCKING)],
    }
}

fn blocking_round(runtime: &mut Builder) -> Vec<f64> {
    round(runtime, Span::none, |n| spawn_blocking(tally::value(n)))
}

/// Times `call` from many Tokio tasks, each of which runs in a span of its own from `span`.
pub fn round<F, E>(
    runtime: &mut Builder,
    span: fn() -> Span,
    call: impl Fn(u64) -> F + Clone + Send + 'static,
) -> Vec<f64>
where
    F: Future<Output = Result<u64, E>> + Send,
    E: Debug,
{
    let runtime = runtime.worker_threads(WORKERS).build().unwrap();
    let nanos = timing::nanos_each(CALLS_A_CALLER, |calls| {
        let caller = |_| {
            let call = call.clone();
            let work = async move {
                for n in 0..calls {
                    assert_eq!(call(n).await.unwrap(), n, "a task returned the wrong value");
                }
            };
            runtime.spawn(work.instrument(span()))
        };
        for caller in (0..CALLERS).map(caller).collect::<Vec<_>>() {
            runtime.block_on(caller).unwrap();
        }
    });
    vec![nanos / CALLERS as f64]
}
