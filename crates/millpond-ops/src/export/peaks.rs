//! The worst of the last minute, so that a burst between two scrapes shows in the second.

use std::time::Duration;

use crate::window::Series;

const PERIOD: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peaks {
    pub(super) busy: usize,
    pub(super) queued: usize,
    pub(super) oldest_wait_seconds: f64,
}

impl Peaks {
    pub(crate) fn of(series: &Series) -> Self {
        series.last(PERIOD).samples().fold(Self::default(), |peaks, sample| Self {
            busy: peaks.busy.max(sample.gauges.busy_threads),
            queued: peaks.queued.max(sample.gauges.queued),
            oldest_wait_seconds: peaks.oldest_wait_seconds.max(sample.gauges.oldest_wait_seconds),
        })
    }
}
