//! What Linux tells of the process.

use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;

use super::{Limit, Usage, cgroup};

pub(super) fn usage() -> Option<Usage> {
    let used = getrusage(UsageWho::RUSAGE_SELF).ok()?;
    let cpu_time = used.user_time() + used.system_time();
    let switches = used.voluntary_context_switches() + used.involuntary_context_switches();
    Some(Usage {
        cpu_time: Duration::from_micros(cpu_time.num_microseconds().try_into().ok()?),
        context_switches: switches.try_into().ok()?,
    })
}

pub(super) fn resident_bytes() -> Option<u64> {
    resident_bytes_in(&read(Path::new("/proc/self/status"))?)
}

fn resident_bytes_in(status: &str) -> Option<u64> {
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    size.strip_suffix("kB")?.trim().parse::<u64>().ok()?.checked_mul(1024)
}

pub(super) fn limits() -> Vec<Limit> {
    cgroup::limits(read).unwrap_or_default()
}

pub(super) fn throttled_periods(limit: &Limit) -> Option<u64> {
    cgroup::throttled_periods(&read(&limit.statistics)?)
}

/// The CPUs that the main thread may run on. `available_parallelism` would mix a quota into them,
/// and round one of 2.5 down to 2.
pub(super) fn cpus() -> Option<f64> {
    let allowed = sched_getaffinity(Pid::this()).ok()?;
    Some((0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).count() as f64)
}

/// The names of processes and mounts in these files can be any bytes.
fn read(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn resident_memory_is_the_present_size_in_bytes() {
        let status = "Name:\torders\nVmHWM:\t    9000 kB\nVmRSS:\t    5120 kB\nThreads:\t9\n";
        assert_eq!(resident_bytes_in(status), Some(5 << 20));
        assert_eq!(resident_bytes_in("Name:\torders\n"), None);
    }

    #[test]
    fn a_thread_that_has_ended_still_counts() {
        let before = usage().unwrap();
        let naps = || (0..50).for_each(|_| thread::sleep(Duration::from_millis(1)));
        thread::spawn(naps).join().unwrap();
        let after = usage().unwrap();
        assert!(after.context_switches >= before.context_switches + 25);
        assert!(after.cpu_time > before.cpu_time);
    }
}
