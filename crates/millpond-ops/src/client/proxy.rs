//! Which proxy a URL goes through, by curl's rules.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use ureq::{Proxy, ProxyProtocol};

use crate::loopback::is_loopback;

/// The error names the variable, and not its value, which may hold a password.
pub(super) fn choose(
    url: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, String> {
    let first_set = |names: &[&'static str]| {
        let mut values =
            names.iter().filter_map(|name| Some((*name, variable(name)?.trim().to_owned())));
        values.find(|(_, value)| !value.is_empty())
    };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    let is_excepted =
        first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| lists(&list, host));
    // A proxy's loopback is not ours.
    let is_local = is_loopback(host) || host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
    if is_excepted || is_local {
        return Ok(None);
    }
    // `HTTP_PROXY` is left out, because under CGI a caller can set it with a header.
    let names: &[&str] = match url.scheme_str() {
        Some("https") => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let Some((name, value)) = first_set(names) else { return Ok(None) };
    let is_http =
        |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let proxy = Proxy::new(&value).ok().filter(is_http);
    proxy
        .map(Some)
        .ok_or_else(|| format!("the variable {name} does not name an http or https proxy"))
}

/// Whether a `no_proxy` list covers a host: by its domain, its address or its network.
fn lists(list: &str, host: &str) -> bool {
    let covers = |entry: &str| match host.parse::<IpAddr>() {
        Ok(address) => {
            entry.parse() == Ok(address)
                || entry.parse().is_ok_and(|net: IpNet| net.contains(&address))
        }
        Err(_) => {
            let domain = format!(".{}", entry.trim_matches('.')).to_ascii_lowercase();
            format!(".{host}").to_ascii_lowercase().ends_with(&domain)
        }
    };
    list == "*" || list.split([',', ' ']).any(covers)
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn the_variables_are_read_as_curl_reads_them() {
        for (url, variables, chosen) in [
            ("http://a.test", "HTTPS_PROXY=p", ""),
            ("https://a.test", "HTTPS_PROXY=p", "p"),
            ("https://a.test", "http_proxy=p", ""),
            ("http://a.test", "HTTP_PROXY=p", ""),
            ("http://a.test", "ALL_PROXY=q;http_proxy=http://p:3128/", "p"),
            ("https://a.test", "HTTPS_PROXY=q;https_proxy=p", "p"),
            ("https://a.test", "https_proxy=;all_proxy=p", "p"),
            ("https://chat.Corp.test.", "https_proxy=p;no_proxy=corp.test", ""),
            ("https://corp.test:8443", "https_proxy=p;NO_PROXY=x.test, .corp.test", ""),
            ("https://notcorp.test", "https_proxy=p;no_proxy=corp.test,", "p"),
            ("https://a.test", "https_proxy=p;no_proxy=*", ""),
            ("https://192.0.2.9", "https_proxy=p;no_proxy=192.0.2.0/28", ""),
            ("https://192.0.2.99", "https_proxy=p;no_proxy=192.0.2.0/28,2.99", "p"),
            ("https://[2001:db8::1]", "https_proxy=p;no_proxy=2001:db8::1", ""),
            ("http://localhost", "http_proxy=p", ""),
            ("http://[::ffff:127.0.0.1]", "http_proxy=p", ""),
        ] {
            let variable = |name: &str| {
                let mut pairs = variables.split(';').filter_map(|pair| pair.split_once('='));
                pairs.find(|(set, _)| *set == name).map(|(_, value)| value.to_owned())
            };
            let proxy = choose(&url.parse().unwrap(), variable).unwrap();
            assert_eq!(
                proxy.as_ref().map_or("", |proxy| proxy.host()),
                chosen,
                "{url} {variables}"
            );
        }
    }
}
