//! The receivers that are reached over HTTP.

mod alertmanager;
mod chat;
mod endpoint;
mod webhook;
mod words;

use std::env::{self, VarError};

use self::alertmanager::Alertmanager;
use self::chat::{App, Chat};
use self::endpoint::Endpoint;
use self::webhook::Webhook;
use super::channel::{Channel, Labels};
use super::log::Log;
use crate::client::check_url;
use crate::config::{Receiver, Service};

/// The channel for a `[[notify]]` entry. It calls nobody. The error starts with the key at fault.
pub(super) fn open(to: &Receiver) -> Result<Box<dyn Channel>, String> {
    let secret = to.secret_env.as_ref().map(|name| variable("secret_env", name)).transpose()?;
    let chat = |app| -> Result<Box<dyn Channel>, String> {
        Ok(Box::new(Chat::new(app, endpoint(to)?, secret.clone(), &labels(to)?)))
    };
    match to.kind {
        Service::Log => Ok(Box::new(Log)),
        Service::Slack => chat(App::Slack),
        Service::DingTalk => chat(App::DingTalk),
        Service::Lark => chat(App::Lark),
        Service::WeCom => chat(App::WeCom),
        Service::Webhook => {
            Ok(Box::new(Webhook { endpoint: endpoint(to)?, secret, labels: labels(to)? }))
        }
        Service::Alertmanager => match Alertmanager::new(endpoint(to)?, labels(to)?) {
            Ok(channel) => Ok(Box::new(channel)),
            Err(error) => Err(format!("url: {error}")),
        },
    }
}

fn endpoint(to: &Receiver) -> Result<Endpoint, String> {
    let (url, _) = match (&to.url, &to.url_env) {
        (Some(url), _) => check_url(&url.0).map_err(|why| format!("url: {why}"))?,
        (None, Some(name)) => check_url(&variable("url_env", name)?).map_err(|why| {
            format!("url_env: in the environment variable {name}, the URL is not valid: {why}")
        })?,
        (None, None) => return Err("url: there is none".into()),
    };
    Ok(Endpoint::new(url, to.timeout))
}

/// Instances share a config, and without `instance` one would resolve another's alerts.
fn labels(to: &Receiver) -> Result<Labels, String> {
    let mut labels = to.labels.clone();
    for (label, name) in &to.labels_env {
        labels.insert(label.clone(), variable("labels_env", name)?);
    }
    if !labels.contains_key("instance") {
        let host = hostname::get()
            .map_err(|error| format!("labels: the host has no name ({error}); set `instance`"))?;
        labels.insert("instance".into(), host.to_string_lossy().into_owned());
    }
    Ok(labels)
}

/// Trimmed, because one that comes from a file often ends in a newline.
fn variable(key: &str, name: &str) -> Result<String, String> {
    let problem = match env::var(name) {
        Ok(value) if !value.trim().is_empty() => return Ok(value.trim().into()),
        Ok(_) => "is empty",
        Err(VarError::NotPresent) => "is not set",
        Err(VarError::NotUnicode(_)) => "is not UTF-8",
    };
    Err(format!(
        "{key}: the environment variable {name} {problem}; set it before the program starts"
    ))
}
