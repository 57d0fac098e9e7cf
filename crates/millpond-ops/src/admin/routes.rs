//! What each path gives, and which checks stand before it.

use std::num::NonZeroU32;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::access::{Access, Role};
use super::api::{Api, Name, Shared};
use super::change::{self, Verb};
use super::connection::Activity;
use super::refusal::Refusal;
use super::{console, inspect, jobs};
use crate::parts::Parts;
use crate::{Overview, Receipt, Revision, RunningTask, Status, Summary};

type Answer<T> = Result<Json<T>, Refusal>;

pub(super) fn router(parts: Weak<Parts>, access: Access) -> Router {
    let api = Arc::new(Api::new(parts, access));
    let does = |verb| post(move |api, role, name, request| apply(verb, api, role, name, request));
    // A layer covers what is above it. Pages, which need no token, belong between the two checks.
    Router::new()
        .route("/metrics", get(metrics))
        .route("/api/access", get(writable))
        .route("/api/alerts", get(alerts))
        .route("/api/fleet", get(fleet))
        .route("/api/overview", get(overview))
        .route("/api/pools/{name}", get(status))
        .route("/api/pools/{name}/series", get(series))
        .route("/api/pools/{name}/running", get(running))
        .route("/api/pools/{name}/history", get(history))
        .route("/api/pools/{name}/changes", does(Verb::Set))
        .route("/api/pools/{name}/rollback", does(Verb::Rollback))
        .route("/api/pools/{name}/pause", does(Verb::Pause))
        .route("/api/pools/{name}/resume", does(Verb::Resume))
        .merge(inspect::routes())
        .merge(jobs::routes())
        .route_layer(from_fn_with_state(Arc::clone(&api), check_token))
        .route("/", get(console::page))
        .route("/console/{name}", get(console::file))
        .fallback(no_such_path)
        .layer(from_fn_with_state(Arc::clone(&api), check_site))
        .route("/healthz", get(healthz))
        .method_not_allowed_fallback(wrong_method)
        .layer(map_response(protect))
        .with_state(api)
}

async fn check_token(api: Shared, mut request: Request, next: Next) -> Result<Response, Refusal> {
    let role = api.access.role(request.headers())?;
    request.extensions_mut().insert(role);
    Ok(next.run(request).await)
}

async fn check_site(api: Shared, request: Request, next: Next) -> Result<Response, Refusal> {
    api.access.check_site(request.uri(), request.headers())?;
    Ok(next.run(request).await)
}

async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

async fn no_such_path() -> Refusal {
    let message = "there is no such path; the API starts at /api/overview";
    Refusal::new(StatusCode::NOT_FOUND, "not-found", message)
}

async fn wrong_method(method: Method) -> Refusal {
    let message = format!("this path does not take {method}; see the Allow header");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", message)
}

/// Always 200: a broken config file is no reason to restart a service that works.
async fn healthz(api: Shared) -> impl IntoResponse {
    let healthy = api.parts().is_ok_and(|parts| parts.health().is_healthy());
    Json(json!({ "healthy": healthy }))
}

async fn metrics(api: Shared) -> Result<impl IntoResponse, Refusal> {
    let text = api.parts()?.prometheus();
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

async fn writable(Extension(role): Extension<Role>) -> impl IntoResponse {
    Json(json!({ "writable": role == Role::Operator }))
}

async fn alerts(api: Shared) -> Answer<Vec<crate::Alert>> {
    Ok(Json(api.parts()?.alerts.firing()))
}

async fn fleet(api: Shared) -> Result<impl IntoResponse, Refusal> {
    let member = api.parts()?.fleet.member().ok_or_else(|| {
        Refusal::new(StatusCode::NOT_FOUND, "not-found", "this instance is in no fleet")
    })?;
    let view = api.fleet_reads.run(move || member.view()).await;
    let json = view.unwrap_or_else(|_| Err("the fleet's database is slow to answer".into()));
    let json = json.map_err(Refusal::unavailable)?;
    Ok(([(CONTENT_TYPE, "application/json")], json.to_string()))
}

async fn overview(api: Shared) -> Answer<Overview> {
    Ok(Json(api.parts()?.overview()))
}

async fn status(api: Shared, Name(name): Name) -> Answer<Status> {
    Ok(Json(api.parts()?.catalog.entry(&name)?.status()))
}

async fn running(api: Shared, Name(name): Name) -> Answer<Vec<RunningTask>> {
    Ok(Json(api.parts()?.catalog.entry(&name)?.running()))
}

async fn history(api: Shared, Name(name): Name) -> Answer<Vec<Revision>> {
    Ok(Json(api.parts()?.history(&name)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    seconds: Option<NonZeroU32>,
    step: Option<NonZeroU32>,
}

async fn series(
    api: Shared,
    Name(name): Name,
    period: Result<Query<Period>, QueryRejection>,
) -> Answer<Vec<Summary>> {
    let Query(period) = period.map_err(|why| {
        Refusal::invalid(format!("`seconds` and `step` are whole seconds, from 1. {why}"))
    })?;
    let [length, step] = [period.seconds.map_or(300, u32::from), period.step.map_or(1, u32::from)]
        .map(|seconds| Duration::from_secs(seconds.into()));
    Ok(Json(api.parts()?.window(&name, Some(length))?.series(step)))
}

async fn apply(
    verb: Verb,
    api: Shared,
    Extension(role): Extension<Role>,
    Name(name): Name,
    request: Request,
) -> Answer<Receipt> {
    let activity = request.extensions().get::<Arc<Activity>>().cloned();
    let change = change::read(verb, name, request.into_body()).await?;
    if !change.dry_run {
        api.access.check_writable(role)?;
    }
    let _owed = activity.as_deref().map(Activity::owe_answer);
    Ok(Json(api.change_queue.apply(api.parts()?, change).await?))
}
