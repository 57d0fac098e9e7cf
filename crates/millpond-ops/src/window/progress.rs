//! When a backlog is draining, and when a pool has stalled. The alerts and the diagnosis both ask here.

use super::sample::Sample;
use super::sparse_histogram::Percentiles;

/// The most samples that [`is_draining`] looks at.
pub(crate) const DRAIN_SAMPLES: usize = 31;
/// Jobs that take longer than this to drain are late, although their number falls.
const SLOW_DRAIN: f64 = 60.0;
/// A stall lasts this many times as long as the pool's slow tasks do.
const STALL_RUNS: f64 = 3.0;
/// A pool of one thread is full whenever it has a task. With nothing waiting, and unless the pool is
/// critical, one long task is no stall until it has taken this many seconds.
pub(crate) const LONE_STALL: f64 = 60.0;

/// Whether threads were in tasks, and none of them returned. A timeout frees no thread, and a task
/// that ran in its caller used none.
pub(crate) fn is_still(sample: &Sample) -> bool {
    sample.gauges.busy_threads > 0 && sample.run_time.count() <= sample.counts.ran_in_caller
}

/// For how long the last of these samples have been still.
pub(crate) fn still_seconds<'a>(samples: impl DoubleEndedIterator<Item = &'a Sample>) -> f64 {
    let still = samples.rev().take_while(|sample| is_still(sample));
    still.fold(0.0, |seconds, sample| seconds + sample.seconds)
}

/// How long a pool with these run times must be still before that is a stall.
pub(crate) fn stall_seconds(usual_runs: Option<Percentiles>) -> f64 {
    usual_runs.map_or(0.0, |runs| STALL_RUNS * runs.p99)
}

/// Whether the backlog that stands in `run` has been falling by more than chance, through work, and
/// not just between bursts.
pub(crate) fn is_draining(run: &[&Sample]) -> bool {
    let Some(now) = run.last() else { return false };
    let last = |seconds: usize| &run[run.len() - seconds - 1..];
    let fall =
        |seconds: usize| last(seconds)[0].gauges.backlog() as f64 - now.gauges.backlog() as f64;
    let fell_over = |seconds: usize| {
        let period = last(seconds)[1..].iter();
        let given_up: u64 = period.clone().map(|s| s.counts.cancelled + s.unplaced()).sum();
        let arrivals: f64 = period.map(|sample| sample.arrivals()).sum();
        fall(seconds) - given_up as f64 > 2.5 * arrivals.max(0.0).sqrt()
    };
    let spans = 1..run.len().min(DRAIN_SAMPLES);
    let fastest_fall =
        spans.clone().map(|span| fall(span) / span.max(2) as f64).fold(0.0, f64::max);
    if now.gauges.jobs_waiting as f64 > SLOW_DRAIN * fastest_fall {
        return false;
    }
    let mut lows = run.rchunks_exact(5).map(|part| part.iter().map(|s| s.gauges.backlog()).min());
    let lows_fall = lows.next().zip(lows.next()).is_none_or(|(later, earlier)| later < earlier);
    lows_fall && [1, 2, 5, 30].into_iter().filter(|span| spans.contains(span)).any(fell_over)
}
