//! A task that starts when another's value is there.

use std::panic::Location;
use std::sync::Arc;

use super::combine::{Rule, combine};
use crate::handle::OnDrop;
use crate::join;
use crate::pool::Booking;
use crate::sync::Lock;
use crate::task::{Node, Source};
use crate::time::NEVER;
use crate::{BoxError, Error, Handle, Submitter};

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
        let (job, mut step) = route.record(move || {
            // This only ever blocks in a step that `shutdown_now` handed out before its time.
            self.node().as_ref().map_or(Ok(()), join::until_settled)?;
            f(its_input.take().ok_or("the step's input failed")?)
        });
        let (task, on) = (job.task().cloned(), on.clone());
        let times = (route.clock().now(), NEVER);
        if let Err(refusal) = route.schedule(job, Location::caller(), times, Booking::New) {
            return Err(refusal).into();
        }
        step.set_on_drop(OnDrop::Cancel);
        let release = move || task.iter().for_each(|task| on.route().release(task.header()));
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
