//! What the tuner's experiments say. Other pools' diagnoses can only guess whether threads would help.

use std::time::Duration;

use millpond::{Experiment, Tuning};

use crate::Gauges;

/// An older experiment may be about a backend that has changed since.
const FRESH: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub(super) enum Tried {
    /// More did not help.
    Saturated(Experiment),
    /// The dependency answered "too many" at this limit.
    Refused(usize),
    /// More helped, and the limit is still free to rise.
    Rising(Experiment),
    /// More helped, right up to the most that it may have.
    AtMost(Experiment),
}

impl Tried {
    pub(super) fn of(tuning: &Tuning, gauges: &Gauges) -> Option<Self> {
        if let Some(limit) = tuning.overloaded_at {
            return Some(Self::Refused(limit));
        }
        let experiment = tuning.experiment.filter(|it| it.age < FRESH)?;
        Some(if !experiment.helped {
            Self::Saturated(experiment)
        } else if gauges.max_threads.is_some_and(|most| experiment.higher + tuning.stuck >= most) {
            Self::AtMost(experiment)
        } else {
            Self::Rising(experiment)
        })
    }

    pub(super) fn more_would_help(self) -> bool {
        matches!(self, Self::Rising(_) | Self::AtMost(_))
    }

    /// A clause, with no full stop.
    pub(super) fn words(self) -> String {
        match self {
            Self::Refused(limit) => format!("it answered \"too many\" at a limit of {limit}"),
            Self::Saturated(it) | Self::Rising(it) | Self::AtMost(it) => it.to_string(),
        }
    }
}
