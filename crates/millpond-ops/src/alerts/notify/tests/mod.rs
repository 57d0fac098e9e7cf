//! Notifiers against receivers on loopback, with alerts made by hand and a manual clock.

mod alertmanager;
mod delivery;
mod mock;
mod services;

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::{NotifierHealth, Notifiers};
use crate::{Alert, AlertState, Config, Format, Rule, Severity};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// A test cannot safely set a variable, so it signs with one that Cargo sets.
const SIGNED: &str = "secret_env = 'CARGO_PKG_NAME'";
const SECRET: &str = env!("CARGO_PKG_NAME");

fn alert(name: &str, severity: Severity) -> Alert {
    let since = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    Alert {
        recovering: false,
        rule: Rule::QueueHigh,
        name: Some(name.into()),
        state: AlertState::Firing,
        severity,
        since,
        time: since + Duration::from_secs(90),
        summary: "190 of 200 places are taken".into(),
        figures: [("queued".into(), 190.0)].into(),
        diagnosis: None,
    }
}

fn warning(name: &str) -> Vec<Alert> {
    vec![alert(name, Severity::Warning)]
}

fn entry(kind: &str, url: &str, more: &str) -> String {
    format!(
        "[[notify]]\nkind = '{kind}'\nurl = '{url}'\nlabels.instance = 'web-1'\ntimeout = '60s'\n{more}\n"
    )
}

fn configure(notifiers: &Notifiers, text: &str) {
    let config = Config::parse(text, Format::Toml, "c").unwrap();
    notifiers.install(notifiers.prepare(&config.notify, "c").unwrap());
}

fn notifiers(text: &str) -> Notifiers {
    let notifiers = Notifiers::new(true);
    configure(&notifiers, text);
    notifiers
}

#[track_caller]
fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::park_timeout(Duration::from_millis(1));
    }
}

/// The first notifier's health, once it is as `wanted`.
#[track_caller]
fn health_when(notifiers: &Notifiers, wanted: impl Fn(&NotifierHealth) -> bool) -> NotifierHealth {
    eventually(|| Some(notifiers.health().remove(0)).filter(&wanted))
}

fn pass(notifiers: &Notifiers, seconds: u64) {
    notifiers.advance(Duration::from_secs(seconds));
}
