//! The `deadline` that would have a pool answer its callers in time.

use std::time::Duration;

use super::evidence::Evidence;
use crate::config::show_duration;

/// The least that is guessed, so that a hiccup of the machine fails no task.
const LEAST_GUESS: f64 = 0.5;
/// Deadlines are advised as one of these times a power of ten, as people would write them.
const ROUND_FIGURES: [f64; 11] = [1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    /// Callers were seen to give up after so long.
    Patience,
    /// Tasks run out of time after so long.
    Timeouts,
    /// Callers never say when they leave, so it is only comfortably longer than a task.
    Guess,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Deadline {
    pub(super) time: Duration,
    pub(super) basis: Basis,
}

impl Deadline {
    /// As one word, so that it can stand in a command: `1s500ms`.
    pub(super) fn as_word(self) -> String {
        show_duration(self.time).replace(' ', "")
    }

    /// `None` if it would not help, or might drop a task that nobody would hear of.
    pub(super) fn to_set(evidence: &Evidence) -> Option<Self> {
        let now = &evidence.now;
        let (seconds, basis) = time_that_callers_have(evidence)?;
        let is_lower = match (now.gauges.deadline_seconds, basis) {
            (None, _) => true,
            (Some(present), Basis::Patience) => present > 1.25 * seconds,
            (Some(_), _) => false,
        };
        let is_lost_in_queue = evidence.queue_wait() >= seconds / 3.0;
        let can_be_met = evidence.own_run_time()?.p50 < seconds;
        // Every wait for a permit has its caller, but one who has not left may be content to wait.
        let serves_callers =
            if evidence.is_limiter { basis != Basis::Guess } else { now.serves_callers() };
        (serves_callers && is_lower && is_lost_in_queue && can_be_met)
            .then(|| Self { time: round(seconds), basis })
    }
}

fn time_that_callers_have(evidence: &Evidence) -> Option<(f64, Basis)> {
    let (now, run) = (&evidence.now, evidence.own_run_time()?);
    if let Some(patience) = evidence.patience() {
        Some((patience, Basis::Patience))
    } else if evidence.holds_are_cut_short() {
        Some((now.queue_wait_seconds?.p50 + now.run_time_seconds?.mean, Basis::Patience))
    } else if evidence.runs_out_of_time() && !evidence.is_limiter {
        // The longest waits are of the tasks that started with just their run time left.
        let wait = now.queue_wait_seconds?.p99;
        let allowed = now.gauges.queue_timeout_seconds.filter(|limit| *limit > 2.0 * run.p99);
        Some((allowed.unwrap_or(wait + run.p95), Basis::Timeouts))
    } else {
        let guess = (5.0 * run.mean).max(2.0 * run.p99).max(LEAST_GUESS);
        (now.is_overloaded() && evidence.queue_wait() >= guess).then_some((guess, Basis::Guess))
    }
}

fn round(seconds: f64) -> Duration {
    let millis = (seconds * 1e3).max(10.0);
    let scale = 10_f64.powf(millis.log10().floor());
    let distance = |figure: &f64| (figure * scale / millis).ln().abs();
    let nearest = ROUND_FIGURES.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
    Duration::from_millis((nearest.unwrap_or(1.0) * scale).round() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measured_time_becomes_a_round_figure() {
        let rounded = [0.0001, 0.475, 0.535, 0.951, 1.9, 31.0].map(|s| round(s).as_millis());
        assert_eq!(rounded, [10, 500, 500, 1000, 2000, 30_000]);
    }

    #[test]
    fn every_advised_deadline_is_one_word_that_parses_back() {
        for millis in [7, 480, 1400, 2400, 75_000, 4_000_000] {
            let deadline = Deadline { time: round(f64::from(millis) / 1e3), basis: Basis::Guess };
            let word = deadline.as_word();
            assert!(!word.contains(' '), "{word}");
            assert_eq!(crate::parse_duration(&word).unwrap(), deadline.time);
        }
    }
}
