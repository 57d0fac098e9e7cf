//! Posts JSON, and says what went wrong without the URL or anything that the server wrote.

use std::io::Read;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, Uri};
use jiff::fmt::rfc2822::DateTimeParser;
use ring::hmac;

use crate::alerts::notify::channel::Failure;
use crate::client::{agent, describe};

/// Bytes of an answer that are read.
const LONGEST_ANSWER: u64 = 16 << 10;

pub(super) struct Endpoint {
    pub(super) url: Uri,
    timeout: Duration,
    agent: ureq::Agent,
}

/// What the server said.
pub(super) struct Answer {
    /// What its status means.
    pub(super) verdict: Result<(), Failure>,
    pub(super) body: Vec<u8>,
}

impl Endpoint {
    pub(super) fn new(url: Uri, timeout: Duration) -> Self {
        Self { agent: agent(&url), url, timeout }
    }

    /// `query` is added to the URL's own.
    pub(super) fn post(
        &self,
        query: &[(&str, String)],
        headers: &[(&str, String)],
        json: &str,
    ) -> Result<Answer, Failure> {
        let config = self.agent.post(&self.url).config();
        let config = config.timeout_global(Some(self.timeout)).http_status_as_error(false);
        let request = config.build().header(CONTENT_TYPE, "application/json; charset=utf-8");
        let request = query.iter().fold(request, |request, (key, value)| request.query(key, value));
        let request =
            headers.iter().fold(request, |request, (key, value)| request.header(*key, value));
        let response = request.send(json).map_err(|error| Failure::passing(describe(&error)))?;

        let status = response.status().as_u16();
        let said = format!("the server answered {status}");
        let verdict = match status {
            200..=299 => Ok(()),
            300..=399 => Err(Failure::lasting(format!(
                "{said}; redirects are not followed, so give the final URL"
            ))),
            408 | 425 | 429 | 500.. => Err(Failure {
                why: said,
                retry: Some(retry_after(response.headers()).unwrap_or_default()),
            }),
            401 | 403 | 404 | 410 => {
                Err(Failure::lasting(format!("{said}; check the URL and any secret")))
            }
            _ => Err(Failure::lasting(said)),
        };
        // The status stands if the body breaks off; whoever needs the body will find it wanting.
        let mut body = Vec::new();
        let _ = response.into_body().into_reader().take(LONGEST_ANSWER).read_to_end(&mut body);
        Ok(Answer { verdict, body })
    }
}

/// HTTP allows seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        SystemTime::try_from(date).ok()?.duration_since(SystemTime::now()).ok()
    })
}

/// HMAC-SHA256, in base64.
pub(super) fn sign(key: &str, message: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    BASE64_STANDARD.encode(hmac::sign(&key, message.as_bytes()))
}
