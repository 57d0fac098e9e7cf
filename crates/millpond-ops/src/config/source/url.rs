//! A document behind a URL.

use std::fmt;
use std::io::Read;
use std::time::Duration;

use http::{HeaderName, HeaderValue, Uri};
use millpond::BoxError;
use serde_json::Value as Json;

use super::Source;
use crate::client::{agent, check_url, describe};
use crate::config::{Format, limits};
use crate::{Error, ErrorKind};

type Headers = Vec<(String, String)>;

/// A config document of up to 1 MiB that an HTTP `GET` returns, as from Consul, Nacos or Apollo.
///
/// The URL's user, password and query, and the values of headers, stay out of its name, its
/// `Debug` form and its errors. Redirects are refused, so they reach no other host either.
///
/// ```
/// use millpond_ops::{Format, Source, UrlSource};
///
/// # let token = "";
/// let consul = UrlSource::new("http://127.0.0.1:8500/v1/kv/shop/pools?raw", Format::Toml)?
///     .header("X-Consul-Token", token);
/// assert_eq!(consul.name(), "http://127.0.0.1:8500/v1/kv/shop/pools");
/// # Ok::<(), millpond_ops::Error>(())
/// ```
///
/// It trusts the platform's certificate roots, or those in `SSL_CERT_FILE`. A user and password in
/// the URL are percent-decoded.
///
/// # Config servers
///
/// ```
/// # use millpond_ops::{Format, UrlSource};
/// # let token = "";
/// let url = "http://nacos:8848/nacos/v3/client/cs/config?dataId=pools.yaml&groupName=shop";
/// let nacos = UrlSource::new(url, Format::Yaml)?
///     .header("Authorization", format!("Bearer {token}"))
///     .json_pointer("/data/content");
///
/// let url = "http://apollo:8080/configfiles/json/shop/default/pools.yaml";
/// let apollo = UrlSource::new(url, Format::Yaml)?.json_pointer("/content");
/// # Ok::<(), millpond_ops::Error>(())
/// ```
///
/// | Server | Notes |
/// |---|---|
/// | Consul | Without `?raw` the answer is a list with the value in base64, which is refused |
/// | Nacos | The example is for Nacos 3, which turns the older paths off. Before it, use `/nacos/v1/cs/configs?dataId=…&group=…` with no pointer. Tokens expire: renew them in `headers_from` |
/// | Apollo | Use a YAML or JSON namespace, with its suffix. With an access key, compute `Authorization` and `Timestamp` in `headers_from` |
pub struct UrlSource {
    url: Uri,
    name: String,
    format: Format,
    headers: Headers,
    fresh_headers: Option<Box<dyn FnMut() -> Result<Headers, BoxError> + Send>>,
    pointer: Option<String>,
    timeout: Duration,
    agent: ureq::Agent,
}

impl UrlSource {
    /// Checks the URL, which is `http` or `https`. Nothing is fetched yet.
    pub fn new(url: impl AsRef<str>, format: Format) -> Result<Self, Error> {
        let (url, name) = check_url(url.as_ref().trim()).map_err(|why| {
            Error::new(ErrorKind::Source, format!("the config URL is not valid: {why}"))
        })?;
        Ok(Self {
            agent: agent(&url),
            url,
            name,
            format,
            headers: Vec::new(),
            fresh_headers: None,
            pointer: None,
            timeout: Duration::from_secs(5),
        })
    }

    /// Sends a header with each request. One that HTTP does not allow fails the fetch.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Asks `f` for further headers before each request: a token that expires, or a signature.
    #[must_use]
    pub fn headers_from(
        mut self,
        f: impl FnMut() -> Result<Vec<(String, String)>, BoxError> + Send + 'static,
    ) -> Self {
        self.fresh_headers = Some(Box::new(f));
        self
    }

    /// For a server that wraps the document in JSON: takes the string at this JSON Pointer, such as
    /// `/data/content` for Nacos 3 or `/content` for Apollo.
    #[must_use]
    pub fn json_pointer(mut self, pointer: impl Into<String>) -> Self {
        self.pointer = Some(pointer.into());
        self
    }

    /// The longest that a fetch may take, from connecting to the last byte; default 5 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    fn get(&mut self, limit: usize) -> Result<Vec<u8>, BoxError> {
        let mut request =
            self.agent.get(&self.url).config().timeout_global(Some(self.timeout)).build();
        let fresh = self.fresh_headers.as_mut().map(|f| f()).transpose()?.unwrap_or_default();
        for (name, value) in self.headers.iter().chain(&fresh) {
            let name = HeaderName::try_from(name).map_err(|_| "a header's name is not valid")?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("the value of the header {name} is not valid"))?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        let response = request.call().map_err(|error| describe(&error))?;
        let status = response.status().as_u16();
        if response.status().is_redirection() {
            let fix = "redirects are not followed, so give the final URL";
            return Err(format!("the server answered {status}; {fix}").into());
        }
        let mut bytes = Vec::new();
        let mut body = response.into_body().into_reader().take(limit as u64 + 1);
        body.read_to_end(&mut bytes).map_err(|error| describe(&error.into()))?;
        if bytes.len() > limit { Err(limits::too_large().into()) } else { Ok(bytes) }
    }
}

impl Source for UrlSource {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn format(&self) -> Format {
        self.format
    }

    fn fetch(&mut self) -> Result<String, BoxError> {
        match self.pointer.clone() {
            None => super::text(self.get(limits::BYTES)?),
            // Escaping makes a document longer.
            Some(pointer) => unwrap(&self.get(2 * limits::BYTES)?, &pointer),
        }
    }
}

impl fmt::Debug for UrlSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UrlSource")
            .field("name", &self.name)
            .field("format", &self.format)
            .finish_non_exhaustive()
    }
}

fn unwrap(body: &[u8], pointer: &str) -> Result<String, BoxError> {
    let answer: Json = serde_json::from_slice(body)
        .map_err(|_| format!("the answer is not JSON, so it has no {pointer:?}"))?;
    if let Some(document) = answer.pointer(pointer).and_then(Json::as_str) {
        return Ok(document.into());
    }
    // Nacos reports a failure as a code in the body.
    let code = answer["code"].as_i64().map(|code| format!(" (its code is {code})"));
    Err(format!("the answer has no text at {pointer:?}{}", code.unwrap_or_default()).into())
}
