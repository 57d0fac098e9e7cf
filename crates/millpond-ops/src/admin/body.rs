//! Reads the JSON body of a request, within limits on its size and its time.

use std::time::Duration;

use axum::body::{Body, Bytes};
use http::StatusCode;
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use super::refusal::Refusal;
use crate::config::printable;

const MAX_BODY: usize = 64 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// An empty body gives the default.
pub(super) async fn read<T: DeserializeOwned + Default>(body: Body) -> Result<T, Refusal> {
    parse(&collect(body).await?)
}

async fn collect(body: Body) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("the body is larger than {} KiB", MAX_BODY / 1024);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message)
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::invalid(format!("the body could not be read: {error}"))),
        Err(_) => {
            let message = format!("the body did not arrive within {BODY_TIMEOUT:?}");
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "timeout", message))
        }
    }
}

fn parse<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    match body.trim_ascii_start().first() {
        None => Ok(T::default()),
        Some(b'{') => serde_json::from_slice(body)
            .map_err(|error| Refusal::invalid(printable(&format!("the body is wrong: {error}")))),
        // Serde would take an array as the fields in order.
        Some(_) => Err(Refusal::invalid("the body must be a JSON object, in UTF-8")),
    }
}
