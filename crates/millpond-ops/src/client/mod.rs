//! The HTTP client of the config source, the notifiers and the `millpond` command. It is not for
//! services, and changes with any release.

mod forward;
mod proxy;
mod url;

use std::sync::Arc;
use std::{env, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use http::{HeaderName, HeaderValue, Request, Uri};
use percent_encoding::percent_decode_str;
use ureq::config::ConfigBuilder;
use ureq::middleware::MiddlewareNext;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Error, SendBody};

pub(crate) use url::check_url;

type Config = ConfigBuilder<AgentScope>;

/// A client for the server of `url`, which trusts the platform's roots and finds its proxy as curl
/// does. It has no timeout of its own. A status of 4xx or 5xx is an error, and 3xx is a response.
///
/// It follows no redirect, which would carry headers such as `X-Consul-Token` to another host.
pub fn agent(url: &Uri) -> Agent {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is simple to build")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    let config = Agent::config_builder()
        .tls_config(tls)
        .proxy(None)
        .max_redirects(0)
        .user_agent(concat!("millpond/", env!("CARGO_PKG_VERSION")));
    let config = with_login(config, AUTHORIZATION, url);
    match proxy::choose(url, |name| env::var(name).ok()) {
        Ok(None) => config.build().into(),
        // Most proxies allow a tunnel only to port 443.
        Ok(Some(proxy))
            if url.scheme_str() == Some("http") && proxy.uri().scheme_str() != Some("https") =>
        {
            forward::agent(with_login(config, PROXY_AUTHORIZATION, proxy.uri()), url, &proxy)
        }
        Ok(Some(proxy)) => config.proxy(Some(proxy)).build().into(),
        // To go direct instead would bypass a proxy that somebody asked for.
        Err(why) => {
            let fail = move |_: Request<SendBody<'_>>, _: MiddlewareNext<'_>| {
                Err(Error::Io(io::Error::other(why.clone())))
            };
            config.middleware(fail).build().into()
        }
    }
}

/// Sends the user and password of `url`, if it has them, unless a request has that header already.
fn with_login(config: Config, header: HeaderName, url: &Uri) -> Config {
    let Some((login, _)) = url.authority().and_then(|it| it.as_str().rsplit_once('@')) else {
        return config;
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let login: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    let mut value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(login)))
        .expect("base64 is printable");
    value.set_sensitive(true);
    config.middleware(move |mut request: Request<SendBody<'_>>, next: MiddlewareNext<'_>| {
        request.headers_mut().entry(&header).or_insert_with(|| value.clone());
        next.handle(request)
    })
}

/// Why a call failed. Some of the client's own messages quote the URL or the response.
pub(crate) fn describe(error: &Error) -> String {
    match error {
        Error::StatusCode(status @ (401 | 403)) => {
            format!("the server answered {status}; check the credentials")
        }
        Error::StatusCode(status) => format!("the server answered {status}"),
        Error::Timeout(_) => "the request timed out".into(),
        Error::HostNotFound => "the host was not found".into(),
        Error::Io(error) => format!("the connection failed: {error}"),
        Error::ConnectionFailed => "the connection failed".into(),
        Error::Rustls(error) => format!("TLS failed: {error}"),
        Error::Tls(why) => format!("TLS failed: {why}"),
        Error::InvalidProxyUrl | Error::ConnectProxyFailed(_) => "the proxy failed".into(),
        _ => "the request or its answer was not valid HTTP".into(),
    }
}
