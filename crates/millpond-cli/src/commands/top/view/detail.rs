//! One pool or limiter: why it is as it is, its last minutes, its tasks and its changes.

use millpond_ops::{Revision, Status};
use ratatui::text::Line;

use super::{BOLD, PLAIN, Sheet, WARNING, alert, chart, line, style_of, what_to_do};
use crate::commands::top::feed::{Row, Snapshot};
use crate::show::figures::moment;
use crate::show::{tasks, words};

const MAX_TASKS: usize = 20;
const MAX_CHANGES: usize = 5;

pub(super) fn describe(snapshot: &Snapshot, name: &str, width: u16) -> Sheet {
    let Some(row) = snapshot.rows.iter().find(|row| row.status.name == name) else {
        return Sheet::of(width, [line(format!("The service no longer has {name}."), WARNING)]);
    };
    let mut sheet = Sheet::of(width, diagnosis(row));
    let own = snapshot.alerts.iter().filter(|alert| alert.name.as_deref() == Some(name));
    sheet.write(own.map(alert));
    sheet.write(notes(&row.status));
    sheet.write([Line::default()]);

    let Some(detail) = snapshot.detail.as_ref().filter(|detail| detail.name == name) else {
        sheet.write([line("Its charts, tasks and changes have not arrived yet.", PLAIN)]);
        return sheet;
    };
    chart::draw_all(&row.status, &detail.periods, &mut sheet);
    let sections = [
        titled(tasks::kinds(&row.status.recent, usize::MAX)),
        titled(tasks::oldest(&detail.running, MAX_TASKS)),
        changes(&detail.changes),
    ];
    for section in sections.into_iter().filter(|section| !section.is_empty()) {
        sheet.write([Line::default()].into_iter().chain(section));
    }
    sheet
}

fn diagnosis(row: &Row) -> Vec<Line<'static>> {
    let Some(diagnosis) = row.diagnosis() else { return Vec::new() };
    let since = diagnosis.since.map(|time| format!(", since {}", moment(time)));
    let heading = format!("{}: {}{}", diagnosis.name, row.verdict(), since.unwrap_or_default());
    let mut lines = vec![line(heading, style_of(row.concern()).bold())];
    lines.push(line(&diagnosis.summary, PLAIN));
    lines.extend(diagnosis.findings.iter().map(|finding| line(format!("- {finding}"), PLAIN)));
    lines.extend(what_to_do(diagnosis));
    lines
}

fn notes(status: &Status) -> impl Iterator<Item = Line<'static>> {
    let guard = status.guard.iter().flat_map(words::guard);
    guard.chain(words::warnings(status)).map(|note| line(note, WARNING))
}

fn changes(records: &[Revision]) -> Vec<Line<'static>> {
    let mut lines = vec![line("LAST CHANGES, newest first", BOLD)];
    for record in records.iter().rev().take(MAX_CHANGES) {
        let Revision { revision, trigger, time, .. } = record;
        let by = record.author.as_ref().map(|author| format!(" by {author}")).unwrap_or_default();
        lines.push(line(format!("Revision {revision}: {trigger}{by}, {}", moment(*time)), PLAIN));
        lines.extend(words::revision(record).iter().map(|fact| line(format!("  {fact}"), PLAIN)));
    }
    lines
}

fn titled(table: Vec<String>) -> Vec<Line<'static>> {
    let lines = table.into_iter().enumerate();
    lines.map(|(index, text)| line(text, if index == 0 { BOLD } else { PLAIN })).collect()
}
