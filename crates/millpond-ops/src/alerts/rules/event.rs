//! A revision as an alert: who, why, old and new.

use std::collections::BTreeMap;

use crate::{Alert, AlertState, Revision, Rule, Severity, Trigger, Verdict};

/// `None` for a first revision, and for an old one whose guard has just ended.
pub(crate) fn event(record: &Revision) -> Option<Alert> {
    let (rule, severity) = match record.trigger {
        _ if record.guard.as_ref().is_some_and(|g| g.verdict != Verdict::Watching) => return None,
        Trigger::Start => return None,
        Trigger::Guard => (Rule::Revert, Severity::Warning),
        _ => (Rule::Change, Severity::Info),
    };
    let mut summary = format!("Revision {} ({})", record.revision, record.trigger);
    summary.extend(record.author.as_ref().map(|author| format!(" by {author}")));
    let changes: Vec<_> = record.differences.iter().map(ToString::to_string).collect();
    summary += &match changes.as_slice() {
        [] => " leaves every value as it was.".to_owned(),
        changes => format!(": {}.", changes.join(", ")),
    };
    summary.extend(record.reason.as_ref().map(|reason| format!(" Reason: {reason}")));

    let mut figures = BTreeMap::from([("revision".to_owned(), record.revision as f64)]);
    for change in &record.differences {
        for (side, value) in [("old", &change.old), ("new", &change.new)] {
            figures.extend(value.as_f64().map(|value| (format!("{side}_{}", change.key), value)));
        }
    }
    Some(Alert {
        recovering: false,
        rule,
        name: Some(record.name.clone()),
        state: AlertState::Event,
        severity,
        since: record.time,
        time: record.time,
        summary,
        figures,
        diagnosis: None,
    })
}
