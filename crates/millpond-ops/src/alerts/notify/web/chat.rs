//! The chat services: each one's body, signature, limits and error codes.
//!
//! A message has at most 4,000 bytes for Slack, 8,000 for DingTalk and Lark, and 2,048 for WeCom.
//! Alerts that wait share a message, worst first. DingTalk blocks a bot for ten minutes if it sends
//! over 20 messages a minute.
//!
//! Names, ids and reasons cannot mention anyone or format anything, though a chat client may still
//! make a bare URL clickable.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::endpoint::{Answer, Endpoint, sign};
use super::words::{Markup, Writer};
use crate::alerts::notify::channel::{Channel, Failure, Labels, Message, News, Pace};

#[derive(Clone, Copy)]
pub(super) enum App {
    Slack,
    DingTalk,
    Lark,
    WeCom,
}

pub(super) struct Chat {
    app: App,
    endpoint: Endpoint,
    secret: Option<String>,
    writer: Writer,
}

impl Chat {
    pub(super) fn new(
        app: App,
        endpoint: Endpoint,
        secret: Option<String>,
        labels: &Labels,
    ) -> Self {
        let writer = match app {
            App::Slack => Writer::new(Markup::Entities, 4000, labels),
            // Both take 20,000 bytes of JSON, whose escapes can double the text.
            App::DingTalk | App::Lark => Writer::new(Markup::Lookalikes, 8000, labels),
            App::WeCom => Writer::new(Markup::Lookalikes, 2048, labels),
        };
        Self { app, endpoint, secret, writer }
    }

    /// These services give their verdict as a code in the body, most often with status 200.
    fn judge(&self, answer: Answer, key: &str) -> Result<(), Failure> {
        let body: Json = serde_json::from_slice(&answer.body).unwrap_or_default();
        let says_too_many = body["msg"].as_str().is_some_and(|text| text.contains("too many"));
        let code = match body[key].as_i64() {
            Some(0) => return answer.verdict,
            Some(code) => code,
            None => {
                let why = format!("the answer has no `{key}`; check the URL and the `kind`");
                return answer.verdict.and(Err(Failure::passing(why)));
            }
        };
        let (meaning, wait) = match (self.app, code) {
            // It then blocks the bot for ten minutes.
            (App::DingTalk, 130_101 | 410_100) => (": too many messages", Some(600)),
            (App::DingTalk, 660_026) | (App::WeCom, 45_009 | 45_033) => {
                (": too many messages", Some(60))
            }
            // Lark also gives this code to a request that is malformed, which no retry would mend.
            (App::Lark, 9499) if says_too_many => (": too many messages", Some(10)),
            (App::Lark, 11_232) => (": too many messages", Some(10)),
            (_, -1) => (": it is busy", Some(0)),
            (App::DingTalk, 310_000) | (App::Lark, 19_021 | 19_022 | 19_024) => {
                ("; check `secret_env`, the clock, and the bot's keywords and addresses", None)
            }
            (App::DingTalk, 300_001 | 300_005) | (App::Lark, 19_001) | (App::WeCom, 93_000) => {
                ("; check the URL", None)
            }
            _ => ("", None),
        };
        let by_status = answer.verdict.err().and_then(|failure| failure.retry);
        Err(Failure {
            why: format!("the service answered with the code {code}{meaning}"),
            retry: wait.map(Duration::from_secs).max(by_status),
        })
    }
}

impl Channel for Chat {
    fn pace(&self) -> Pace {
        let gap = match self.app {
            App::Slack | App::Lark => Duration::from_secs(1),
            // Short of their 20 a minute.
            App::DingTalk | App::WeCom => Duration::from_secs(4),
        };
        Pace { capacity: 128, gap, worst_first: true, resend: None }
    }

    fn fit(&self, waiting: &[News]) -> usize {
        self.writer.fit(waiting)
    }

    fn deliver(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let (text, now) = (self.writer.write(message), Timestamp::now());
        let mut query = Vec::new();
        let (mut body, code) = match self.app {
            App::Slack => (
                json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}),
                None,
            ),
            App::DingTalk | App::WeCom => {
                (json!({"msgtype": "text", "text": {"content": text}}), Some("errcode"))
            }
            App::Lark => (json!({"msg_type": "text", "content": {"text": text}}), Some("code")),
        };
        match (self.app, &self.secret) {
            (App::DingTalk, Some(secret)) => {
                let now = now.as_millisecond();
                query.push(("timestamp", now.to_string()));
                query.push(("sign", sign(secret, &format!("{now}\n{secret}"))));
            }
            (App::Lark, Some(secret)) => {
                let now = now.as_second();
                body["timestamp"] = now.to_string().into();
                body["sign"] = sign(&format!("{now}\n{secret}"), "").into();
            }
            _ => {}
        }
        let answer = self.endpoint.post(&query, &[], &body.to_string())?;
        match code {
            Some(key) => self.judge(answer, key),
            None => answer.verdict,
        }
    }
}
