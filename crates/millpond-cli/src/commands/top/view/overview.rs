//! Every pool and limiter, worst first, above the job queues, the alerts and the config's health.

use millpond_ops::{Health, JobQueueStatus, Resource, Status, Summary};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use super::{BAD, BOLD, PLAIN, Sheet, WARNING, alert, line, style_of, what_to_do};
use crate::commands::top::feed::{Row, Snapshot, TREND_POINTS};
use crate::show::figures::{MISSING, goodput, optional, out_of, percent, rate, seconds};
use crate::show::text::printable;
use crate::show::{Table, jobs, words};

/// Each heading, with its rank: a narrow screen loses the highest first.
const COLUMNS: [(&str, u8); 15] = [
    ("NAME", 0),
    ("TYPE", 10),
    ("VERDICT", 0),
    (">BUSY", 2),
    (">QUEUED", 1),
    (">IN", 3),
    (">GOODPUT", 3),
    (">WASTED", 5),
    (">WAIT p99", 6),
    (">RUN p99", 9),
    (">REFUSED", 7),
    (">CANCELLED", 7),
    (">FAILED", 8),
    ("QUEUE, 1m", 4),
    ("IN, 1m", 11),
];
/// What marks the selected row.
const MARK: &str = "> ";

pub(super) fn draw(snapshot: &Snapshot, selected: Option<usize>, area: Rect, out: &mut Buffer) {
    let Snapshot { rows, alerts, .. } = snapshot;
    let mut notes = Sheet::of(area.width, health(&snapshot.health));
    let shown = alerts.len().min(usize::from(area.height / 7).max(1));
    notes.write(alerts[..shown].iter().map(alert));
    let more = alerts.len() - shown;
    notes.write((more > 0).then(|| line(format!("and {more} more, with their pools"), WARNING)));
    let queues = Sheet::of(area.width, queues(&snapshot.jobs));
    let advice = Sheet::of(area.width, advice(selected.map(|index| &rows[index])));

    let notes_height = notes.height().min(area.height / 2);
    let queues_height = queues.height().min(area.height / 4);
    let room = area.height - notes_height - queues_height;
    let for_rows = room - advice.height().min(room / 3);
    let table_height = u16::try_from(rows.len() + 1).map_or(for_rows, |all| all.min(for_rows));
    let [table_area, advice_area, queues_area, notes_area] = area.layout(&Layout::vertical([
        Constraint::Length(table_height),
        Constraint::Fill(1),
        Constraint::Length(queues_height),
        Constraint::Length(notes_height),
    ]));
    draw_table(rows, selected, table_area, out);
    advice.show(0, advice_area, out);
    queues.show(0, queues_area, out);
    notes.show(0, notes_area, out);
}

fn draw_table(rows: &[Row], selected: Option<usize>, area: Rect, out: &mut Buffer) {
    let lines = table(rows, usize::from(area.width) - MARK.len());
    let Some((titles, lines)) = lines.split_first() else { return };
    let room = usize::from(area.height.saturating_sub(1)).max(1);
    let first = selected.unwrap_or(0) / room * room;
    let lines = lines.iter().zip(rows).enumerate().skip(first).map(|(index, (text, row))| {
        match style_of(row.concern()) {
            style if Some(index) == selected => line(format!("{MARK}{text}"), style.reversed()),
            style => line(format!("  {text}"), style),
        }
    });
    let lines = [line(format!("  {titles}"), BOLD)].into_iter().chain(lines);
    lines.zip(area.rows()).for_each(|(line, row)| line.render(row, out));
}

/// With as many columns as fit.
fn table(rows: &[Row], width: usize) -> Vec<String> {
    let cells: Vec<_> = rows.iter().map(|row| cells(row, width / 3)).collect();
    let up_to = |limit: u8| {
        let mut table = Table::new(&COLUMNS.map(|(heading, _)| heading));
        for row in &cells {
            let kept = row.iter().zip(COLUMNS);
            table.row(kept.map(|(cell, (_, rank))| if rank <= limit { cell } else { "" }));
        }
        table.lines()
    };
    let fits = |lines: &Vec<String>| lines.iter().all(|line| line.trim_end().width() <= width);
    let most = COLUMNS.into_iter().fold(0, |most, (_, rank)| rank.max(most));
    (1..=most).rev().map(up_to).find(fits).unwrap_or_else(|| up_to(0))
}

fn cells(row: &Row, name_width: usize) -> [String; COLUMNS.len()] {
    let Status { name, resource, gauges, recent, .. } = &row.status;
    let measured = |figure: String| if recent.seconds > 0.0 { figure } else { MISSING.to_owned() };
    let can_fail = *resource == Resource::Pool;
    [
        shorten(&printable(name), name_width),
        resource.to_string(),
        row.verdict(),
        out_of(gauges.busy_threads, gauges.limit()),
        out_of(gauges.queued, gauges.queue_capacity),
        measured(rate(recent.arrival_rate)),
        measured(rate(goodput(recent))),
        measured(percent(recent.wasted_share())),
        optional(recent.queue_wait_seconds.map(|wait| wait.p99), seconds),
        optional(recent.run_time_seconds.map(|run| run.p99), seconds),
        measured(recent.counts.turned_away().to_string()),
        measured(recent.counts.given_up().to_string()),
        if can_fail { measured(recent.counts.failures().to_string()) } else { MISSING.to_owned() },
        sparkline(&row.trend, |period| period.mean_backlog),
        sparkline(&row.trend, |period| period.arrival_rate),
    ]
}

/// Names often differ only at one end, so the middle goes.
fn shorten(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    let (half, cuts) = (width.saturating_sub(1) / 2, || name.char_indices().map(|(at, _)| at));
    let start = cuts().take_while(|at| name[..*at].width() <= half).last().unwrap_or(0);
    let end = cuts().rev().take_while(|at| name[*at..].width() <= half).last();
    format!("{}…{}", &name[..start], &name[end.unwrap_or(name.len())..])
}

/// From zero to the highest value, or to one, so that a trickle does not look like a flood.
fn sparkline(trend: &[Summary], figure: fn(&Summary) -> f64) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let values = trend[trend.len().saturating_sub(TREND_POINTS)..].iter().map(figure);
    let top = values.clone().fold(1.0, f64::max);
    let drawn: String = values.map(|value| BARS[(value / top * 7.0).round() as usize]).collect();
    format!("{drawn:>TREND_POINTS$}")
}

/// What the diagnosis says of the selected row.
fn advice(row: Option<&Row>) -> Vec<Line<'static>> {
    let Some(row) = row else {
        return vec![line(words::NO_POOLS, PLAIN)];
    };
    let mut lines = vec![Line::default()];
    if let Some(diagnosis) = row.diagnosis() {
        lines.push(line(format!("{}: {}", diagnosis.name, diagnosis.summary), PLAIN));
        lines.extend(what_to_do(diagnosis));
    }
    lines
}

fn queues(all: &[JobQueueStatus]) -> Vec<Line<'static>> {
    let styles = [BOLD].into_iter().chain(all.iter().map(|queue| match queue.error {
        None if queue.counts.dead == 0 && !queue.counts.paused => PLAIN,
        _ => WARNING,
    }));
    let table = jobs::queues(all).lines().into_iter().zip(styles);
    let table = table.map(|(text, style)| line(format!("  {text}"), style));
    table.chain(all.iter().filter_map(jobs::unreadable).map(|why| line(why, WARNING))).collect()
}

/// Only the start of each failure, so that one leaves room for the others.
fn health(health: &Health) -> Vec<Line<'static>> {
    let failing = words::failing(health).into_iter().flat_map(|lines| lines.into_iter().take(3));
    let in_force = words::config_in_force(health).map(|text| line(text, PLAIN));
    in_force.into_iter().chain(failing.map(|text| line(text, BAD))).collect()
}
