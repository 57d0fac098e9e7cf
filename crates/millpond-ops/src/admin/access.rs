//! Who may ask: the tokens, and the names that the server answers to.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode, Uri};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::{Error, ErrorKind};

const TO_ALLOW: &str = "add the name to `hosts` in the config's [admin], or pass it to Admin::host";

/// It has no `Debug`, so that nothing that holds it can print it.
pub(super) struct Token(String);

impl Token {
    /// `what` names it in messages.
    pub(super) fn new(text: &str, what: &str) -> Result<Self, Error> {
        let problem = match text.trim() {
            "" => "is empty",
            text if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
                return Ok(Self(text.to_owned()));
            }
            _ => "must be one line of printable ASCII, to fit in an HTTP header",
        };
        Err(Error::new(ErrorKind::Config, format!("{what} {problem}")))
    }

    /// `key` is the config's key that named the variable.
    pub(super) fn from_env(key: &str, variable: &str) -> Result<Self, Error> {
        let what = format!("admin.{key}: the environment variable {variable}");
        match std::env::var_os(variable) {
            Some(text) => Self::new(&text.to_string_lossy(), &what),
            None => Err(Error::new(ErrorKind::Config, format!("{what} is not set"))),
        }
    }

    fn is(&self, given: &str) -> bool {
        given.as_bytes().ct_eq(self.0.as_bytes()).into()
    }
}

/// Who is let in.
#[derive(Default)]
pub(super) struct Tokens {
    pub(super) full: Option<Token>,
    pub(super) read: Option<Token>,
    /// The program has said that callers with no token may read.
    pub(super) allows_anonymous: bool,
}

/// What one caller may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It reads all but the content of jobs, and makes dry runs.
    Reader,
    Operator,
}

pub(super) struct Access {
    tokens: Tokens,
    hosts: Vec<String>,
}

impl Access {
    pub(super) fn new(tokens: Tokens, hosts: &[String]) -> Result<Self, Error> {
        if tokens
            .full
            .as_ref()
            .zip(tokens.read.as_ref())
            .is_some_and(|(full, read)| full.is(&read.0))
        {
            let message = "the admin API's read token is its full token too; make them differ";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let hosts = hosts.iter().map(|host| {
            name_in(host.trim()).filter(|name| !name.contains('*')).ok_or_else(|| {
                let message = format!(
                    "the admin host {host:?} is not a name such as \"orders.internal\"; \
                     it takes no scheme, path or wildcard"
                );
                Error::new(ErrorKind::Config, message)
            })
        });
        Ok(Self { tokens, hosts: hosts.collect::<Result<_, _>>()? })
    }

    fn has_token(&self) -> bool {
        self.tokens.full.is_some() || self.tokens.read.is_some()
    }

    /// Whether anybody could read it, although the program has not said that they may.
    pub(super) fn is_open_by_omission(&self) -> bool {
        !self.has_token() && !self.tokens.allows_anonymous
    }

    pub(super) fn check_writable(&self, role: Role) -> Result<(), Refusal> {
        let message = match (role, &self.tokens.full) {
            (Role::Operator, _) => return Ok(()),
            (Role::Reader, Some(_)) => "this caller is read-only; a change needs the full token",
            (Role::Reader, None) => {
                "the admin API has no token for changes, so it is read-only; to allow them, set \
                 `token_env` in the config's [admin], or call Admin::token"
            }
        };
        Err(Refusal::new(StatusCode::FORBIDDEN, "read-only", message))
    }

    pub(super) fn role(&self, headers: &HeaderMap) -> Result<Role, Refusal> {
        let given = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, given) = value.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| given.trim())
        });
        let Tokens { full, read, allows_anonymous } = &self.tokens;
        let message = match given {
            _ if !self.has_token() => return Ok(Role::Reader),
            Some(given) if full.as_ref().is_some_and(|it| it.is(given)) => {
                return Ok(Role::Operator);
            }
            Some(given) if read.as_ref().is_some_and(|it| it.is(given)) => return Ok(Role::Reader),
            Some(_) => "the token is wrong",
            None if *allows_anonymous => return Ok(Role::Reader),
            None => "a token is needed; send it as `Authorization: Bearer TOKEN`",
        };
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", message))
    }

    /// Keeps out other sites' pages. One can reach us under our name, and its `Origin` then gives it
    /// away, or by pointing its own name at us (DNS rebinding), and its `Host` then does.
    pub(super) fn check_site(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        // HTTP/2 has the host in the URI. A request with neither is not from a browser.
        let hosts = uri.authority().map(Authority::to_string).into_iter();
        let hosts: Vec<_> = hosts.chain(headers.get_all(HOST).iter().map(text)).collect();
        if let Some(host) = hosts.iter().find(|host| !self.answers_to(host)) {
            return Err(foreign("Host", host));
        }
        let mut origins = headers.get_all(ORIGIN).iter().map(text);
        match origins.find(|origin| !self.trusts(origin, &hosts)) {
            Some(origin) => Err(foreign("Origin", &origin)),
            None => Ok(()),
        }
    }

    fn answers_to(&self, host: &str) -> bool {
        name_in(host).is_some_and(|name| {
            let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
            is_address || name == "localhost" || self.hosts.contains(&name)
        })
    }

    /// Being an address or `localhost` is not enough here: anybody can serve a page from one.
    fn trusts(&self, origin: &str, own: &[String]) -> bool {
        let site = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        site.is_some_and(|site| {
            own.iter().any(|host| host.eq_ignore_ascii_case(site))
                || name_in(site).is_some_and(|name| self.hosts.contains(&name))
        })
    }
}

/// The name in `name` or `name:port`, as DNS would compare it.
fn name_in(site: &str) -> Option<String> {
    let authority: Authority = site.parse().ok().filter(|_| !site.contains('@'))?;
    Some(authority.host().trim_end_matches('.').to_ascii_lowercase())
}

fn foreign(header: &str, value: &str) -> Refusal {
    let value: String = value.chars().take(100).collect();
    let message = format!("the {header} {value:?} is not allowed; if it is yours, {TO_ALLOW}");
    Refusal::new(StatusCode::FORBIDDEN, "forbidden", message)
}
