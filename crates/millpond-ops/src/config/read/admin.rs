//! `[admin]` and `[history]`.

use std::net::{Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use super::{Field, Reader};
use crate::config::problem::is_hidden;
use crate::config::suggest::{among, fold};
use crate::config::{AdminConfig, Config};
use crate::loopback::is_loopback;

pub(super) fn admin(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    if cfg!(not(feature = "admin")) {
        let problem = "this build has no admin server; turn on the feature `admin` of millpond-ops";
        return reader.refuse(table, problem);
    }
    let before = reader.count();
    let mut admin = AdminConfig::default();
    let fields = reader.table(table);
    for field in &fields {
        match field.key {
            "listen" => admin.listen = reader.optional(field, address).unwrap_or(admin.listen),
            "token_env" => admin.token_env = reader.optional(field, variable),
            "read_token_env" => admin.read_token_env = reader.optional(field, variable),
            "hosts" => {
                let items = reader.list(field);
                admin.hosts = items.iter().filter_map(|item| reader.value(item, host)).collect();
            }
            _ => reader.unknown(field, advice),
        }
    }
    if let Some(field) = fields.iter().find(|field| field.key == "read_token_env")
        && admin.token_env.is_some()
        && admin.read_token_env == admin.token_env
    {
        reader.refuse(field, "the read token would allow changes; name another variable");
    }
    let has_token = admin.token_env.is_some() || admin.read_token_env.is_some();
    let is_open = !has_token && !is_loopback(&admin.listen.ip().to_string());
    if is_open && reader.count() == before {
        reader.refuse(
            fields.iter().find(|field| field.key == "listen").unwrap_or(table),
            "listening beyond loopback needs a token; set token_env, or listen on 127.0.0.1",
        );
    }
    config.admin = Some(admin);
}

pub(super) fn history(reader: &mut Reader, table: &Field<'_>, config: &mut Config) {
    for field in reader.table(table) {
        match field.key {
            "file" => config.history_file = reader.optional(&field, path),
            _ => reader.unknown(&field, |key| among(key, &["file"])),
        }
    }
}

fn advice(key: &str) -> String {
    match fold(key).as_str() {
        "token" | "password" | "secret" | "apikey" => {
            "secrets stay out of the config; name an environment variable in `token_env`".into()
        }
        "port" | "host" | "address" | "addr" | "bind" => {
            "unknown key; write address and port in `listen`, as in \"127.0.0.1:7878\"".into()
        }
        _ => among(key, &["listen", "token_env", "read_token_env", "hosts"]),
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let numeric = match text.split_once(':') {
        Some((host, port)) if host.eq_ignore_ascii_case("localhost") => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    numeric.parse().map_err(|_| match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => {
            format!("a port alone does not say who may connect; write \"127.0.0.1:{port}\"")
        }
        Err(_) => "expected an IP address and a port, as in \"127.0.0.1:7878\"".into(),
    })
}

/// Capitals only, which also turns away most tokens pasted here by mistake.
pub(super) fn variable(text: &str) -> Result<String, String> {
    let is_name = text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    is_name.then(|| text.into()).ok_or_else(|| {
        "expected the name of an environment variable, in capitals and with no `$`, such as \
         MY_SECRET; the value itself stays out of the config"
            .into()
    })
}

fn host(text: &str) -> Result<String, String> {
    let is_name = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let address = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let is_bare =
        is_name && !text.is_empty() || address.is_some_and(|it| it.parse::<Ipv6Addr>().is_ok());
    is_bare.then(|| text.to_ascii_lowercase()).ok_or_else(|| {
        "expected host names with no scheme, port or wildcard, as in [\"orders.internal\"]".into()
    })
}

pub(super) fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() {
        Err("the path is empty; give one, or leave the key out".into())
    } else if text.contains(is_hidden) {
        Err("the path has a control character; put a path with `\\` in single quotes".into())
    } else {
        Ok(text.into())
    }
}
