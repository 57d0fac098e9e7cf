//! Prometheus's Alertmanager, which wants the state of things and not the news.
//!
//! Labels are an alert's identity there. What fires is sent again and again with an end a little way
//! off, so that it ends by itself if this process dies.
//!
//! What fires is resent every 30 s. The annotations are `summary`, each figure, and the diagnosis
//! as `cause`, `description`, `advice` and `command`. The label `pool` also names a limiter. An
//! event, such as a change, has its time in the label `event`, and ends after ten minutes.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use http::Uri;
use jiff::Timestamp;
use serde::Serialize;

use super::endpoint::Endpoint;
use super::words::trouble;
use crate::alerts::notify::channel::{Channel, Failure, Labels, Message, News, Pace};
use crate::{Alert, AlertState};

const RESEND: Duration = Duration::from_secs(30);
/// Outlasts the longest wait between attempts, and a timeout.
const FIRING_LASTS: Duration = Duration::from_secs(180);
/// Outlasts Alertmanager's default `group_interval`, or the event might never be passed on.
const EVENT_LASTS: Duration = Duration::from_secs(600);
const PATH: &str = "/api/v2/alerts";

pub(super) struct Alertmanager {
    endpoint: Endpoint,
    labels: Labels,
    /// What it may believe to be firing.
    open: BTreeMap<Labels, Posted>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Posted {
    labels: Labels,
    annotations: Labels,
    #[serde(with = "crate::time")]
    starts_at: SystemTime,
    #[serde(with = "crate::time")]
    ends_at: SystemTime,
}

impl Alertmanager {
    /// `endpoint` may be the server's own address, or that of its API.
    pub(super) fn new(mut endpoint: Endpoint, labels: Labels) -> Result<Self, http::Error> {
        let base = endpoint.url.path().trim_end_matches('/').trim_end_matches(PATH);
        let query = endpoint.url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let path = format!("{base}{PATH}{query}");
        let mut parts = endpoint.url.into_parts();
        parts.path_and_query = Some(path.try_into()?);
        endpoint.url = Uri::from_parts(parts)?;
        Ok(Self { endpoint, labels, open: BTreeMap::new() })
    }

    fn posted(&self, alert: &Alert, now: SystemTime) -> Posted {
        let rule = alert.rule.to_string();
        let words = rule.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
        let mut labels = self.labels.clone();
        labels.insert("alertname".into(), format!("Millpond{}", words.collect::<String>()));
        labels.insert("severity".into(), alert.severity.to_string());
        labels.insert("rule".into(), rule);
        let subject = if alert.rule.is_for_jobs() { "queue" } else { "pool" };
        labels.extend(alert.name.clone().map(|name| (subject.into(), name)));
        if alert.state == AlertState::Event {
            // Or a second change would pass for the first, and nobody would be told.
            let time = Timestamp::try_from(alert.time).unwrap_or_default();
            labels.insert("event".into(), format!("{time:.6}"));
        }

        let mut annotations: Labels =
            alert.figures.iter().map(|(key, value)| (key.clone(), value.to_string())).collect();
        annotations.insert("summary".into(), alert.summary.clone());
        if let Some(found) = trouble(alert) {
            annotations.insert("cause".into(), found.cause.to_string());
            annotations.insert("description".into(), found.summary.clone());
            annotations.insert("advice".into(), found.advice.clone());
            annotations.extend(found.command.clone().map(|command| ("command".into(), command)));
        }

        // It refuses an end before the start, as a step of the clock could give.
        let starts_at = alert.since.min(now);
        let ends_at = match alert.state {
            AlertState::Firing => now + FIRING_LASTS,
            AlertState::Resolved => alert.time.clamp(starts_at, now),
            AlertState::Event => now + EVENT_LASTS,
        };
        Posted { labels, annotations, starts_at, ends_at }
    }
}

impl Channel for Alertmanager {
    fn pace(&self) -> Pace {
        Pace { resend: Some(RESEND), ..Pace::default() }
    }

    fn fit(&self, waiting: &[News]) -> usize {
        waiting.len()
    }

    fn deliver(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let now = SystemTime::now();
        let keyed = |posted: Posted| (posted.labels.clone(), posted);
        let firing: BTreeMap<_, _> =
            message.firing.iter().map(|alert| keyed(self.posted(alert, now))).collect();
        // Each word on an alert replaces the one before. Whatever no longer fires is ended, even if
        // its "resolved" was lost or its severity, and so its identity, has changed.
        let ended = |posted: Posted| Posted { ends_at: now.max(posted.starts_at), ..posted };
        let mut all: BTreeMap<_, _> = self.open.values().cloned().map(ended).map(keyed).collect();
        all.extend(message.news.iter().map(|alert| {
            let posted = self.posted(alert, now);
            keyed(if alert.state == AlertState::Firing { ended(posted) } else { posted })
        }));
        all.extend(firing.clone());

        let body = serde_json::to_string(&all.values().collect::<Vec<_>>())
            .map_err(|error| Failure::lasting(error.to_string()))?;
        self.endpoint.post(&[], &[], &body)?.verdict?;
        self.open = firing;
        Ok(())
    }
}
