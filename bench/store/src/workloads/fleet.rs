//! Fleets whose instances are registries in this process, each with its own connection.

use std::fs;
use std::hint::black_box;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use millpond::{Handle, Limiter, Permit};
use millpond_bench_harness::workload::{Contender, Measure, Rivals, Scale, Workload};
use millpond_ops::Registry;
use millpond_store::{Canaries, Fleet, FleetChange};
use tempfile::TempDir;

use crate::Result;
use crate::database::{Postgres, try_sql};

const ALONE: Rivals = Rivals { label: "no fleet", names: &["no-fleet"] };

pub fn all() -> [Workload; 3] {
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
        Workload {
            name: "fleet-load",
            title: "What instances with one budget ask of the database",
            contenders: vec![
                Contender::rust("millpond", || load(1000, true).expect("the round succeeds")),
                Contender::rust("millpond/500", || load(500, true).expect("the round succeeds")),
                Contender::rust("millpond/200", || load(200, true).expect("the round succeeds")),
                Contender::rust("millpond/ample", || {
                    load(1000, false).expect("the round succeeds")
                }),
            ],
            measures: vec![
                cost("% of a core").below(100.0),
                cost("Transactions/s"),
                cost("WAL, KiB/s"),
                cost("Unhealthy instances").below(1.0),
                Measure::new("% of the budget granted", Scale::Efficiency),
            ],
        },
    ]
}

/// Its instances stop before its server does.
struct Site {
    instances: Vec<Registry>,
    server: Postgres,
    folder: TempDir,
}

impl Site {
    /// Each instance has four pools and a limiter. With no `budget` it does not join.
    fn start(instances: usize, budget: Option<usize>) -> Result<Self> {
        let server =
            Postgres::start_with(&["fsync=on", &format!("max_connections={}", instances + 100)]);
        let mut site = Self { instances: Vec::new(), server, folder: TempDir::new()? };
        let pools = ["a", "b", "c", "d"].map(|name| format!("[pools.{name}]\nthreads = 2\n"));
        let text = format!(
            "{}[limiters.db]\nconcurrency = 100\n[fleet]\nname = 'bench'\nurl = '{}'\nbudgets.db = {}",
            pools.concat(),
            site.server.url(),
            budget.unwrap_or(1),
        );
        for n in 0..instances {
            let path = site.folder.path().join(format!("{n}.toml"));
            fs::write(&path, format!("{text}\ninstance = 'web-{n}'\ncache = '{n}.json'"))?;
            site.instances.push(Registry::from_file(path)?);
        }
        for group in site.instances.chunks(100).filter(|_| budget.is_some()) {
            thread::scope(|scope| {
                let joins =
                    Vec::from_iter(group.iter().map(|one| scope.spawn(|| Fleet::join(one))));
                joins.into_iter().try_for_each(|join| join.join().expect("it joins").map(drop))
            })?;
        }
        Ok(site)
    }

    fn limiters(&self) -> Result<Vec<Limiter>> {
        self.instances.iter().map(|instance| Ok(instance.limiter("db")?)).collect()
    }

    /// The server's CPU seconds, transactions and bytes of WAL so far.
    fn used(&self) -> Result<[f64; 3]> {
        let pid = fs::read_to_string(self.server.home().path().join("data/postmaster.pid"))?;
        let pid = pid.lines().next().ok_or("the server has no pid")?;
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
        let nanos = children.split_whitespace().filter_map(|child| {
            let stat = fs::read_to_string(format!("/proc/{child}/schedstat")).ok()?;
            stat.split(' ').next()?.parse::<f64>().ok()
        });
        let ask = |sql| Result::Ok(try_sql(&self.server.url(), sql)?.trim().parse::<f64>()?);
        Ok([
            nanos.sum::<f64>() / 1e9,
            ask("SELECT sum(xact_commit) FROM pg_stat_database")?,
            ask("SELECT pg_current_wal_lsn() - '0/0'")?,
        ])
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

fn want(limiter: &Limiter, permits: usize) -> Vec<Handle<Permit>> {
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

/// Each second, every pool has tasks and every instance wants another number of permits. When the
/// budget is contested, they want twice what there is.
fn load(instances: usize, is_contested: bool) -> Result<Vec<f64>> {
    let budget = instances * if is_contested { 10 } else { 40 };
    let site = Site::start(instances, Some(budget))?;
    let (limiters, mut held) = (site.limiters()?, Vec::new());
    let mut run = |seconds: usize| {
        for second in 0..seconds {
            held = Vec::from_iter(
                (0..).zip(&limiters).map(|(n, db)| want(db, (n * 7 + second * 13) % 41)),
            );
            for (instance, name) in
                site.instances.iter().flat_map(|i| ["a", "b", "c", "d"].map(|n| (i, n)))
            {
                instance.pool(name)?.execute(|| ())?;
            }
            sleep(Duration::from_secs(1));
        }
        Result::Ok(())
    };
    run(5)?;
    let (before, start) = (site.used()?, Instant::now());
    run(15)?;
    let (after, seconds) = (site.used()?, start.elapsed().as_secs_f64());
    let units = [100.0, 1.0, 1.0 / 1024.0];
    let mut figures = Vec::from_iter((0..3).map(|n| (after[n] - before[n]) / seconds * units[n]));
    let unhealthy = site.instances.iter().filter(|instance| !instance.health().is_healthy());
    let granted: usize = limiters.iter().filter_map(|limiter| limiter.snapshot().share).sum();
    figures.extend([unhealthy.count() as f64, 100.0 * granted as f64 / budget as f64]);
    // They leave side by side, as processes would.
    let Site { instances, server: _server, folder: _folder } = site;
    drop(held);
    thread::scope(|scope| {
        for instance in instances {
            scope.spawn(|| drop(instance));
        }
    });
    Ok(figures)
}
