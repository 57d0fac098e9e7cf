//! What the tuner has learnt is forgotten after a while, because backends change.

/// A value that holds until some moment.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Memory {
    pub(super) value: f64,
    pub(super) until: f64,
}

impl Memory {
    pub(super) fn at(self, now: f64) -> Option<f64> {
        (now < self.until).then_some(self.value)
    }
}
