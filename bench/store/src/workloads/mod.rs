//! The workloads and their targets.

mod backlog;
mod fleet;
pub mod fleet_deploy;
pub mod fleet_load;
mod memory;
mod release;
mod throughput;

use millpond_bench_harness::workload::{Contender, Measure, Rivals, Scale, Workload};

use self::memory::Shape;
use crate::Result;
use crate::database::Database;
use crate::queues::Queue;
use crate::queues::millpond::Millpond;
#[cfg(feature = "peers")]
use crate::queues::{apalis, awa, graphile};

const APALIS: Rivals = Rivals { label: "apalis", names: &["apalis"] };
const BEST: Rivals = Rivals { label: "best peer", names: &["apalis", "graphile_worker", "awa"] };
const SHORT: Rivals = Rivals { label: "ten thousand", names: &["ten-thousand"] };

type Open = fn() -> Result<Database>;

pub fn all() -> Vec<Workload> {
    let is_flat = || vec![Measure::new("Jobs/s", Scale::Efficiency).at_least(0.8, SHORT)];
    let jobs = [
        Workload {
            name: "sqlite",
            title: "Jobs on SQLite",
            contenders: vec![
                Contender::rust("millpond", || life::<Millpond<true>>(Database::sqlite)),
                #[cfg(feature = "peers")]
                Contender::rust("apalis", || life::<apalis::OnSqlite>(Database::sqlite)),
            ],
            measures: throughput::measures(2.0, APALIS),
        },
        Workload {
            name: "postgres",
            title: "Jobs on PostgreSQL",
            contenders: vec![
                Contender::rust("millpond", || life::<Millpond<false>>(Database::postgres)),
                Contender::rust("millpond/keep", || life::<Millpond<true>>(Database::postgres)),
                #[cfg(feature = "peers")]
                Contender::rust("apalis", || life::<apalis::OnPostgres>(Database::postgres)),
                #[cfg(feature = "peers")]
                Contender::rust("graphile_worker", || {
                    life::<graphile::Graphile>(Database::postgres)
                }),
                #[cfg(feature = "peers")]
                Contender::rust("awa", || life::<awa::Awa>(Database::postgres)),
            ],
            measures: throughput::measures(1.2, BEST),
        },
        Workload {
            name: "sqlite-backlog",
            title: "A million jobs waiting in SQLite",
            contenders: vec![
                Contender::rust("million", || backlog(Database::sqlite, 1_000_000)),
                Contender::rust("ten-thousand", || backlog(Database::sqlite, 10_000)),
            ],
            measures: is_flat(),
        },
        Workload {
            name: "postgres-backlog",
            title: "A million jobs waiting in PostgreSQL",
            contenders: vec![
                Contender::rust("million", || backlog(Database::postgres, 1_000_000)),
                Contender::rust("ten-thousand", || backlog(Database::postgres, 10_000)),
            ],
            measures: is_flat(),
        },
        Workload {
            name: "sqlite-memory",
            title: "A worker's memory with jobs of 1 MB, on SQLite",
            contenders: vec![
                Contender::rust("200-threads", || peak(Database::sqlite, Shape::Slow)),
                Contender::rust("async", || peak(Database::sqlite, Shape::Async)),
                Contender::rust("quick", || peak(Database::sqlite, Shape::Quick)),
            ],
            measures: memory::measures(),
        },
        Workload {
            name: "postgres-memory",
            title: "A worker's memory with jobs of 1 MB, on PostgreSQL",
            contenders: vec![
                Contender::rust("200-threads", || peak(Database::postgres, Shape::Slow)),
                Contender::rust("async", || peak(Database::postgres, Shape::Async)),
                Contender::rust("quick", || peak(Database::postgres, Shape::Quick)),
            ],
            measures: memory::measures(),
        },
    ];
    jobs.into_iter()
        .chain(release::all())
        .chain(fleet::all())
        .chain([fleet_load::workload(), fleet_deploy::workload()])
        .collect()
}

fn life<Q: Queue>(open: Open) -> Vec<f64> {
    run(open, throughput::round::<Q>)
}

fn backlog(open: Open, waiting: usize) -> Vec<f64> {
    run(open, async |database| backlog::round(database, waiting).await)
}

fn peak(open: Open, shape: Shape) -> Vec<f64> {
    run(open, async |database| memory::round(database, shape).await)
}

fn run(open: Open, round: impl AsyncFnOnce(&Database) -> Result<Vec<f64>>) -> Vec<f64> {
    let runtime = tokio::runtime::Runtime::new().expect("Tokio starts");
    let database = open().expect("the database starts");
    let figures = runtime.block_on(round(&database)).expect("the round succeeds");
    // The workers stop before their database does.
    runtime.shutdown_background();
    figures
}
