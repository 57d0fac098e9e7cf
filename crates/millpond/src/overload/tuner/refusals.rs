//! What a dependency's answers of "too many" mean for the limit.
//!
//! A refusal comes back at once, so one thread too many can run a whole backlog into refusals within
//! a phase. A *brake* therefore lowers the limit on the spot, until that phase ends. The limit that
//! was accepted then becomes a *roof*, above which nothing is tried for a while.

use super::memory::Memory;

/// This many refusals with no success between them are no chance.
const IN_A_ROW: u32 = 3;
/// The shortest and the longest life of a roof, in seconds.
const ROOF_LIVES: [f64; 2] = [5.0, 20.0];

#[derive(Clone, Debug, Default)]
pub(super) struct Refusals {
    in_a_row: u32,
    brake: Option<usize>,
    roof: Option<Memory>,
    roof_life: f64,
}

impl Refusals {
    #[inline]
    pub(super) fn note_success(&mut self) {
        self.in_a_row = 0;
    }

    /// The refused run started as one of `running`. The brake goes no lower than `least`.
    pub(super) fn note_refusal(&mut self, running: usize, least: usize) {
        self.in_a_row = self.in_a_row.saturating_add(1);
        if self.in_a_row >= IN_A_ROW {
            let below = running.saturating_sub(1).max(least);
            self.brake = Some(self.brake.map_or(below, |brake| brake.min(below)));
        }
    }

    /// The most that may run until [`release_brake`](Self::release_brake).
    pub(super) fn brake(&self) -> Option<usize> {
        self.brake
    }

    pub(super) fn release_brake(&mut self) {
        self.brake = None;
    }

    /// Each try at going higher costs refused calls, so a roof lasts longer when one has failed.
    pub(super) fn set_roof(&mut self, value: f64, now: f64) {
        let is_again = self.roof.is_some_and(|roof| now < roof.until + self.roof_life);
        self.roof_life =
            if is_again { (2.0 * self.roof_life).min(ROOF_LIVES[1]) } else { ROOF_LIVES[0] };
        self.roof = Some(Memory { value, until: now + self.roof_life });
    }

    pub(super) fn has_roof(&self, now: f64) -> bool {
        self.roof.and_then(|roof| roof.at(now)).is_some()
    }

    /// Forgets a roof that is below a `limit` which has just been accepted. True if there was one.
    pub(super) fn lift_roof(&mut self, limit: usize) -> bool {
        self.roof.take_if(|roof| limit as f64 > roof.value).is_some()
    }
}
