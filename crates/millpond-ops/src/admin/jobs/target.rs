//! Finds what the path of a request names.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;

use crate::admin::api::Api;
use crate::admin::job_store::Store;
use crate::admin::refusal::Refusal;

/// The queue and the job that the path names.
pub(super) struct Target {
    pub(super) store: Arc<Store>,
    id: Option<i64>,
}

impl Target {
    pub(super) fn id(&self) -> Result<i64, Refusal> {
        self.id.ok_or_else(|| Refusal::invalid("the path names no job"))
    }
}

impl FromRequestParts<Arc<Api>> for Target {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Segments {
            queue: String,
            id: Option<i64>,
        }

        let path = Path::from_request_parts(parts, api).await;
        let Path(Segments { queue, id }) = path.map_err(|why| Refusal::invalid(why.body_text()))?;
        let watch = api.parts()?.monitor.queues.find(&queue)?;
        if !watch.is_operable() {
            let message = format!(
                "job queue {queue:?} gives only the counts in /api/jobs; only the jobs of \
                 millpond-store can be listed and changed"
            );
            return Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, "unsupported", message));
        }
        Ok(Self { store: api.stores.of(watch), id })
    }
}
