//! The process as a whole: CPU against its quota, memory and context switches.

#[cfg(all(target_os = "linux", not(millpond_portable)))]
mod cgroup;
#[cfg_attr(all(target_os = "linux", not(millpond_portable)), path = "linux.rs")]
#[cfg_attr(any(not(target_os = "linux"), millpond_portable), path = "portable.rs")]
mod os;

use std::collections::BTreeMap;
use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use crate::window::Process;

/// A quota can change under a running process, but seldom does, and takes several files to read.
const QUOTA_SECONDS: f64 = 10.0;

/// What all threads have used since the start, those that have ended included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub(crate) cpu_time: Duration,
    pub(crate) context_switches: u64,
}

impl Usage {
    pub(crate) fn now() -> Option<Self> {
        os::usage()
    }
}

/// The quota of one control group.
struct Limit {
    cores: f64,
    period_seconds: f64,
    /// Its `cpu.stat`.
    statistics: PathBuf,
}

/// The count of throttled periods in each `cpu.stat`, as last read.
#[derive(Default)]
struct Throttling(BTreeMap<PathBuf, u64>);

impl Throttling {
    /// The share of the last `seconds` that falls in throttled periods, in the worst group. The
    /// kernel's own count of periods leaves out idle ones, and so would overstate it.
    fn share<'a>(
        &mut self,
        counts: impl Iterator<Item = (&'a Limit, u64)>,
        seconds: f64,
    ) -> Option<f64> {
        let earlier = mem::take(&mut self.0);
        let shares = counts.filter_map(|(limit, count)| {
            self.0.insert(limit.statistics.clone(), count);
            let periods = count.saturating_sub(*earlier.get(&limit.statistics)?);
            (seconds > 0.0).then(|| (periods as f64 * limit.period_seconds / seconds).min(1.0))
        });
        shares.reduce(f64::max)
    }
}

pub(crate) struct Probe {
    usage: Option<Usage>,
    limits: Vec<Limit>,
    throttling: Throttling,
    quota: Option<f64>,
    quota_age: f64,
}

impl Probe {
    pub(crate) fn new() -> Self {
        Self {
            usage: Usage::now(),
            limits: Vec::new(),
            throttling: Throttling::default(),
            quota: None,
            quota_age: QUOTA_SECONDS,
        }
    }

    /// The process over the `seconds` since the last call.
    pub(crate) fn read(&mut self, seconds: f64) -> Process {
        self.quota_age += seconds;
        if self.quota_age >= QUOTA_SECONDS {
            self.limits = os::limits();
            self.quota = self.limits.iter().map(|it| it.cores).chain(os::cpus()).reduce(f64::min);
            self.quota_age = 0.0;
        }
        let counts = self.limits.iter().filter_map(|it| Some((it, os::throttled_periods(it)?)));
        let now = Usage::now();
        let period = mem::replace(&mut self.usage, now).zip(now).filter(|_| seconds > 0.0);
        Process {
            cpu_cores: period.map(|(then, now)| {
                now.cpu_time.saturating_sub(then.cpu_time).as_secs_f64() / seconds
            }),
            cpu_quota_cores: self.quota,
            cpu_throttled_share: self.throttling.share(counts, seconds),
            memory_bytes: os::resident_bytes(),
            context_switch_rate: period.map(|(then, now)| {
                now.context_switches.saturating_sub(then.context_switches) as f64 / seconds
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_platform_knows_its_cores_and_linux_knows_the_rest() {
        let process = Probe::new().read(1.0);
        let linux = cfg!(all(target_os = "linux", not(millpond_portable)));
        assert!(process.cpu_quota_cores.unwrap() > 0.0);
        assert_eq!(process.cpu_cores.is_some(), linux);
        assert_eq!(process.context_switch_rate.is_some(), linux);
        assert_eq!(process.memory_bytes.is_some_and(|bytes| bytes > 100_000), linux);
    }

    #[test]
    fn throttling_is_that_of_the_worst_group_since_the_last_reading() {
        let group = |name: &str| Limit { cores: 1.0, period_seconds: 0.1, statistics: name.into() };
        let (pod, container, mut throttling) = (group("pod"), group("app"), Throttling::default());
        let mut share =
            |counts: [u64; 2]| throttling.share([&pod, &container].into_iter().zip(counts), 2.0);
        assert_eq!(share([500, 70]), None);
        assert_eq!(share([510, 71]), Some(0.5));
        assert_eq!(share([510, 71]), Some(0.0));
    }

    #[test]
    fn no_time_gives_no_rates() {
        let process = Probe::new().read(0.0);
        assert_eq!((process.cpu_cores, process.context_switch_rate), (None, None));
    }
}
