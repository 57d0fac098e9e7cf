//! The API as a Tower service, with none of axum's types showing.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::Router;
use axum::body::Bytes;
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use millpond::BoxError;
use tower_service::Service;

use super::access::Access;
use super::routes::router;
use crate::Registry;

/// The admin API as a Tower service, from [`Admin::into_service`](crate::Admin::into_service).
///
/// It takes paths without the prefix that it is mounted under, as axum's `nest_service` gives them.
#[derive(Clone)]
pub struct AdminService {
    router: Router,
    registry: Registry,
}

impl AdminService {
    pub(super) fn new(registry: Registry, access: Access) -> Self {
        Self { router: router(registry.weak_parts(), access), registry }
    }
}

impl<B> Service<Request<B>> for AdminService
where
    B: Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    type Response = Response<AdminBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Service::<Request<B>>::poll_ready(&mut self.router, cx)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        // They hold the parameters of the outer router's prefix, which would be taken for ours.
        request.extensions_mut().clear();
        let (response, registry) = (self.router.call(request), self.registry.clone());
        Box::pin(async move {
            let _alive = registry;
            Ok(response.await?.map(AdminBody))
        })
    }
}

impl fmt::Debug for AdminService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdminService").field("registry", &self.registry).finish_non_exhaustive()
    }
}

/// The body of an [`AdminService`]'s response.
#[derive(Debug)]
pub struct AdminBody(axum::body::Body);

impl Body for AdminBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.0).poll_frame(cx).map_err(axum::Error::into_inner)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
