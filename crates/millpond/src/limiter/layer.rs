//! A limiter in front of a tower service.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use tower_layer::Layer;
use tower_service::Service;

use super::callers::Caller;
use super::front::Limiter;
use crate::error::BoxError;
use crate::task::Site;

/// Has each request hold a [`Permit`](super::Permit) until its response is there.
///
/// A request takes its place when it is made, and waits in its own future. So the wait is fair,
/// bounded and measured, and a dropped request gives up its place.
/// Beyond `max_waiters` it fails with a boxed [`Error`](crate::Error) of the kind `Full`. A response
/// body that streams on afterwards is not covered.
///
/// ```
/// use millpond::{Limiter, LimiterLayer};
///
/// let limiter = Limiter::builder("search").concurrency(16).max_waiters(64).build()?;
/// let service = tower::ServiceBuilder::new()
///     .layer(LimiterLayer::new(limiter))
///     .service_fn(async |query: String| Ok::<_, std::io::Error>(query.len()));
/// # Ok::<(), millpond::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LimiterLayer {
    limiter: Limiter,
    site: Site,
}

impl LimiterLayer {
    /// Every service made by this layer shares `limiter`.
    #[track_caller]
    pub fn new(limiter: Limiter) -> Self {
        Self { limiter, site: Location::caller() }
    }
}

impl<S> Layer<S> for LimiterLayer {
    type Service = Limited<S>;

    fn layer(&self, inner: S) -> Limited<S> {
        Limited { limiter: self.limiter.clone(), site: self.site, inner }
    }
}

/// The service that [`LimiterLayer`] makes.
#[derive(Clone, Debug)]
pub struct Limited<S> {
    limiter: Limiter,
    site: Site,
    inner: S,
}

impl<S, Request> Service<Request> for Limited<S>
where
    S: Service<Request, Future: Send, Error: Into<BoxError>> + Clone + Send + 'static,
    Request: Send + 'static,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<S::Response, BoxError>> + Send>>;

    /// Always ready: the inner service is only readied once there is a permit.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let turn = self.limiter.acquire_as(Caller::current(self.site));
        let mut inner = self.inner.clone();
        Box::pin(async move {
            let work = async move {
                poll_fn(|cx| inner.poll_ready(cx)).await.map_err(Into::into)?;
                inner.call(request).await.map_err(Into::into)
            };
            turn.await?.hold_for(work).await
        })
    }
}
