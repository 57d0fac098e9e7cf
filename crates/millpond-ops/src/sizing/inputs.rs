//! Which inputs make sense, and which belong together.

use std::time::Duration;

use super::{Sizing, invalid};
use crate::Error;

const MAX_NUMBER: f64 = 1e12;
const MIN_NUMBER: f64 = 1e-6;
const MAX_TIME: Duration = Duration::from_secs(24 * 3600);

struct Group {
    figure: &'static str,
    needs: &'static [&'static str],
    also_uses: &'static [&'static str],
}

const GROUPS: [Group; 7] = [
    Group {
        figure: "downstream_threads",
        needs: &["instances", "connections", "downstream"],
        also_uses: &["threads", "reserve"],
    },
    Group {
        figure: "concurrency",
        needs: &["rate", "task_time"],
        also_uses: &["threads", "deadline"],
    },
    Group { figure: "starting_threads", needs: &["cpus", "workload"], also_uses: &[] },
    Group {
        figure: "cpu_threads",
        needs: &["cpus", "utilization", "wait", "compute"],
        also_uses: &["threads"],
    },
    Group {
        figure: "burst_queue",
        needs: &["burst_rate", "drain_rate", "burst"],
        also_uses: &["queue", "deadline", "task_time"],
    },
    Group {
        figure: "tail_wait_seconds",
        needs: &["queue", "drain_rate"],
        also_uses: &["deadline", "task_time"],
    },
    Group { figure: "queue_bytes", needs: &["queue", "task_bytes"], also_uses: &[] },
];

impl Group {
    fn uses(&self, input: &str) -> bool {
        self.needs.contains(&input) || self.also_uses.contains(&input)
    }
}

pub(super) fn every_group() -> Vec<String> {
    GROUPS.iter().map(|group| format!("{} needs {}", group.figure, list(group.needs))).collect()
}

fn list(inputs: &[&str]) -> String {
    match inputs.split_last() {
        Some((last, [])) => format!("`{last}`"),
        Some((last, others)) => format!("`{}` and `{last}`", others.join("`, `")),
        None => String::new(),
    }
}

impl Sizing {
    fn numbers(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let count = |n: Option<u64>| n.map(|n| n as f64);
        let numbers = [
            ("rate", self.rate),
            ("cpus", self.cpus),
            ("utilization", self.utilization),
            ("burst_rate", self.burst_rate),
            ("drain_rate", self.drain_rate),
            ("queue", count(self.queue)),
            ("task_bytes", count(self.task_bytes)),
            ("instances", count(self.instances)),
            ("connections", count(self.connections)),
            ("downstream", count(self.downstream)),
            ("threads", count(self.threads)),
            ("reserve", count(self.reserve)),
        ];
        numbers.into_iter().filter_map(|(name, number)| Some((name, number?)))
    }

    fn times(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        let times = [
            ("task_time", self.task_time),
            ("wait", self.wait),
            ("compute", self.compute),
            ("burst", self.burst),
            ("deadline", self.deadline),
        ];
        times.into_iter().filter_map(|(name, time)| Some((name, time?)))
    }

    fn names(&self) -> Vec<&'static str> {
        let (numbers, times) = (self.numbers().map(|n| n.0), self.times().map(|t| t.0));
        numbers.chain(times).chain(self.workload.map(|_| "workload")).collect()
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        for (name, n) in self.numbers() {
            let rule = match name {
                "utilization" if !(n > 0.0 && n <= 1.0) => "above 0 and at most 1; 80% is 0.8",
                "queue" | "reserve" if n == 0.0 => continue,
                _ if n.is_nan() || n <= 0.0 => "a number above 0",
                _ if !(MIN_NUMBER..=MAX_NUMBER).contains(&n) => "from 1e-6 to 1e12",
                _ => continue,
            };
            let n = format!("{n:?}");
            let n = n.trim_end_matches(".0");
            return Err(invalid(format!("`{name}` is {n}, but must be {rule}")));
        }
        for (name, time) in self.times() {
            if time.is_zero() && name != "wait" {
                return Err(invalid(format!("`{name}` is 0, but must be a time above 0")));
            } else if time > MAX_TIME {
                return Err(invalid(format!("`{name}` is above the limit of 24h")));
            }
        }
        Ok(())
    }

    /// For each of the `given` inputs that no figure uses, what the nearest figures still need.
    pub(super) fn missing(&self, given: &Self) -> Vec<String> {
        let known = self.names();
        let lacks = |group: &Group| -> Vec<_> {
            group.needs.iter().copied().filter(|input| !known.contains(input)).collect()
        };
        let mut lines = Vec::new();
        for input in given.names() {
            let groups = || GROUPS.iter().filter(|group| group.uses(input));
            let fewest = groups().map(|group| lacks(group).len()).min().unwrap_or(0);
            for group in groups().filter(|group| fewest > 0 && lacks(group).len() == fewest) {
                let line = format!("{} also needs {}", group.figure, list(&lacks(group)));
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
        }
        lines
    }
}
