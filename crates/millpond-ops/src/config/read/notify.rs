//! `[[notify]]`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::admin::variable;
use super::{Field, Reader};
use crate::Severity;
use crate::config::problem::is_hidden;
use crate::config::suggest::{among, fold};
use crate::config::{Config, NotifyConfig, Receiver, SecretUrl, Service};
use crate::config::{closest, limits, parse_duration};

const KEYS: &[&str] = &[
    "kind",
    "name",
    "url",
    "url_env",
    "secret_env",
    "severity",
    "labels",
    "labels_env",
    "timeout",
];
const SERVICES: [Service; 7] = [
    Service::Log,
    Service::Webhook,
    Service::Slack,
    Service::DingTalk,
    Service::Lark,
    Service::WeCom,
    Service::Alertmanager,
];
/// The labels that each alert brings with it.
const RESERVED: [&str; 5] = ["alertname", "rule", "pool", "severity", "event"];

pub(super) fn notify(reader: &mut Reader, list: &Field<'_>, config: &mut Config) {
    let items = reader.list(list);
    if items.len() > limits::NOTIFIERS {
        let most = limits::NOTIFIERS;
        return reader.refuse(list, format!("there are more notifiers than the limit of {most}"));
    }
    let mut entries: Vec<_> = items.iter().filter_map(|item| entry(reader, item)).collect();
    for at in 0..entries.len() {
        let taken = |name: &str, among: &[NotifyConfig]| among.iter().any(|e| e.name == name);
        if entries[at].name.is_empty() {
            let kind = entries[at].receiver.kind.name();
            let mut names = [kind.into()].into_iter().chain((2..).map(|n| format!("{kind}-{n}")));
            entries[at].name = names.find(|name| !taken(name, &entries)).unwrap_or_default();
        } else if taken(&entries[at].name, &entries[..at]) {
            let place = Field { line: entries[at].line, ..list.clone() };
            reader.refuse(&place, "another notifier has this `name`; give each its own");
        }
    }
    config.notify = entries;
}

/// Its name is empty if the document gives none.
fn entry(reader: &mut Reader, table: &Field<'_>) -> Option<NotifyConfig> {
    let before = reader.count();
    let (mut kind, mut name) = (None, None);
    let mut to = Receiver {
        kind: Service::Log,
        url: None,
        url_env: None,
        secret_env: None,
        severity: Severity::Info,
        labels: BTreeMap::new(),
        labels_env: BTreeMap::new(),
        timeout: Duration::from_secs(10),
    };
    let fields = reader.table(table);
    for field in &fields {
        match field.key {
            "kind" => kind = reader.optional(field, service),
            "name" => name = reader.optional(field, short_text),
            "url" => to.url = reader.optional(field, url),
            "url_env" => to.url_env = reader.optional(field, variable),
            "secret_env" => to.secret_env = reader.optional(field, variable),
            "severity" => to.severity = reader.optional(field, severity).unwrap_or(to.severity),
            "labels" => to.labels = labels(reader, field, short_text, &RESERVED),
            "labels_env" => to.labels_env = labels(reader, field, variable, &RESERVED),
            "timeout" => to.timeout = reader.optional(field, timeout).unwrap_or(to.timeout),
            _ => reader.unknown(field, advice),
        }
    }
    if reader.count() > before {
        return None;
    }
    // Items of a list have no line of their own.
    let place = Field { line: fields.first().unwrap_or(table).line, ..table.clone() };
    let Some(kind) = kind else {
        reader.refuse(&place, format!("`kind` is missing; the kinds are {}", kinds()));
        return None;
    };
    let receiver = Receiver { kind, ..to };
    if let Some((key, problem)) = misfit(&receiver) {
        reader.refuse(fields.iter().find(|field| field.key == key).unwrap_or(&place), problem);
    }
    Some(NotifyConfig { name: name.unwrap_or_default(), line: place.line, receiver })
}

/// The key that does not go with the others, and why.
fn misfit(to: &Receiver) -> Option<(&'static str, String)> {
    let (kind, is_log) = (to.kind.name(), to.kind == Service::Log);
    let signs = matches!(to.kind, Service::Webhook | Service::DingTalk | Service::Lark);
    let unused = [
        ("url", is_log && to.url.is_some()),
        ("url_env", is_log && to.url_env.is_some()),
        ("labels", is_log && !to.labels.is_empty()),
        ("labels_env", is_log && !to.labels_env.is_empty()),
        ("secret_env", !signs && to.secret_env.is_some()),
    ];
    if let Some((key, _)) = unused.into_iter().find(|(_, given)| *given) {
        Some((key, format!("the kind `{kind}` has no use for this; leave it out")))
    } else if to.url.is_some() && to.url_env.is_some() {
        Some(("url_env", "`url` is given too; keep one".into()))
    } else if !is_log && to.url.is_none() && to.url_env.is_none() {
        Some(("url", format!("the kind `{kind}` needs `url_env` or `url`")))
    } else {
        let twice = to.labels_env.keys().find(|label| to.labels.contains_key(*label));
        twice.map(|_| ("labels_env", "one of these is in `labels` too; keep one".into()))
    }
}

pub(super) fn labels(
    reader: &mut Reader,
    table: &Field<'_>,
    parse: fn(&str) -> Result<String, String>,
    reserved: &[&str],
) -> BTreeMap<String, String> {
    let (fields, mut labels) = (reader.table(table), BTreeMap::new());
    if fields.len() > limits::LABELS {
        reader.refuse(table, format!("there are more labels than the limit of {}", limits::LABELS));
        return labels;
    }
    for field in &fields {
        let is_name = field.key.starts_with(|c: char| c.is_ascii_alphabetic())
            && field.key.len() <= limits::NAME
            && field.key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            reader.refuse(field, "a label's name is a letter, then letters, digits or `_`");
        } else if reserved.contains(&field.key) {
            reader.refuse(field, "each alert sets this label itself; choose another name");
        } else if let Some(value) = reader.optional(field, parse) {
            labels.insert(field.key.to_owned(), value);
        }
    }
    labels
}

fn advice(key: &str) -> String {
    match fold(key).as_str() {
        "secret" | "token" | "password" | "sign" | "apikey" => {
            "secrets stay out of the config; name an environment variable in `secret_env`".into()
        }
        "type" | "platform" => "unknown key; Millpond calls this `kind`".into(),
        "webhook" | "webhookurl" | "urlkey" => {
            "unknown key; give the whole URL in `url`, or its variable in `url_env`".into()
        }
        "level" | "minseverity" => "unknown key; Millpond calls this `severity`".into(),
        _ => among(key, KEYS),
    }
}

fn kinds() -> String {
    SERVICES.map(Service::name).join(", ")
}

fn service(text: &str) -> Result<Service, String> {
    let word = fold(text);
    SERVICES.into_iter().find(|service| service.name() == word).ok_or_else(|| {
        let meant = match word.as_str() {
            "feishu" => Some("lark"),
            "ding" | "dingding" => Some("dingtalk"),
            "wechat" | "weixin" | "wechatwork" => Some("wecom"),
            _ => closest(text, SERVICES.map(Service::name)),
        };
        match meant {
            Some(meant) => format!("unknown kind; did you mean `{meant}`?"),
            None => format!("unknown kind; the kinds are {}", kinds()),
        }
    })
}

fn url(text: &str) -> Result<SecretUrl, String> {
    if text.starts_with('$') || text.contains("${") {
        return Err("placeholders are not expanded; name the variable in `url_env`".into());
    }
    #[cfg(feature = "http")]
    crate::client::check_url(text).map_err(|why| format!("the URL is not valid: {why}"))?;
    Ok(SecretUrl(text.to_owned()))
}

fn severity(text: &str) -> Result<Severity, String> {
    match fold(text).as_str() {
        "info" => Ok(Severity::Info),
        "warning" | "warn" => Ok(Severity::Warning),
        "critical" => Ok(Severity::Critical),
        _ => Err("expected info, warning or critical".into()),
    }
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse_duration(text).map_err(|error| error.to_string())?;
    let is_sane = !timeout.is_zero() && timeout <= Duration::from_secs(60);
    is_sane.then_some(timeout).ok_or_else(|| "expected more than 0 and at most 60s".into())
}

pub(super) fn short_text(text: &str) -> Result<String, String> {
    if text.contains("${") {
        Err("placeholders are not expanded; a label's variable goes in `labels_env`".into())
    } else if (1..=limits::NAME).contains(&text.chars().count()) && !text.contains(is_hidden) {
        Ok(text.into())
    } else {
        Err(format!("expected 1 to {} characters, and no control character", limits::NAME))
    }
}
