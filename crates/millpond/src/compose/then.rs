//! A task that starts when another's value is there.

use std::panic::Location;
use std::sync::Arc;

use super::combine::{Rule, combine};
use crate::error::{BoxError, Error};
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::join;
use crate::pool::Booking;
use crate::pool::Submitter;
use crate::sync::Lock;
use crate::task::{Job, Node, Source};
use crate::time::NEVER;

impl<T: Send + 'static> Handle<T> {
    /// Runs `f` with the value, as a task of `on`. A failure skips `f` and is passed on as it is.
    ///
    /// The step is admitted, and its context captured, at this call. Until it starts it counts
    /// against `scheduled_capacity` and holds no thread; once its input is there it is never
    /// refused. Dropping the new handle cancels the step only if it cancels the input.
    ///
    /// ```
    /// # use millpond::Pool;
    /// let (io, cpu) = (Pool::builder("io").build()?, Pool::builder("cpu").build()?);
    /// let number = io.run(|| "42").then(&cpu.task("parse"), |text| Ok(text.parse::<u8>()?));
    /// assert_eq!(number.join()?, 42);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    #[must_use = "dropping this handle drops its inputs; join it, await it or detach it"]
    #[track_caller]
    #[doc(alias = "thenApplyAsync")]
    pub fn then<U: Send + 'static>(
        mut self,
        on: &Submitter,
        f: impl FnOnce(T) -> Result<U, BoxError> + Send + 'static,
    ) -> Handle<U> {
        let (on_drop, route) = (self.on_drop().outlasting(), on.route());
        let input = Arc::new(Input { source: self.share(), failure: Lock::new(None) });
        let its_input = Arc::clone(&input);
        let call = move || {
            // This only ever blocks in a step that `shutdown_now` handed out before its time.
            if let Some(input) = self.node().filter(|_| !self.is_finished()) {
                join::until_settled(&input, self.on_signal())?;
            }
            f(its_input.take().ok_or("the step's input failed")?)
        };
        let (task, mut step) = route.record(call, OnDrop::Cancel);
        let job = Job::Record(Arc::clone(&task));
        let entry = route.entry(job, route.capture(), Location::caller(), route.clock().now());
        let info = route.reporter().describe(&entry.tag, &entry.terms, None, entry.tag.since);
        if let Err(refusal) = route.schedule(entry, NEVER, Booking::New) {
            // No `Result` obliges the caller to look at this refusal.
            return Err(route.reporter().report_if_unread(refusal, info)).into();
        }
        let on = on.clone();
        let release = move || on.route().release(task.header());
        let inputs = vec![Arc::clone(&input.source) as Arc<dyn Node>, step.share()];
        combine(inputs, Rule::InTurn(Box::new(release)), on_drop, move |last| {
            if last == 0 {
                input.take();
            }
            let Some(failure) = input.failure.lock().take() else { return step.take() };
            if step.is_finished() {
                drop(step.read());
            }
            Err(failure)
        })
    }
}

/// A step that runs early races the combination for its input. Whoever meets a failure leaves it here.
struct Input<T> {
    source: Arc<dyn Source<T>>,
    failure: Lock<Option<Error>>,
}

impl<T> Input<T> {
    fn take(&self) -> Option<T> {
        let mut failure = self.failure.lock();
        self.source.take()?.map_err(|error| failure.get_or_insert(error)).ok()
    }
}
