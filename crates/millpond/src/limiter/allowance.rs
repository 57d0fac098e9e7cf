//! The limiter's side of a `Quota`: the grants in force, and the demand that it has seen.

use crate::time::Nanos;

#[derive(Default)]
pub(super) struct Allowance {
    pub(super) grants: Vec<(usize, Nanos)>,
    /// Why callers are refused, if they would wait for a grant in vain.
    pub(super) closed: Option<&'static str>,
    /// The `Quota` is gone, so the limiter may have another.
    pub(super) ended: bool,
    /// Since the demand was last taken.
    peak: usize,
    refused: usize,
}

impl Allowance {
    #[inline]
    pub(super) fn admits(&self, in_use: usize, now: Nanos) -> bool {
        self.grants.iter().any(|&(permits, end)| in_use < permits && now < end)
    }

    pub(super) fn permits(&self, now: Nanos) -> usize {
        self.grants.iter().filter(|(_, end)| now < *end).map(|(n, _)| *n).max().unwrap_or(0)
    }

    #[inline]
    pub(super) fn note_wanted(&mut self, wanted: usize) {
        // A store on every permit would keep this line of memory moving between cores.
        if wanted > self.peak {
            self.peak = wanted;
        }
    }

    pub(super) fn note_refusal(&mut self) {
        self.refused = self.refused.saturating_add(1);
    }

    /// Starts a new period, in which `wanted` permits are wanted already.
    pub(super) fn take_demand(&mut self, wanted: usize) -> usize {
        let peak = self.peak.max(wanted);
        let demand = peak + self.refused.min(2 * peak + 1);
        self.peak = wanted;
        self.refused = 0;
        demand
    }
}
