//! Several outcomes as one.

use std::sync::Arc;

use super::combine::{Rule, combine};
use crate::error::{BoxError, Error, ErrorKind};
use crate::handle::Handle;
use crate::handle::OnDrop;
use crate::pool::Submitter;
use crate::task::Node;

/// Every value in input order, or the first failure, which cancels the rest.
///
/// To let the rest go on, pass each input through [`Handle::settled`].
///
/// ```
/// let pool = millpond::Pool::builder("prices").build()?;
/// let squares = millpond::all((1..=3).map(|n| pool.run(move || n * n)));
/// assert_eq!(squares.join()?, [1, 4, 9]);
/// # Ok::<(), millpond::Error>(())
/// ```
#[must_use = "dropping this handle drops its inputs; join it, await it or detach it"]
#[doc(alias = "allOf")]
pub fn all<T: Send + 'static>(handles: impl IntoIterator<Item = Handle<T>>) -> Handle<Vec<T>> {
    let values = gather(handles, Rule::FirstFailure, |handles, last| {
        let decisive = handles.remove(last).take()?;
        let mut values = handles.iter_mut().map(Handle::take).collect::<Result<Vec<_>, _>>()?;
        values.insert(last, decisive);
        Ok(values)
    });
    values.unwrap_or_else(|| Ok(Vec::new()).into())
}

/// The first success, which cancels the rest; else the last failure; `Invalid` if there is no input.
///
/// The failures that it passes over are logged as unread.
#[must_use = "dropping this handle drops its inputs; join it, await it or detach it"]
#[doc(alias = "anyOf")]
pub fn any<T: Send + 'static>(handles: impl IntoIterator<Item = Handle<T>>) -> Handle<T> {
    gather(handles, Rule::FirstSuccess, |handles, last| handles[last].take()).unwrap_or_else(|| {
        Err(Error::new(ErrorKind::Invalid, "`any` was given nothing to choose from")).into()
    })
}

/// `None` if there are no handles.
fn gather<T: Send + 'static, U: Send + 'static>(
    handles: impl IntoIterator<Item = Handle<T>>,
    rule: Rule,
    finish: fn(&mut Vec<Handle<T>>, usize) -> Result<U, Error>,
) -> Option<Handle<U>> {
    let mut handles: Vec<_> = handles.into_iter().collect();
    let on_drop = handles.iter().map(Handle::on_drop).max()?.max(OnDrop::Pass);
    let nodes = handles.iter_mut().map(|handle| handle.share() as Arc<dyn Node>).collect();
    let mut handles = LastFirst(handles);
    Some(combine(nodes, rule, on_drop, move |last| finish(&mut handles.0, last)))
}

/// Drops the last input first, so that a thread freed by one cancellation cannot start the next.
struct LastFirst<T>(Vec<Handle<T>>);

impl<T> Drop for LastFirst<T> {
    fn drop(&mut self) {
        self.0.reverse();
    }
}

impl<T: Send + 'static> Handle<T> {
    /// Both values, or the first failure, which cancels the other.
    #[must_use = "dropping this handle drops its inputs; join it, await it or detach it"]
    #[doc(alias = "thenCombine")]
    pub fn zip<U: Send + 'static>(mut self, mut other: Handle<U>) -> Handle<(T, U)> {
        let on_drop = self.on_drop().max(other.on_drop()).max(OnDrop::Pass);
        let inputs: Vec<Arc<dyn Node>> = vec![self.share(), other.share()];
        // In the order of `LastFirst`.
        let mut pair = (other, self);
        combine(inputs, Rule::FirstFailure, on_drop, move |last| {
            let whole = &mut pair;
            let (second, first) = whole;
            if last == 0 {
                return Ok((first.take()?, second.take()?));
            }
            let second = second.take()?;
            Ok((first.take()?, second))
        })
    }

    /// Makes failure a value, for a fallback or to keep siblings going. It then counts as read.
    ///
    /// ```
    /// # let pool = millpond::Pool::builder("prices").build()?;
    /// let price = pool.run_fallible(|| "n/a".parse::<u32>());
    /// let or_zero = price.settled().then(&pool.task("fallback"), |price| Ok(price.unwrap_or(0)));
    /// assert_eq!(or_zero.join()?, 0);
    /// # Ok::<(), millpond::Error>(())
    /// ```
    #[must_use = "dropping this handle drops its inputs; join it, await it or detach it"]
    #[doc(alias = "exceptionally", alias = "handle")]
    pub fn settled(mut self) -> Handle<Result<T, Error>> {
        let on_drop = self.on_drop().max(OnDrop::Pass);
        combine(vec![self.share()], Rule::Every, on_drop, move |_| Ok(self.read()))
    }
}

impl Submitter {
    /// [`run`](Self::run)s each task, and gives every outcome in input order.
    ///
    /// A refusal or failure takes its own place and cancels nothing. With this submitter's
    /// [`timeout`](Self::timeout) it is Java's timed `invokeAll`.
    #[must_use = "dropping this handle cancels the tasks"]
    #[track_caller]
    #[doc(alias = "invokeAll")]
    pub fn invoke_all<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Handle<Vec<Result<T, Error>>> {
        let mut handles = Vec::new();
        for task in tasks {
            handles.push(self.run(task));
        }
        gather(handles, Rule::Every, |all, _| Ok(all.iter_mut().map(Handle::read).collect()))
            .unwrap_or_else(|| Ok(Vec::new()).into())
    }

    /// [`any`] of these tasks, each as from [`run_fallible`](Self::run_fallible).
    #[must_use = "dropping this handle cancels the tasks"]
    #[track_caller]
    #[doc(alias = "invokeAny")]
    pub fn invoke_any<T, E, F>(&self, tasks: impl IntoIterator<Item = F>) -> Handle<T>
    where
        T: Send + 'static,
        E: Into<BoxError>,
        F: FnOnce() -> Result<T, E> + Send + 'static,
    {
        let mut handles = Vec::new();
        for task in tasks {
            handles.push(self.run_fallible(task));
        }
        any(handles)
    }
}
