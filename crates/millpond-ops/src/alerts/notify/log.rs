//! Alerts as `tracing` events. With no subscriber, warnings and critical ones go to standard error.

use super::channel::{Channel, Failure, Message};
use crate::config::printable;
use crate::{AlertState, Diagnosis, Severity};

/// The most stuck tasks that a line names.
const NAMED: usize = 5;

pub(super) struct Log;

impl Channel for Log {
    fn deliver(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        if message.missed > 0 {
            let dropped = message.missed;
            millpond::report!(warn, target: "millpond_ops::alert", dropped, "alerts came faster than the log");
        }
        for alert in message.news {
            let diagnosis = alert.diagnosis.as_ref();
            // An event's level must be a constant.
            macro_rules! log {
                ($($emit:ident)::+, $($level:ident)?) => {
                    $($emit)::+!(
                        $($level,)?
                        target: "millpond_ops::alert",
                        rule = %alert.rule,
                        name = alert.name.as_deref().map(printable),
                        state = %alert.state,
                        severity = %alert.severity,
                        figures = ?alert.figures,
                        cause = diagnosis.map(|found| found.cause.to_string()),
                        stuck = diagnosis.and_then(stuck_tasks),
                        advice = diagnosis.map(|found| printable(&found.advice)),
                        command = diagnosis.and_then(|found| found.command.as_deref()).map(printable),
                        "{}",
                        printable(&alert.summary),
                    )
                };
            }
            match (alert.state, alert.severity) {
                (AlertState::Resolved, _) | (_, Severity::Info) => log!(tracing::info,),
                (_, Severity::Warning) => log!(millpond::report, warn),
                (_, Severity::Critical) => log!(millpond::report, error),
            }
        }
        Ok(())
    }
}

/// Where no incidents are recorded, this is all that is left of them after a restart.
fn stuck_tasks(diagnosis: &Diagnosis) -> Option<String> {
    let named: Vec<String> = diagnosis.stuck.iter().take(NAMED).map(ToString::to_string).collect();
    (!named.is_empty()).then(|| printable(&named.join("; ")).to_string())
}
