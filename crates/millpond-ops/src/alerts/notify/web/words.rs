//! Alerts as chat text, for someone who was just woken: what and where, then why, then what to do.
//!
//! Names, ids and reasons are anywhere in an alert's sentences, so every line is made inert whole.

use std::time::Duration;

use jiff::Timestamp;

use crate::alerts::notify::channel::{Labels, Message, News};
use crate::config::{is_hidden, show_duration};
use crate::{Alert, AlertState, Cause, Diagnosis, text};

/// Bytes in a line, so that a long name or reason leaves room for the advice.
const LINE: usize = 440;
/// Bytes in an alert that gets one line.
const BRIEF: usize = 240;
/// Bytes kept for the notes on alerts that wait or were lost.
const NOTES: usize = 140;
const GAP: &str = "\n\n";

/// How a service is kept from obeying text.
#[derive(Clone, Copy)]
pub(super) enum Markup {
    /// Slack's own escapes.
    Entities,
    /// Where there are no escapes, what starts a tag, a mention or a link is swapped for its like.
    Lookalikes,
}

pub(super) struct Writer {
    markup: Markup,
    /// Bytes for the alerts, with the gap after each.
    room: usize,
    signature: String,
}

impl Writer {
    pub(super) fn new(markup: Markup, most_bytes: usize, labels: &Labels) -> Self {
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let signature = markup.line(&format!("Millpond: {}", labels.join(", ")), BRIEF);
        Self { markup, room: most_bytes - NOTES - signature.len(), signature }
    }

    /// How many share a message: the first in full, and a line for each of the others.
    pub(super) fn fit(&self, waiting: &[News]) -> usize {
        let mut used = 0;
        let fitting = self.shortest(waiting).take_while(|part| {
            used += part.len() + GAP.len();
            used <= self.room
        });
        fitting.count()
    }

    /// The text for alerts that [`fit`](Self::fit), with as many in full as there is room for.
    pub(super) fn write(&self, message: &Message<'_>) -> String {
        let mut parts: Vec<_> = self.shortest(message.news).collect();
        let mut used: usize = parts.iter().map(|part| part.len() + GAP.len()).sum();
        for (part, alert) in parts.iter_mut().zip(message.news) {
            let full = self.full(alert);
            used = used - part.len() + full.len();
            if used > self.room {
                break;
            }
            *part = full;
        }
        if message.behind > 0 {
            parts.push(format!("Alerts still to come: {}.", message.behind));
        }
        if message.missed > 0 {
            parts.push(format!("Alerts lost since the last message: {}.", message.missed));
        }
        parts.push(self.signature.clone());
        parts.join(GAP)
    }

    fn shortest(&self, news: &[News]) -> impl Iterator<Item = String> {
        let brief = |alert: &News| {
            self.markup.line(&format!("{}. {}", heading(alert), alert.summary), BRIEF)
        };
        news.iter().take(1).map(|alert| self.full(alert)).chain(news.iter().skip(1).map(brief))
    }

    fn full(&self, alert: &Alert) -> String {
        let mut lines = vec![alert.summary.clone()];
        if let Some(found) = trouble(alert) {
            lines.push(format!("Cause ({}): {}", found.cause, found.summary));
            if !found.advice.is_empty() {
                lines.push(format!("Advice: {}", found.advice));
            }
            lines.extend(found.command.iter().map(|command| format!("Run: {command}")));
            lines.extend(found.stuck.iter().take(3).map(|task| {
                let id = task.id.as_ref().map(|id| format!(" {id:?}")).unwrap_or_default();
                let age = text::seconds(task.run_time_seconds);
                format!("Stuck for {age}: {}{id}, from {}", task.kind, task.location)
            }));
        }
        if !alert.figures.is_empty() {
            let figures =
                alert.figures.iter().map(|(key, n)| format!("{key}={}", text::number(*n)));
            lines.push(format!("Figures: {}", figures.collect::<Vec<_>>().join(", ")));
        }
        lines.extend(when(alert));

        let mut block = self.markup.line(&heading(alert), BRIEF);
        for line in lines {
            let line = self.markup.line(&line, LINE);
            if block.len() + "\n".len() + line.len() + GAP.len() <= self.room {
                block.extend(["\n", &line]);
            }
        }
        block
    }
}

/// The diagnosis, if it says anything that the reader can act on.
pub(super) fn trouble(alert: &Alert) -> Option<&Diagnosis> {
    let matters = |found: &&Diagnosis| found.cause != Cause::Healthy;
    alert.diagnosis.as_ref().filter(matters).filter(|_| alert.state != AlertState::Resolved)
}

fn heading(alert: &Alert) -> String {
    let tag = match alert.state {
        AlertState::Resolved => alert.state.to_string(),
        AlertState::Firing | AlertState::Event => alert.severity.to_string(),
    };
    let name = alert.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    format!("[{}] {name}{}", tag.to_uppercase(), alert.rule.to_string().replace('_', " "))
}

fn when(alert: &Alert) -> Option<String> {
    let time = Timestamp::try_from(alert.time).ok()?.strftime("%F %T UTC");
    let seconds = alert.time.duration_since(alert.since).unwrap_or_default().as_secs();
    let lasted = show_duration(Duration::from_secs(seconds));
    Some(match alert.state {
        AlertState::Resolved => format!("At {time}, after {lasted}"),
        AlertState::Firing if seconds > 0 => format!("At {time}, firing for {lasted}"),
        _ => format!("At {time}"),
    })
}

impl Markup {
    /// One inert line of at most `most` bytes, cut between characters and never inside an escape.
    fn line(self, text: &str, most: usize) -> String {
        let (mut line, mut cut, mut buffer) = (String::new(), 0, [0; 4]);
        for c in text.chars() {
            line += match (self, c) {
                (Self::Entities, '&') => "&amp;",
                (Self::Entities, '<') => "&lt;",
                (Self::Entities, '>') => "&gt;",
                (Self::Lookalikes, '<') => "＜",
                (Self::Lookalikes, '*') => "＊",
                (Self::Lookalikes, '~') => "～",
                (Self::Lookalikes, '(') if line.ends_with(']') => " (",
                (_, '@') => "＠",
                (_, c) if is_hidden(c) => " ",
                (_, c) => c.encode_utf8(&mut buffer),
            };
            if line.len() > most {
                line.truncate(cut);
                return line + "…";
            } else if line.len() + "…".len() <= most {
                cut = line.len();
            }
        }
        line
    }
}
