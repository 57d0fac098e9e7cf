//! `millpond load`

mod plot;
mod table;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressStyle};
use millpond_ops::{Arrivals, ErrorKind, LoadReport, LoadTest, Work, parse_duration};
use serde_json::json;

use crate::failure::{Exit, Failure};
use crate::report::Report;
use crate::show::figures::{rate, seconds};

/// The default sweep, as multiples of the threads that the traffic keeps busy.
const SWEEP: [f64; 7] = [0.25, 0.5, 1.0, 1.25, 1.5, 2.0, 4.0];
/// The same for the one thread count of a sweep of the queue.
const AMPLE: f64 = 1.25;

const AFTER_HELP: &str = "\
It runs pools in this process, and calls no service. With neither --compute nor --wait, a task
computes for 1ms and waits for 19ms.

Limits: 100000 tasks a second, 1024 threads, a queue of 1000000, 32 steps, 1h in all.

Examples:
  millpond load --rate 400 --wait 80ms --downstream 20 --svg load.svg
  millpond load --threads 10 --queue 0,50,200,800 --burst-rate 900 --burst 1s
  millpond load --rate 800 --threads 4,8,16 --deadline 500ms";

#[derive(Debug, Args)]
#[command(after_help = AFTER_HELP, allow_negative_numbers = true)]
pub(crate) struct Load {
    /// Tasks that arrive a second, at random
    #[arg(long, value_name = "N", default_value = "400")]
    rate: f64,
    /// Move the rate evenly to this over each step
    #[arg(long, value_name = "N", conflicts_with_all = ["burst_rate", "burst"])]
    ramp_to: Option<f64>,
    /// The rate during a burst in the middle of each step
    #[arg(long, value_name = "N", requires = "burst")]
    burst_rate: Option<f64>,
    /// How long the burst lasts
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "burst_rate")]
    burst: Option<Duration>,
    /// The time that a task computes
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    compute: Option<Duration>,
    /// The time that it then waits
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    wait: Option<Duration>,
    /// Vary tasks' lengths exponentially around those times
    #[arg(long)]
    exponential: bool,
    /// Let only this many tasks do their waiting at once, as a connection pool does
    #[arg(long, value_name = "N")]
    downstream: Option<usize>,
    /// Thread counts to sweep [default: from a quarter of what the traffic needs to 4 times it]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = count)]
    threads: Vec<usize>,
    /// The queue's capacity, or capacities to sweep instead
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = count)]
    #[arg(default_value = "200")]
    queue: Vec<usize>,
    /// How long callers wait for a result: each pool gets it as its deadline
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    deadline: Option<Duration>,
    /// How long each step lasts
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = parse_duration)]
    #[arg(allow_hyphen_values = true)]
    duration: Duration,
    /// Picks the arrival times and task lengths, which are the same in every step
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// Also write a plot to this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    svg: Option<PathBuf>,
}

fn count(text: &str) -> Result<usize, &'static str> {
    match text.trim() {
        // The tail of `1,000`, which would otherwise sweep 1 and 0.
        digits if digits.len() > 1 && digits.starts_with('0') => {
            Err("a comma parts the values of a sweep; write a thousand as 1000")
        }
        digits => digits.parse().map_err(|_| "expected whole numbers, such as 8 or 4,8,16"),
    }
}

impl Load {
    pub(super) fn run(self) -> Result<Report, Failure> {
        let folder = self.svg.as_deref().and_then(Path::parent);
        if let Some(folder) = folder.filter(|path| *path != "" && !path.is_dir()) {
            let why = format!("cannot write the plot: there is no folder {}", folder.display());
            return Err(Failure::new(Exit::Refused, "io", why));
        }
        let mut report = self.measure()?;
        let title = self.describe();

        // A plot that cannot be saved does not cost the figures.
        let mut exit = Exit::Done;
        if let Some(file) = &self.svg
            && let Err(error) =
                plot::draw(&report, &title).and_then(|svg| Ok(fs::write(file, svg)?))
        {
            report.warnings.push(format!("cannot write the plot to {}: {error}", file.display()));
            exit = Exit::Refused;
        }
        Ok(Report::new(table::page(&report, &title), json!(report)).exit(exit))
    }

    fn measure(&self) -> Result<LoadReport, Failure> {
        // It draws on stderr, and only if that is a terminal.
        let style = ProgressStyle::with_template("{bar:40} {pos}/{len} steps, {elapsed}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        let shown = bar.clone();
        let test = LoadTest::new(self.arrivals())
            .threads(self.threads())
            .queue_capacity(self.queue.iter().copied())
            .duration(self.duration)
            .seed(self.seed)
            .on_progress(move |done, steps| {
                shown.set_length(steps as u64);
                shown.set_position(done as u64);
                shown.enable_steady_tick(Duration::from_millis(500));
            });
        let test = self.deadline.into_iter().fold(test, LoadTest::deadline);
        let report = test.simulate(&self.work());
        bar.finish_and_clear();
        report.map_err(|error| match error.kind() {
            ErrorKind::Invalid => Failure::usage(error.to_string()),
            _ => Failure::new(Exit::Refused, "io", error.to_string()),
        })
    }

    fn arrivals(&self) -> Arrivals {
        match (self.burst_rate.zip(self.burst), self.ramp_to) {
            (Some((peak, length)), _) => Arrivals::burst(self.rate, peak, length),
            (None, Some(to)) => Arrivals::ramp(self.rate, to),
            (None, None) => Arrivals::steady(self.rate),
        }
    }

    /// What a task computes and waits.
    fn times(&self) -> [Duration; 2] {
        match [self.compute, self.wait] {
            [None, None] => [1, 19].map(Duration::from_millis),
            given => given.map(Option::unwrap_or_default),
        }
    }

    fn work(&self) -> Work {
        let [compute, wait] = self.times();
        let work = Work::new(compute, wait);
        let work = if self.exponential { work.exponential() } else { work };
        self.downstream.map_or(work, |limit| work.downstream(limit))
    }

    fn threads(&self) -> Vec<usize> {
        if !self.threads.is_empty() {
            return self.threads.clone();
        }
        let [compute, wait] = self.times();
        let busy = |rate: f64| rate * compute.saturating_add(wait).as_secs_f64();
        let threads = |n: f64| (n.round() as usize).clamp(1, LoadTest::MAX_THREADS);
        if self.queue.len() > 1 {
            return vec![threads(busy(self.rate).ceil() * AMPLE)];
        }
        let peak = self.rate.max(self.burst_rate.or(self.ramp_to).unwrap_or(0.0));
        let middle = busy(peak).clamp(1.0, LoadTest::MAX_THREADS as f64);
        SWEEP.iter().map(|multiple| threads(multiple * middle)).collect()
    }

    fn describe(&self) -> String {
        let mut text = rate(self.rate);
        if let Some((peak, length)) = self.burst_rate.zip(self.burst) {
            text += &format!(" with {} at {}", seconds(length.as_secs_f64()), rate(peak));
        }
        text.extend(self.ramp_to.map(|to| format!(" to {}", rate(to))));
        let [compute, wait] = self.times().map(|time| seconds(time.as_secs_f64()));
        let step = seconds(self.duration.as_secs_f64());
        text += &format!(" for {step} a step; tasks compute {compute} and wait {wait}");
        text.extend(self.exponential.then_some(", exponentially"));
        text.extend(self.downstream.map(|limit| format!("; downstream limit {limit}")));
        text.extend(
            self.deadline.map(|time| format!("; deadline {}", seconds(time.as_secs_f64()))),
        );
        text
    }
}
