//! The routes under `/api/jobs`.

pub(super) mod change;
pub(super) mod read;
mod target;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Json, Router};

use self::change::Verb;
use super::api::{Api, Shared};
use super::refusal::Refusal;
use crate::JobQueueStatus;

pub(super) fn routes() -> Router<Arc<Api>> {
    let does = |verb| {
        post(move |api, role, target, request| change::apply(verb, api, role, target, request))
    };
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
    Ok(Json(api.parts()?.monitor.queues.statuses()))
}
