//! Calls user code once a second on a thread of its own, and notices when it does not return.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Error;
use crate::background::Background;
use crate::lock::Lock;

/// What a reader last said no longer counts once it has been in one call for this long.
const STALE: Duration = Duration::from_secs(3);

pub(super) struct Reader {
    reading_since: Arc<Lock<Option<Instant>>>,
    _thread: Background,
}

impl Reader {
    pub(super) fn start(
        first: Instant,
        mut read: impl FnMut() + Send + 'static,
    ) -> Result<Self, Error> {
        let reading_since: Arc<Lock<Option<Instant>>> = Arc::default();
        let since = Arc::clone(&reading_since);
        let timed = move || {
            *since.lock() = Some(Instant::now());
            read();
            *since.lock() = None;
        };
        Ok(Self { reading_since, _thread: Background::start("millpond-gauge", first, timed)? })
    }

    /// For how long it has not answered, if that is too long.
    pub(super) fn silence(&self) -> Option<Duration> {
        self.reading_since.lock().map(|since| since.elapsed()).filter(|silence| *silence >= STALE)
    }
}
