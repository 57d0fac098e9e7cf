//! The routes that look inside a pool or a past incident. They may wait for stacks or the disk, so
//! they run off the server's threads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::routing::get;
use axum::{Json, Router};

use super::api::{Api, Name, Shared};
use super::refusal::Refusal;
use crate::assessment::assess;
use crate::parts::Parts;
use crate::{Assessment, Diagnosis, Error, ErrorKind, Incident, IncidentList, Permits, Stacks};

/// The console asks for every diagnosis each second, so those wait only briefly for their stacks.
const BRIEFLY: Duration = Duration::from_millis(300);

type Answer<T> = Result<Json<T>, Refusal>;

pub(super) fn routes() -> Router<Arc<Api>> {
    Router::new()
        .route("/api/diagnoses", get(diagnoses))
        .route("/api/pools/{name}/diagnosis", get(diagnosis))
        .route("/api/pools/{name}/stacks", get(stacks))
        .route("/api/pools/{name}/permits", get(permits))
        .route("/api/incidents", get(incidents))
        .route("/api/incidents/{id}", get(incident))
}

async fn diagnoses(api: Shared) -> Answer<Vec<Assessment>> {
    let parts = api.parts()?;
    let waiting = Arc::clone(&parts);
    let diagnosed = api.diagnoses.run(move || waiting.diagnoses(Instant::now() + BRIEFLY)).await;
    // A diagnosis without its stacks is better than none.
    let diagnoses = diagnosed.unwrap_or_else(|_| parts.diagnoses(Instant::now()));
    let statuses = Vec::from_iter(parts.catalog.entries().iter().map(|entry| entry.status()));
    Ok(Json(assess(&statuses, diagnoses, &parts.alerts.firing())))
}

async fn diagnosis(api: Shared, Name(name): Name) -> Answer<Diagnosis> {
    let parts = api.parts()?;
    let (waiting, its_name) = (Arc::clone(&parts), name.clone());
    let diagnosed = api.diagnoses.run(move || waiting.diagnose(&its_name, Parts::patience())).await;
    Ok(Json(diagnosed.unwrap_or_else(|_| parts.diagnose(&name, Instant::now()))?))
}

async fn stacks(api: Shared, Name(name): Name) -> Answer<Stacks> {
    slowly(&api, move |parts| parts.stacks(&name)).await
}

async fn permits(api: Shared, Name(name): Name) -> Answer<Permits> {
    Ok(Json(api.parts()?.catalog.entry(&name)?.permits()))
}

async fn incidents(api: Shared) -> Answer<IncidentList> {
    slowly(&api, |parts| parts.incidents.list()).await
}

async fn incident(api: Shared, Name(id): Name) -> Answer<Incident> {
    slowly(&api, move |parts| parts.incidents.read(&id)).await
}

async fn slowly<T: Send + 'static>(
    api: &Api,
    read: impl FnOnce(&Parts) -> Result<T, Error> + Send + 'static,
) -> Answer<T> {
    let parts = api.parts()?;
    match api.inspections.run(move || read(&parts)).await {
        Ok(Err(error)) if error.kind() == ErrorKind::Io => {
            Err(Refusal::unavailable(error.to_string()))
        }
        Ok(read) => Ok(Json(read?)),
        Err(_) => {
            Err(Refusal::unavailable("earlier requests for stacks or incidents are still busy"))
        }
    }
}
