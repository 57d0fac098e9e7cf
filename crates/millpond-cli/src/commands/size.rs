//! `millpond size [POOL]`

use std::time::Duration;

use clap::{Args, ValueEnum};
use millpond_ops::{
    Advice, Diagnosis, Error, Resource, Sizing, Status, Summary, Workload, parse_duration,
};
use serde_json::json;

use crate::client::{Client, pool_route};
use crate::failure::{Exit, Failure};
use crate::options::Options;
use crate::report::Report;
use crate::show::Page;
use crate::show::figures::number;

/// How far the last seconds' rate may exceed the minute's before the average misleads.
const RISING: f64 = 1.25;

const AFTER_HELP: &str = "\
Flags combine, and each figure is worked out if its flags are there:
  concurrency         --rate --task-time [--deadline]
  starting_threads    --cpus --workload
  cpu_threads         --cpus --utilization --wait --compute
  burst_queue         --burst-rate --drain-rate --burst
  tail_wait_seconds   --queue --drain-rate [--deadline]
  queue_bytes         --queue --task-bytes
  downstream_threads  --instances --connections --downstream [--threads] [--reserve]";

/// The fields are named as those of [`Sizing`], so that its messages can name flags.
#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP, allow_negative_numbers = true)]
pub(crate) struct Size {
    /// A running pool, whose last minute supplies what the flags do not
    #[arg(value_parser = super::name)]
    pool: Option<String>,
    /// Tasks that arrive a second
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// How long a task holds a thread, on average
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    task_time: Option<Duration>,
    /// Cores that the process may use
    #[arg(long, value_name = "N")]
    cpus: Option<f64>,
    /// Whether tasks mostly compute or wait
    #[arg(long, ignore_case = true)]
    workload: Option<Kind>,
    /// The share of the cores that the pool should use, up to 1
    #[arg(long, value_name = "SHARE")]
    utilization: Option<f64>,
    /// The time that a task waits
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    wait: Option<Duration>,
    /// The time that a task computes
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    compute: Option<Duration>,
    /// Tasks that arrive a second during a burst
    #[arg(long, value_name = "N")]
    burst_rate: Option<f64>,
    /// Tasks that the pool finishes a second when it is busy
    #[arg(long, value_name = "N")]
    drain_rate: Option<f64>,
    /// How long a burst lasts
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    burst: Option<Duration>,
    /// The queue's capacity
    #[arg(long, value_name = "N", value_parser = count)]
    queue: Option<u64>,
    /// How long callers wait for a result
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    deadline: Option<Duration>,
    /// The memory of a queued task, such as 4096 or 64KiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    task_bytes: Option<u64>,
    /// Copies of the service that share a downstream
    #[arg(long, value_name = "N", value_parser = count)]
    instances: Option<u64>,
    /// Connections that each may open
    #[arg(long, value_name = "N", value_parser = count)]
    connections: Option<u64>,
    /// Connections that the downstream accepts from them all
    #[arg(long, value_name = "N", value_parser = count)]
    downstream: Option<u64>,
    /// A number of threads to check
    #[arg(long, value_name = "N", value_parser = count)]
    threads: Option<u64>,
    /// Each instance's connections that are kept for other work
    #[arg(long, value_name = "N", value_parser = count)]
    reserve: Option<u64>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Kind {
    Cpu,
    Io,
}

fn count(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "expected a whole number that is not negative")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let size = text.parse::<bytesize::ByteSize>();
    size.map(|size| size.0).map_err(|_| "expected a size above 0, such as 4096, 64KiB or 2MB")
}

/// Spells the library's `` `task_time` `` as `--task-time`.
fn with_flags(message: &str) -> String {
    let spell = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned(),
        _ => format!("--{}", part.replace('_', "-")),
    };
    message.split('`').enumerate().map(spell).collect()
}

impl Size {
    pub(super) fn run(self, options: &Options) -> Result<Report, Failure> {
        let advice = match &self.pool {
            Some(pool) => measure(&self.sizing(), pool, options)?,
            None => {
                self.sizing().advise().map_err(|error| refusal(Exit::Usage, "usage", &error))?
            }
        };
        let warnings: Vec<_> = advice.warnings.iter().map(|warning| with_flags(warning)).collect();
        let config = advice.config(self.pool.as_deref().unwrap_or("my-pool"));

        let mut page = Page::default();
        for (title, lines) in [("Measured:", &advice.measured), ("Working:", &advice.working)] {
            let mut part = Page::default();
            part.lines("", lines.first().map(|_| title));
            part.lines("  ", lines);
            page.section(part);
        }
        for (prefix, lines) in [("warning: ", warnings.join("\n")), ("", config.clone())] {
            let mut part = Page::default();
            part.lines(prefix, lines.lines());
            page.section(part);
        }
        let mut json = json!(advice);
        (json["warnings"], json["config"]) = (warnings.into(), config.into());
        Ok(Report::new(page, json))
    }

    fn sizing(&self) -> Sizing {
        let mut s = Sizing::default();
        (s.rate, s.task_time) = (self.rate, self.task_time);
        (s.cpus, s.utilization) = (self.cpus, self.utilization);
        (s.wait, s.compute) = (self.wait, self.compute);
        (s.burst_rate, s.drain_rate, s.burst) = (self.burst_rate, self.drain_rate, self.burst);
        (s.queue, s.deadline, s.task_bytes) = (self.queue, self.deadline, self.task_bytes);
        (s.instances, s.connections) = (self.instances, self.connections);
        (s.downstream, s.threads, s.reserve) = (self.downstream, self.threads, self.reserve);
        s.workload = self.workload.map(|kind| match kind {
            Kind::Cpu => Workload::Cpu,
            Kind::Io => Workload::Io,
        });
        s
    }
}

fn refusal(exit: Exit, kind: &str, error: &Error) -> Failure {
    Failure::of_lines(exit, kind, &with_flags(&error.to_string()))
}

fn measure(sizing: &Sizing, pool: &str, options: &Options) -> Result<Advice, Failure> {
    let client = Client::new(options)?;
    let status = client.get::<Status>(&pool_route(pool, ""))?.value;
    if status.resource != Resource::Pool {
        let why = format!("{pool:?} is a {}, and only a pool can be sized", status.resource);
        return Err(Failure::new(Exit::Refused, "invalid", why));
    }
    let series = client.get::<Vec<Summary>>(&pool_route(pool, "/series?seconds=60&step=60"))?;
    let minute = series.value.into_iter().next_back().unwrap_or_default();
    let diagnosis = client.get::<Diagnosis>(&pool_route(pool, "/diagnosis"))?.value;
    let mut advice = sizing
        .advise_with(&minute, &diagnosis)
        .map_err(|error| refusal(Exit::Refused, "invalid", &error))?;

    let lately = status.recent.arrival_rate;
    if sizing.rate.is_none() && lately > RISING * minute.arrival_rate {
        let lately = number(lately);
        let why = format!("traffic has just risen to {lately}/s; to size for that, give `rate`");
        advice.warnings.push(why);
    }
    let settings = [
        ("core_threads", advice.threads),
        ("max_threads", advice.threads),
        ("queue_capacity", advice.queue_capacity),
    ];
    for (key, value) in settings {
        if let (Some(value), Some([least, most])) = (value, status.bounds.get(key))
            && !(least.as_u64().unwrap_or(0)..=most.as_u64().unwrap_or(u64::MAX)).contains(&value)
        {
            let bounds = format!("the pool's bounds of [{least}, {most}]");
            advice.warnings.push(format!("{key} = {value} is outside {bounds}"));
        }
    }
    Ok(advice)
}
