//! The one shape of every error that the API gives.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    kind: &'static str,
    message: String,
    /// What is wrong with each key or field of the request, where that is known.
    fields: BTreeMap<String, String>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, kind: &'static str, message: impl Into<String>) -> Self {
        Self { status, kind, message: message.into(), fields: BTreeMap::new() }
    }

    /// Blames one field of the request's body.
    pub(super) fn in_field(mut self, name: &str) -> Self {
        self.fields.insert(name.to_owned(), self.message.clone());
        self
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    /// Nothing was done, and the same request may work later.
    pub(super) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }

    pub(super) fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let refusal = match error.kind() {
            ErrorKind::Config | ErrorKind::Invalid => Self::invalid(message),
            ErrorKind::NotFound => Self::new(StatusCode::NOT_FOUND, "not-found", message),
            ErrorKind::Conflict => Self::new(StatusCode::CONFLICT, "conflict", message),
            ErrorKind::OutOfBounds => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "out-of-bounds", message)
            }
            ErrorKind::Source | ErrorKind::Io => Self::internal(message),
        };
        Self { fields: error.fields, ..refusal }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut body = json!({ "error": { "kind": self.kind, "message": self.message } });
        if !self.fields.is_empty() {
            body["error"]["fields"] = json!(self.fields);
        }
        let mut response = (self.status, Json(body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
