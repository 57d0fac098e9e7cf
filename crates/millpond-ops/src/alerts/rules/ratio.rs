//! Rules about the share of tasks that go wrong.

use super::{Account, Case, Condition, Level, SPAN};
use crate::Counts;
use crate::text::{percent, seconds};
use crate::window::Sample;

/// Fewer tasks make no ratio, unless the threshold is zero.
const LEAST: u64 = 3;

pub(super) struct Ratio {
    /// Ends "3 of 40 tasks".
    words: &'static str,
    figure: &'static str,
    bad: fn(&Counts) -> u64,
    all: fn(&Counts) -> u64,
}

pub(super) const FAILURES: Ratio = Ratio {
    words: "failed",
    figure: "failures",
    bad: |counts| counts.failed + counts.panicked,
    all: Counts::completions,
};

pub(super) const TIMEOUTS: Ratio = Ratio {
    words: "expired or timed out",
    figure: "timeouts",
    bad: |counts| counts.expired + counts.timed_out,
    all: |counts| counts.completions() + counts.expired,
};

pub(super) const REJECTIONS: Ratio = Ratio {
    words: "were rejected or discarded",
    figure: "rejections",
    bad: |counts| counts.rejected + counts.discarded,
    all: |counts| counts.submitted,
};

impl Ratio {
    fn count<'a>(&self, samples: impl Iterator<Item = &'a Sample>) -> (u64, u64) {
        let (bad, all) = samples.fold((0, 0), |(bad, all), sample| {
            (bad + (self.bad)(&sample.counts), all + (self.all)(&sample.counts))
        });
        (bad, all.max(bad))
    }
}

impl Condition for Ratio {
    fn level(&self, case: &Case<'_>) -> Level {
        // Clearing takes twice the span, so that trouble in every burst adds up to the hold time.
        let longer = self.count(case.recent.samples());
        if longer.0 == 0 {
            return Level::Clear;
        }
        let reaches = |(bad, all): (u64, u64), share: f64| bad as f64 >= share * all as f64;
        let (now, share) = (self.count(case.span()), case.share());
        let enough = now.0 >= if share > 0.0 { LEAST } else { 1 };
        Level::of(enough && reaches(now, share), !reaches(longer, share / 2.0))
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let ((bad, all), share) = (self.count(case.span()), case.share());
        let (ratio, period) = (bad as f64 / all.max(1) as f64, case.recent.last(SPAN).seconds());
        let limit = if share > 0.0 { percent(share) } else { "one task".to_owned() };
        let summary = format!(
            "{bad} of {all} tasks {} in {} ({}; threshold {limit}).",
            self.words,
            seconds(period),
            percent(ratio),
        );
        let figures = vec![
            (self.figure, bad as f64),
            ("tasks", all as f64),
            ("seconds", period),
            ("ratio", ratio),
            ("threshold", share),
        ];
        (summary, figures)
    }
}
