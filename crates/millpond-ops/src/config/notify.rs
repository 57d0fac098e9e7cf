//! One `[[notify]]` entry.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::Severity;

/// An entry, and what only tells it from the others: a notifier that is renamed or moved goes on.
#[derive(Clone, Debug)]
pub(crate) struct NotifyConfig {
    pub(crate) name: String,
    pub(crate) line: usize,
    pub(crate) receiver: Receiver,
}

impl PartialEq for NotifyConfig {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.receiver) == (&other.name, &other.receiver)
    }
}

/// Who is told what, and how.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Receiver {
    pub(crate) kind: Service,
    pub(crate) url: Option<SecretUrl>,
    pub(crate) url_env: Option<String>,
    pub(crate) secret_env: Option<String>,
    pub(crate) severity: Severity,
    pub(crate) labels: BTreeMap<String, String>,
    /// From a label to the variable that holds its value.
    pub(crate) labels_env: BTreeMap<String, String>,
    pub(crate) timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Log,
    Webhook,
    Slack,
    DingTalk,
    Lark,
    WeCom,
    Alertmanager,
}

impl Service {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Webhook => "webhook",
            Self::Slack => "slack",
            Self::DingTalk => "dingtalk",
            Self::Lark => "lark",
            Self::WeCom => "wecom",
            Self::Alertmanager => "alertmanager",
        }
    }
}

/// A URL of which no part may be shown: a webhook's is its password.
#[derive(Clone, PartialEq)]
pub(crate) struct SecretUrl(pub(crate) String);

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(not shown)")
    }
}
