//! Calls the admin API.

mod address;
mod trouble;

use std::env;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use ureq::http::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE};
use ureq::http::{HeaderValue, Response};
use ureq::{Agent, Body, RequestBuilder};

use crate::failure::Failure;
use crate::options::Options;
use address::Address;

const MAX_ANSWER: u64 = 64 << 20;

pub(crate) struct Client {
    agent: Agent,
    address: Address,
    authorization: Option<HeaderValue>,
    timeout: Duration,
}

/// An answer, both understood and as the server wrote it.
#[derive(Debug)]
pub(crate) struct Answer<T> {
    pub(crate) value: T,
    pub(crate) json: String,
}

/// The route of a pool or limiter, with `rest` after it.
pub(crate) fn pool_route(name: &str, rest: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("/api/pools/{}{rest}", utf8_percent_encode(name, RESERVED))
}

impl Client {
    pub(crate) fn new(options: &Options) -> Result<Self, Failure> {
        let address = Address::parse(&options.url).map_err(|why| {
            Failure::usage(format!("the address in --url or MILLPOND_URL {why}"))
                .hint("write it as 127.0.0.1:7878, or as https://host/prefix")
        })?;
        let agent = millpond_ops::client::agent(&address.uri);
        Ok(Self { agent, address, authorization: authorization()?, timeout: options.timeout })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, route: &str) -> Result<Answer<T>, Failure> {
        self.understand(self.fetch(route).map_err(|error| self.no_answer(&error))?)
    }

    pub(crate) fn post<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &Json,
    ) -> Result<Answer<T>, Failure> {
        let request = self.prepare(self.agent.post(format!("{}{route}", self.address)));
        let sent = request.header(CONTENT_TYPE, "application/json").send(body.to_string());
        self.understand(sent.and_then(read).map_err(|error| self.no_receipt(&error))?)
    }

    fn fetch(&self, route: &str) -> Result<Response<String>, ureq::Error> {
        self.prepare(self.agent.get(format!("{}{route}", self.address))).call().and_then(read)
    }

    fn prepare<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let config =
            request.config().timeout_global(Some(self.timeout)).http_status_as_error(false);
        // The server may close an idle connection just as it is used again.
        let request = config.build().header(CONNECTION, "close");
        match &self.authorization {
            Some(value) => request.header(AUTHORIZATION, value),
            None => request,
        }
    }

    fn understand<T: DeserializeOwned>(
        &self,
        response: Response<String>,
    ) -> Result<Answer<T>, Failure> {
        match serde_json::from_str(response.body()) {
            Ok(value) if response.status().is_success() => {
                Ok(Answer { value, json: response.into_body() })
            }
            _ => Err(self.wrong_answer(&response)),
        }
    }
}

fn read(response: Response<Body>) -> Result<Response<String>, ureq::Error> {
    let (head, body) = response.into_parts();
    let text = body.into_with_config().limit(MAX_ANSWER).lossy_utf8(true).read_to_string()?;
    Ok(Response::from_parts(head, text))
}

fn authorization() -> Result<Option<HeaderValue>, Failure> {
    let token = env::var_os("MILLPOND_TOKEN").unwrap_or_default();
    // A token that was read from a file ends in a newline.
    let token = token.as_encoded_bytes().trim_ascii();
    if token.is_empty() {
        return Ok(None);
    }
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", token].concat()).map_err(|_| {
        Failure::usage("MILLPOND_TOKEN holds a line break or another control character")
            .hint("set it to the token alone")
    })?;
    value.set_sensitive(true);
    Ok(Some(value))
}
