//! Fleets whose instances are registries in this process, each with its own connection.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use millpond::{Handle, Limiter, Permit};
use millpond_bench_harness::workload::{Contender, Measure, Rivals, Scale, Workload};
use millpond_ops::Registry;
use millpond_store::{Canaries, Fleet, FleetChange};
use tempfile::TempDir;

use crate::Result;
use crate::database::Postgres;

pub(super) const POOLS: [&str; 4] = ["a", "b", "c", "d"];
const ALONE: Rivals = Rivals { label: "no fleet", names: &["no-fleet"] };

pub fn all() -> [Workload; 2] {
    let cost = |label| Measure::new(label, Scale::Cost);
    [
        Workload {
            name: "fleet-cost",
            title: "A budget that does not bind",
            contenders: vec![
                Contender::rust("millpond", || throughput(true).expect("the round succeeds")),
                Contender::rust("no-fleet", || throughput(false).expect("the round succeeds")),
            ],
            measures: vec![
                Measure::new("Tasks/s", Scale::Efficiency).at_least(0.97, ALONE),
                cost("A bare permit, ns").beside(ALONE),
            ],
        },
        Workload {
            name: "fleet-delays",
            title: "Four instances follow a change",
            contenders: vec![Contender::rust("millpond", || delays().expect("the round succeeds"))],
            measures: vec![cost("Shift of demand, s").below(5.0), cost("Promotion, s").below(3.0)],
        },
    ]
}

/// Its instances stop before its server does.
struct Site {
    instances: Vec<Registry>,
    server: Postgres,
    _folder: TempDir,
}

/// An instance with the pools [`POOLS`] and a limiter. With no `budget` it does not join.
pub(super) fn instance(
    folder: &Path,
    url: &str,
    number: usize,
    budget: Option<usize>,
) -> Result<Registry> {
    let mut text = POOLS.map(|name| format!("[pools.{name}]\nthreads = 2\n")).concat();
    text += "[limiters.db]\nconcurrency = 100\n";
    text.extend(budget.map(|budget| {
        format!("[fleet]\nname = 'bench'\nurl = '{url}'\ninstance = 'web-{number}'\ncache = '{number}.json'\nbudgets.db = {budget}")
    }));
    let path = folder.join(format!("{number}.toml"));
    fs::write(&path, text)?;
    let registry = Registry::from_file(path)?;
    if budget.is_some() {
        Fleet::join(&registry)?;
    }
    Ok(registry)
}

impl Site {
    fn start(instances: usize, budget: Option<usize>) -> Result<Self> {
        let (server, folder) = (Postgres::start_with(&["fsync=on"]), TempDir::new()?);
        let instances = (0..instances).map(|n| instance(folder.path(), &server.url(), n, budget));
        Ok(Self { instances: instances.collect::<Result<_>>()?, server, _folder: folder })
    }

    fn limiters(&self) -> Result<Vec<Limiter>> {
        self.instances.iter().map(|instance| Ok(instance.limiter("db")?)).collect()
    }
}

/// Tasks that hold a permit for about ten microseconds of work, and then permits alone.
fn throughput(joins: bool) -> Result<Vec<f64>> {
    const SPAN: Duration = Duration::from_secs(3);
    const PERMITS: u32 = 5_000_000;

    let site = Site::start(1, joins.then_some(80))?;
    let (pool, db) = (site.instances[0].pool("a")?, site.instances[0].limiter("db")?);
    let (start, mut tasks) = (Instant::now(), 0);
    while start.elapsed() < SPAN {
        let submit = |_| {
            let db = db.clone();
            pool.submit(move || {
                let _permit = db.acquire().join()?;
                Ok((0..10_000_u64).fold(1_u64, |sum, n| black_box(sum.wrapping_mul(n | 1))))
            })
        };
        let handles =
            (0..500).map(submit).collect::<std::result::Result<Vec<Handle<Result<_>>>, _>>()?;
        for handle in handles.into_iter().rev() {
            tasks += handle.join()?.map(|_| 1)?;
        }
    }
    let rate = f64::from(tasks) / start.elapsed().as_secs_f64();
    let start = Instant::now();
    (0..PERMITS).try_for_each(|_| db.try_acquire().map(drop))?;
    Ok(vec![rate, start.elapsed().as_secs_f64() * 1e9 / f64::from(PERMITS)])
}

pub(super) fn want(limiter: &Limiter, permits: usize) -> Vec<Handle<Permit>> {
    (0..permits).map(|_| limiter.acquire()).collect()
}

fn seconds_until(holds: impl Fn() -> bool) -> f64 {
    let start = Instant::now();
    while !holds() {
        sleep(Duration::from_millis(5));
    }
    start.elapsed().as_secs_f64()
}

/// The worst of three shifts of all demand to another instance, and of three promotions.
fn delays() -> Result<Vec<f64>> {
    let site = Site::start(4, Some(80))?;
    let (fleet, limiters) = (Fleet::open(&site.server.url(), "bench")?, site.limiters()?);
    let (mut held, mut shift, mut promotion) = (want(&limiters[0], 100), 0.0_f64, 0.0_f64);
    seconds_until(|| limiters[0].snapshot().in_use >= 72);
    for (n, limiter) in limiters.iter().enumerate().skip(1) {
        held = want(limiter, 100);
        shift = shift.max(seconds_until(|| limiter.snapshot().in_use >= 72));

        let change = FleetChange::to("a").set("queue_capacity", n);
        fleet.apply(change.canaries(Canaries::Percent(25)).hold())?;
        sleep(Duration::from_millis(1300));
        fleet.apply(FleetChange::promote())?;
        let has_it = |one: &Registry| one.pool("a").is_ok_and(|a| a.settings().queue_capacity == n);
        promotion = promotion.max(seconds_until(|| site.instances.iter().all(has_it)));
    }
    drop(held);
    Ok(vec![shift, promotion])
}
