//! What a large fleet asks of its database. The instances are real registries, each with its own
//! connection, and 25 of them share a process.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};
use std::{env, fs};

use millpond_bench_harness::workload::{Contender, Measure, Scale, Workload};
use millpond_ops::Registry;
use tempfile::TempDir;

use super::fleet::{POOLS, instance, want};
use crate::Result;
use crate::database::{Postgres, try_sql};

/// Makes this program a host of instances. It has the URL, the first number and the budget.
pub const HOST: &str = "MILLPOND_BENCH_HOST";

/// With thousands of threads in one process, the kernel's work for each would grow with the fleet.
const PER_HOST: usize = 25;
/// Hosts. It divides the number of hosts in each round.
const STARTED_TOGETHER: usize = 4;
const WARM_UP: Duration = Duration::from_secs(8);
const SPAN: Duration = Duration::from_secs(15);

pub fn workload() -> Workload {
    let cost = |label| Measure::new(label, Scale::Cost);
    Workload {
        name: "fleet-load",
        title: "What instances with one budget ask of the database",
        contenders: vec![
            Contender::rust("millpond", || round(1000, 10).expect("the round succeeds")),
            Contender::rust("millpond/500", || round(500, 10).expect("the round succeeds")),
            Contender::rust("millpond/200", || round(200, 10).expect("the round succeeds")),
            Contender::rust("millpond/ample", || round(500, 40).expect("the round succeeds")),
        ],
        measures: vec![
            cost("% of a core").below(100.0),
            cost("Transactions/s"),
            cost("WAL, KiB/s"),
            cost("Unhealthy instances").below(1.0),
            Measure::new("% of the budget granted", Scale::Efficiency),
        ],
    }
}

/// Each second, every pool has a task and every instance wants another number of permits, 20 on
/// average. For each line of input, it says how many are unhealthy, and their shares in all.
pub fn be_a_host(arguments: &str) -> Result {
    let [url, first, budget] = arguments.lines().collect::<Vec<_>>()[..] else {
        return Err("a host needs a URL, a number and a budget".into());
    };
    let (first, budget, folder): (usize, usize, _) =
        (first.parse()?, budget.parse()?, TempDir::new()?);
    let start = |number: usize| instance(folder.path(), url, number, Some(budget));
    let instances: Vec<Registry> = thread::scope(|scope| {
        let starts =
            Vec::from_iter((first..first + PER_HOST).map(|n| scope.spawn(move || start(n))));
        starts.into_iter().map(|it| it.join().expect("it starts")).collect::<Result<_>>()
    })?;
    let driven = instances.clone();
    thread::spawn(move || drive(&driven, first).expect("the instances take work"));
    println!("joined");
    for _ in io::stdin().lines() {
        let unhealthy = instances.iter().filter(|it| !it.health().is_healthy()).count();
        let shares = instances.iter().filter_map(|it| it.limiter("db").ok()?.snapshot().share);
        println!("{unhealthy} {}", shares.sum::<usize>());
    }
    Ok(())
}

fn drive(instances: &[Registry], first: usize) -> Result {
    for second in 0_usize.. {
        let mut held = Vec::new();
        for (number, instance) in (first..).zip(instances) {
            held.push(want(&instance.limiter("db")?, (number * 7 + second * 13) % 41));
            for name in POOLS {
                instance.pool(name)?.execute(|| ())?;
            }
        }
        sleep(Duration::from_secs(1));
    }
    Ok(())
}

fn hear(host: &mut Child) -> Result<String> {
    let mut line = String::new();
    BufReader::new(host.stdout.as_mut().ok_or("it has no output")?).read_line(&mut line)?;
    Ok(line)
}

fn round(instances: usize, permits_each: usize) -> Result<Vec<f64>> {
    let server =
        Postgres::start_with(&["fsync=on", &format!("max_connections={}", instances + 100)]);
    let (budget, mut hosts) = (instances * permits_each, Vec::new());
    for first in (0..instances).step_by(PER_HOST) {
        let mut command = Command::new(env::current_exe()?);
        command.env(HOST, format!("{}\n{first}\n{budget}", server.url()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        hosts.push(command.spawn()?);
        if hosts.len() % STARTED_TOGETHER == 0 {
            for host in hosts.iter_mut().rev().take(STARTED_TOGETHER) {
                assert_eq!(hear(host)?, "joined\n");
            }
        }
    }
    sleep(WARM_UP);
    let (before, start) = (used(&server)?, Instant::now());
    sleep(SPAN);
    let (after, seconds) = (used(&server)?, start.elapsed().as_secs_f64());

    let (mut unhealthy, mut granted) = (0.0, 0.0);
    for host in &mut hosts {
        writeln!(host.stdin.as_mut().ok_or("it has no input")?)?;
        let said = hear(host)?;
        let (ill, shares) = said.trim().split_once(' ').ok_or("a host has died")?;
        unhealthy += ill.parse::<f64>()?;
        granted += shares.parse::<f64>()?;
    }
    for mut host in hosts {
        host.kill()?;
        host.wait()?;
    }
    let rate = |figure: usize| (after[figure] - before[figure]) / seconds;
    Ok(vec![100.0 * rate(0), rate(1), rate(2) / 1024.0, unhealthy, 100.0 * granted / budget as f64])
}

/// The server's CPU seconds, transactions and bytes of WAL so far.
fn used(server: &Postgres) -> Result<[f64; 3]> {
    let pid = fs::read_to_string(server.home().path().join("data/postmaster.pid"))?;
    let pid = pid.lines().next().ok_or("the server has no pid")?;
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
    let nanos = children.split_whitespace().filter_map(|child| {
        let stat = fs::read_to_string(format!("/proc/{child}/schedstat")).ok()?;
        stat.split(' ').next()?.parse::<f64>().ok()
    });
    let ask = |sql| Result::Ok(try_sql(&server.url(), sql)?.trim().parse::<f64>()?);
    Ok([
        nanos.sum::<f64>() / 1e9,
        ask("SELECT sum(xact_commit) FROM pg_stat_database")?,
        ask("SELECT pg_current_wal_lsn() - '0/0'")?,
    ])
}
