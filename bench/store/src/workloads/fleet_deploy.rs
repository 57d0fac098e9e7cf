//! A rolling deploy of four real instances, with one crash loop and a restart of PostgreSQL.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs};

use millpond_bench_harness::workload::{Contender, Measure, Scale, Workload};
use millpond_ops::{Alert, AlertState, Registry, Rule, Severity};
use millpond_store::Fleet;
use tempfile::TempDir;

use crate::Result;
use crate::database::Postgres;

/// Makes this program an instance, with the config that it names.
pub const CONFIG: &str = "MILLPOND_BENCH_INSTANCE";

const BUDGET: i64 = 40;
/// The default.
const LEASE: u64 = 15;
/// The seconds at which things happen. The deploy replaces an instance every eight.
const DEPLOY: u64 = 8;
const OUTAGE: std::ops::Range<u64> = 40..46;
const END: u64 = 80;
const CRASH_PERIOD: u64 = 2;

pub fn workload() -> Workload {
    let count = |label| Measure::new(label, Scale::Cost);
    Workload {
        name: "fleet-deploy",
        title: "A rolling deploy under a budget of 40, with a crash loop and an outage",
        contenders: vec![Contender::rust("millpond", || round().expect("the round succeeds"))],
        measures: vec![
            count("Most permits out").below(BUDGET as f64 + 1.0),
            count("% of the budget unused").below(20.0),
            count("The same, in the worst 5 s"),
            count("Instances that did not announce the outage").below(1.0),
        ],
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// Uses all the permits that it can get until its input ends, and says when each use begins and ends.
pub fn be_an_instance(config: &Path) -> Result {
    let registry = Registry::from_file(config)?;
    registry.add_notifier("bench", |alert: &Alert| {
        let announcement = (Rule::FleetCutOff, AlertState::Firing, Severity::Critical);
        if (alert.rule, alert.state, alert.severity) == announcement {
            println!("outage");
        }
        Ok(())
    })?;
    Fleet::join(&registry)?;
    for _ in 0..BUDGET {
        let db = registry.limiter("db")?;
        thread::spawn(move || {
            while let Ok(_permit) = db.acquire().join() {
                println!("{} 1", now());
                sleep(Duration::from_millis(100));
                println!("{} -1", now());
            }
        });
    }
    io::stdin().read_to_end(&mut Vec::new())?;
    registry.close(&[], Duration::from_secs(5), Duration::from_secs(1))?;
    Ok(())
}

struct Instance {
    process: Child,
    output: JoinHandle<io::Result<String>>,
}

/// What all the processes said.
#[derive(Default)]
struct Record {
    /// Each time in microseconds, with the change in the permits that are out.
    steps: Vec<(i64, i64)>,
    announcements: usize,
}

impl Instance {
    fn start(folder: &Path, url: &str, name: &str) -> Result<Self> {
        let config = folder.join(format!("{name}.toml"));
        let fleet =
            format!("name = 'bench'\nurl = '{url}'\ninstance = '{name}'\nbudgets.db = {BUDGET}");
        fs::write(&config, format!("[limiters.db]\n[fleet]\n{fleet}"))?;
        let mut command = Command::new(env::current_exe()?);
        command
            .env(CONFIG, config)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn()?;
        let output = process.stdout.take().ok_or("it has no output")?;
        Ok(Self { process, output: thread::spawn(|| io::read_to_string(output)) })
    }

    /// It is true if the process announced the outage.
    fn stop(mut self, is_crash: bool, record: &mut Record) -> Result<bool> {
        if is_crash {
            self.process.kill()?;
        }
        self.process.wait()?;
        let said = self.output.join().expect("reading does not panic")?;
        let mut still_out = 0;
        for (time, step) in said.lines().filter_map(|line| line.split_once(' ')) {
            record.steps.push((time.parse()?, step.parse()?));
            still_out += step.parse::<i64>()?;
        }
        record.steps.push((now(), -still_out));
        Ok(said.contains("outage"))
    }
}

fn round() -> Result<Vec<f64>> {
    let (server, folder) = (Postgres::start_with(&["fsync=on"]), TempDir::new()?);
    let url = server.url();
    let start = |name: &str| Instance::start(folder.path(), &url, name);
    let mut steady: Vec<Instance> =
        (0..3).map(|n| start(&format!("old-{n}"))).collect::<Result<_>>()?;
    let mut looping = start("old-3")?;
    let (mut record, began, zero) = (Record::default(), Instant::now(), now());
    for second in 1..END {
        sleep((began + Duration::from_secs(second)).saturating_duration_since(Instant::now()));
        // The fourth instance is replaced first, by one that crashes for the rest of the run.
        if second >= DEPLOY && second % CRASH_PERIOD == 0 {
            looping.stop(second > DEPLOY, &mut record)?;
            looping = start("new-3")?;
        }
        if second % DEPLOY == 0 && (2..5).contains(&(second / DEPLOY)) {
            steady.push(start(&format!("new-{}", second / DEPLOY - 2))?);
            steady.remove(0).stop(false, &mut record)?;
        }
        if second == OUTAGE.start {
            server.stop();
        } else if second == OUTAGE.end {
            server.resume();
        }
    }
    sleep(Duration::from_secs(1));
    looping.stop(true, &mut record)?;
    for instance in steady {
        record.announcements += usize::from(instance.stop(false, &mut record)?);
    }

    record.steps.sort_unstable();
    let (mut out, mut peak) = (0, 0);
    // The permit-microseconds that were used in each second.
    let mut used: Vec<i64> = vec![0; END as usize];
    for &(time, step) in &record.steps {
        out += step;
        peak = peak.max(out);
        for (second, used) in (1..).zip(&mut used) {
            *used += step * (zero + second * 1_000_000 - time).clamp(0, 1_000_000);
        }
    }
    let unused = |seconds: &[i64]| {
        100.0 - seconds.iter().sum::<i64>() as f64 / (seconds.len() as i64 * BUDGET) as f64 / 1e4
    };
    let judged =
        [&used[DEPLOY as usize..OUTAGE.start as usize], &used[(OUTAGE.end + LEASE) as usize..]];
    let worst = judged.iter().flat_map(|part| part.windows(5)).map(unused).fold(0.0, f64::max);
    Ok(vec![peak as f64, unused(&judged.concat()), worst, (3 - record.announcements) as f64])
}
