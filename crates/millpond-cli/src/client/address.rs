//! Where the admin API is, from a URL as people type it.

use std::fmt;

use ureq::http::Uri;

const DEFAULT_PORT: u16 = 7878;

/// A scheme, a host and a mount prefix. It holds nothing secret, so messages may show it.
#[derive(Debug)]
pub(super) struct Address {
    base: String,
    pub(super) uri: Uri,
}

impl Address {
    /// The error never repeats `text`, which may hold a password.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let scheme = scheme.to_ascii_lowercase();
        if !matches!(scheme.as_str(), "http" | "https") {
            return Err("is neither http nor https");
        }
        if rest.is_empty() {
            return Err("is empty");
        }
        let uri: Uri = format!("{scheme}://{rest}").parse().map_err(|_| "is not a valid URL")?;
        let authority = uri.authority().ok_or("has no host")?;
        let host = authority.host();
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err("takes no login and no query (the token goes in MILLPOND_TOKEN)");
        }
        if host.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("has no host");
        }
        let port = match authority.port_u16() {
            Some(port) => format!(":{port}"),
            None if authority.as_str() != host => return Err("has a port that is not valid"),
            None if rest == text => format!(":{DEFAULT_PORT}"),
            None => String::new(),
        };
        let prefix = uri.path().trim_end_matches('/');
        Ok(Self { base: format!("{scheme}://{host}{port}{prefix}"), uri })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_type_it() {
        for (typed, meant) in [
            (" 127.0.0.1:9000\n", "http://127.0.0.1:9000"),
            ("localhost", "http://localhost:7878"),
            ("[::1]:9000/", "http://[::1]:9000"),
            ("HTTPS://app.example/ops/pools/#top", "https://app.example/ops/pools"),
            ("localhost.example:1/ops", "http://localhost.example:1/ops"),
        ] {
            let address = Address::parse(typed).unwrap();
            assert_eq!(address.to_string(), meant);
        }
    }

    #[test]
    fn whatever_is_accepted_reads_back_the_same() {
        let parts: Vec<_> = "http://|HTTPS://|a|localhost|127.0.0.1|[::1]|:|80|/|#|?|@|.|%| |é|[|]"
            .split('|')
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut typed = || String::from_iter((0..4).map(|_| *random.choice(&parts).unwrap()));
        let read = (0..20_000).filter_map(|_| Address::parse(&typed()).ok());
        let read: Vec<_> = read.map(|address| address.to_string()).collect();
        assert!(read.len() > 100);
        for address in read {
            assert_eq!(Address::parse(&address).unwrap().to_string(), address);
        }
    }

    #[test]
    fn what_could_reach_the_wrong_place_is_refused() {
        for typed in ["", "7878", ":7878", "a:99999", "a:x", "ftp://a", "u:p@a:1", "a?t=1", "a b"] {
            assert!(Address::parse(typed).is_err(), "{typed:?}");
        }
    }
}
