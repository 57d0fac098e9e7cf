//! The routes under `/api/jobs`.

mod change;
mod read;
mod store;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;

use self::change::Verb;
use self::store::Store;
use super::refusal::Refusal;
use super::routes::{Api, Shared};
use crate::JobQueueStatus;
use crate::lock::Lock;

/// The stores that have been asked for, by the name of their queue. Queues are never removed.
#[derive(Default)]
pub(super) struct Stores(Lock<BTreeMap<String, Arc<Store>>>);

pub(super) fn routes() -> Router<Arc<Api>> {
    let does = |verb| post(move |api, target, request| change::apply(verb, api, target, request));
    // Kinds and schedules are named in the body, because a path cannot carry a name such as `..`.
    Router::new()
        .route("/api/jobs", get(queues))
        .route("/api/jobs/{queue}", get(read::totals))
        .route("/api/jobs/{queue}/jobs", get(read::list))
        .route("/api/jobs/{queue}/jobs/{id}", get(read::job))
        .route("/api/jobs/{queue}/jobs/{id}/retry", does(Verb::Retry))
        .route("/api/jobs/{queue}/jobs/{id}/cancel", does(Verb::Cancel))
        .route("/api/jobs/{queue}/jobs/{id}/delete", does(Verb::Delete))
        .route("/api/jobs/{queue}/jobs/{id}/run", does(Verb::RunNow))
        .route("/api/jobs/{queue}/retry", does(Verb::RetryAll))
        .route("/api/jobs/{queue}/delete", does(Verb::DeleteAll))
        .route("/api/jobs/{queue}/pause", does(Verb::Pause))
        .route("/api/jobs/{queue}/resume", does(Verb::Resume))
        .route("/api/jobs/{queue}/schedules/delete", does(Verb::DeleteSchedule))
}

async fn queues(api: Shared) -> Result<Json<Vec<JobQueueStatus>>, Refusal> {
    Ok(Json(api.registry()?.job_queues().statuses()))
}

/// The queue and the job that the path names.
struct Target {
    store: Arc<Store>,
    id: Option<i64>,
}

impl Target {
    fn id(&self) -> Result<i64, Refusal> {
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
        let watch = api.registry()?.job_queues().find(&queue)?;
        if !watch.is_operable() {
            let message = format!(
                "job queue {queue:?} gives only the counts in /api/jobs; to list and change its \
                 jobs, its JobQueue must implement `as_admin`"
            );
            return Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, "unsupported", message));
        }
        let mut stores = api.stores.0.lock();
        let store = stores.entry(queue).or_insert_with(|| Arc::new(Store::new(watch)));
        Ok(Self { store: Arc::clone(store), id })
    }
}
