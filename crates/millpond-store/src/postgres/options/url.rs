//! Splits a `postgres://` URL into options. No error repeats a part that might be the password.

use percent_encoding::percent_decode_str;

use super::known;
use crate::Error;

pub(super) const ORIGIN: &str = "the database's URL";

/// The options in the order of the URL.
pub(super) fn parse(url: &str) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let Some(("postgres" | "postgresql", rest)) = url.trim().split_once("://") else {
        return Err(invalid("must begin with postgres://"));
    };
    if rest.contains("%00") || rest.contains('\0') {
        return Err(invalid("must not hold %00"));
    }
    let (login, rest) = split_login(rest);
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err(unclear());
    }
    let (hosts, ports): (Vec<&str>, Vec<&str>) =
        authority.split(',').map(split_port).collect::<Result<_, _>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty()).map(Ok);
    let parameters = query.split('&').filter(|pair| !pair.is_empty()).map(parameter);
    given
        .chain(parameters)
        .map(|option| option.map(|(key, value)| (key, percent_decode_str(value).collect())))
        .collect()
}

/// Replaces a complaint about `url` if a password with a `/` in it may have spilled into the query,
/// because the complaint might then quote a part of it.
pub(in crate::postgres) fn hide_password(url: &str, error: Error) -> Error {
    let rest: &str = url.split_once("://").map_or("", |(_, rest)| split_login(rest).1);
    let has_stray_at = |pair: &str| pair.contains('@') && !is_parameter(pair);
    match rest.split_once('?') {
        Some((_, query)) if query.split('&').any(has_stray_at) => unclear(),
        _ => error,
    }
}

/// Parts `user:password` from what follows its `@`. The password may hold `?` and `@` unescaped.
fn split_login(url: &str) -> (&str, &str) {
    let before_path: &str = &url[..url.find('/').unwrap_or(url.len())];
    let mut marks = before_path.match_indices('?').map(|(at, _)| at);
    let query: Option<usize> = marks.find(|at| is_parameter(&url[at + 1..]));
    match before_path[..query.unwrap_or(before_path.len())].rfind('@') {
        Some(at) => (&url[..at], &url[at + 1..]),
        None => ("", url),
    }
}

fn is_parameter(text: &str) -> bool {
    parameter(&text[..text.find('&').unwrap_or(text.len())]).is_ok()
}

/// Parts `name:port` or `[address]:port`. Either may be empty.
fn split_port(host: &str) -> Result<(&str, &str), Error> {
    let Some(bracketed) = host.strip_prefix('[') else {
        return Ok(host.split_once(':').unwrap_or((host, "")));
    };
    let parts = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    parts.ok_or_else(|| invalid("has an IPv6 address that is not written as [::1]:5432"))
}

fn parameter(pair: &str) -> Result<(&'static str, &str), Error> {
    let (key, value) =
        pair.split_once('=').ok_or_else(|| invalid("has a parameter with no value"))?;
    match (&*percent_decode_str(key).decode_utf8_lossy(), value) {
        // libpq takes JDBC's spelling, and an old one of its own.
        ("ssl", "true") | ("requiressl", "1") => Ok(("sslmode", "require")),
        ("requiressl", "0") => Ok(("sslmode", "prefer")),
        ("ssl" | "requiressl", _) => Err(invalid("has an unclear `ssl` parameter; use `sslmode`")),
        (key, _) => match known(key) {
            Some(key) => Ok((key, value)),
            None => Err(invalid(&format!("has the unknown parameter `{}`", key.escape_debug()))),
        },
    }
}

fn unclear() -> Error {
    invalid("is unclear; write / as %2F in a password, and @ as %40 in a database's name")
}

fn invalid(problem: &str) -> Error {
    super::invalid(format!("{ORIGIN} {problem}"))
}
