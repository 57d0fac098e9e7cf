//! Tells when a document that is rewritten in place is whole. Half of one may well be a valid config.

use std::time::{Duration, Instant};

/// A writer that pauses for longer than this is taken to have finished.
const STILL: Duration = Duration::from_secs(2);

/// The text that was last seen, and since when.
#[derive(Default)]
pub(super) struct Stillness(Option<(String, Instant)>);

impl Stillness {
    /// Takes in a reading, and says whether the text has been the same for long enough.
    pub(super) fn is_still(&mut self, text: &str, now: Instant) -> bool {
        self.0.take_if(|(seen, _)| seen != text);
        let (_, since) = self.0.get_or_insert_with(|| (text.to_owned(), now));
        // Readings are only about a second apart.
        now - *since + Duration::from_millis(50) >= STILL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_in_the_middle_of_a_write_is_not_its_end() {
        let (mut stillness, start) = (Stillness::default(), Instant::now());
        let readings = [(0, "threads = 1"), (1600, "threads = 1"), (2000, "threads = 16")];
        for (millis, text) in readings.into_iter().chain([(3000, "threads = 16")]) {
            assert!(!stillness.is_still(text, start + Duration::from_millis(millis)));
        }
        assert!(stillness.is_still("threads = 16", start + Duration::from_secs(4)));
    }
}
