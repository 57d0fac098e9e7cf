//! Alerts as JSON, for the user's own receiver.

use jiff::Timestamp;
use serde::Serialize;

use super::endpoint::{Endpoint, sign};
use crate::alerts::notify::channel::{Channel, Failure, Labels, Message, News};

/// The most alerts in one request.
const BATCH: usize = 32;

pub(super) struct Webhook {
    pub(super) endpoint: Endpoint,
    pub(super) secret: Option<String>,
    pub(super) labels: Labels,
}

#[derive(Serialize)]
struct Body<'a> {
    labels: &'a Labels,
    alerts: &'a [News],
    missed: u64,
}

impl Channel for Webhook {
    fn fit(&self, _: &[News]) -> usize {
        BATCH
    }

    fn deliver(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let body = Body { labels: &self.labels, alerts: message.news, missed: message.missed };
        let body =
            serde_json::to_string(&body).map_err(|error| Failure::lasting(error.to_string()))?;
        let mut headers = Vec::new();
        if let Some(secret) = &self.secret {
            let now = Timestamp::now().as_second();
            headers.push(("X-Millpond-Timestamp", now.to_string()));
            headers.push(("X-Millpond-Signature", sign(secret, &format!("{now}.{body}"))));
        }
        self.endpoint.post(&[], &headers, &body)?.verdict
    }
}
