//! What a notifier's thread needs of a receiver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Notifier;
use crate::Alert;

/// Shared, because every notifier gets the same one.
pub(super) type News = Arc<Alert>;

/// Who is speaking.
pub(super) type Labels = BTreeMap<String, String>;

/// One way to a receiver. It runs on its notifier's thread.
pub(super) trait Channel: Send + 'static {
    fn pace(&self) -> Pace {
        Pace::default()
    }

    /// How many from the front of `waiting`, which is not empty, make the next message.
    fn fit(&self, _waiting: &[News]) -> usize {
        1
    }

    /// Makes one attempt.
    fn deliver(&mut self, message: &Message<'_>) -> Result<(), Failure>;
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The most alerts that wait.
    pub(super) capacity: usize,
    /// From the end of one attempt to the start of the next.
    pub(super) gap: Duration,
    /// Whether urgent alerts overtake others.
    pub(super) worst_first: bool,
    /// How often the receiver must hear of all that fires.
    pub(super) resend: Option<Duration>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { capacity: 1024, gap: Duration::ZERO, worst_first: false, resend: None }
    }
}

pub(super) struct Message<'a> {
    /// Empty only in a resend.
    pub(super) news: &'a [News],
    /// All that fires as the attempt starts, if the channel resends.
    pub(super) firing: &'a [Alert],
    /// Alerts that were dropped or failed since the last message that arrived.
    pub(super) missed: u64,
    /// Alerts that wait for a later message.
    pub(super) behind: usize,
}

#[derive(Debug)]
pub(super) struct Failure {
    /// Never has a URL or a secret in it.
    pub(super) why: String,
    /// The least wait before another attempt, or `None` if one would not help.
    pub(super) retry: Option<Duration>,
}

impl Failure {
    pub(super) fn passing(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry: Some(Duration::ZERO) }
    }

    pub(super) fn lasting(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry: None }
    }
}

/// The program's own notifier.
pub(super) struct Custom<N>(pub(super) N);

impl<N: Notifier> Channel for Custom<N> {
    fn deliver(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let sent = message.news.iter().try_for_each(|alert| self.0.notify(alert));
        sent.map_err(|error| Failure::passing(error.to_string()))
    }
}
