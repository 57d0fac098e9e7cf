//! The console's files, from the binary. They hold no data, so they need no token.

use axum::extract::{Path, RawQuery};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};

use super::refusal::Refusal;

/// Nothing inline, nothing from elsewhere, no framing, and no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        &[$($(($name, $media_type, include_str!(concat!("../../console/", $name))),)+)+]
    };
}

/// The name, media type and text of each.
const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8":
        "base.css", "chart.css", "editor.css", "frame.css", "inspect.css", "jobs.css", "parts.css",
        "views.css";
    "text/javascript; charset=utf-8":
        "account.js", "actions.js", "address.js", "api.js", "boot.js", "chart.js", "charts.js",
        "dialog.js", "dom.js", "draft.js", "editor.js", "executor.js", "feed.js", "fleet.js",
        "format.js", "incident.js", "incidents.js", "job-actions.js", "job-feeds.js",
        "job-parts.js", "job.js", "jobs.js", "main.js", "overview.js", "parts.js", "permits.js",
        "pool.js", "queue.js", "revisions.js", "settings.js", "sign-in.js", "stacks.js", "store.js",
        "tasks.js", "tuning.js", "verdict.js";
};

/// The page, or with `?file=NAME` a file that it links to.
///
/// Under a prefix, `/prefix` and `/prefix/` both arrive here as `/`. A relative path would lead
/// outside the prefix from the first, but a bare query leads back here from both.
pub(super) async fn page(RawQuery(query): RawQuery) -> Response {
    let name = query.as_deref().and_then(|query| query.strip_prefix("file="));
    serve(name.unwrap_or("index.html"))
}

pub(super) async fn file(Path(name): Path<String>) -> Response {
    serve(&name)
}

fn serve(name: &str) -> Response {
    let Some(&(_, media_type, text)) = FILES.iter().find(|(known, ..)| *known == name) else {
        let message = "the console has no such file";
        return Refusal::new(StatusCode::NOT_FOUND, "not-found", message).into_response();
    };
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
    ];
    (headers, text).into_response()
}
