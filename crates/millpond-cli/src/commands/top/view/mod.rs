//! Draws the frame around either view. Colour only repeats what the words say.

mod chart;
mod detail;
mod overview;
mod sheet;

use std::time::{Duration, Instant};

use millpond_ops::{Alert, Cause, Concern, Diagnosis, Severity};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Style};
use ratatui::text::Line;

use super::app::App;
use super::feed::Snapshot;
use crate::failure::Exit;
use crate::show::figures::{bytes, count, seconds};
use crate::show::text::printable;
use crate::show::words;
use sheet::Sheet;

/// Figures older than this are marked, even while a request has yet to time out.
const FRESH: Duration = Duration::from_secs(4);
const LEAST_WIDTH: u16 = 30;
const LEAST_HEIGHT: u16 = 6;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const WARNING: Style = Style::new().fg(Color::Yellow);
const BAD: Style = Style::new().fg(Color::Red).bold();

pub(super) fn draw(frame: &mut Frame<'_>, app: &mut App, now: Instant) {
    let (area, out) = (frame.area(), frame.buffer_mut());
    if area.width < LEAST_WIDTH || area.height < LEAST_HEIGHT {
        let need = format!("Too small: top needs {LEAST_WIDTH}×{LEAST_HEIGHT}. q quits.");
        return Sheet::of(area.width, [line(need, PLAIN)]).show(0, area, out);
    }
    let warning = staleness(app, now).map(|text| line(text, BAD.reversed()));
    let banner = Sheet::of(area.width, warning);
    let banner_height = Constraint::Length(banner.height().min(area.height / 3));
    let one = Constraint::Length(1);
    let [head, stale, body, foot] =
        area.layout(&Layout::vertical([one, banner_height, Constraint::Fill(1), one]));
    banner.show(0, stale, out);

    let (selected, mut keys) = (app.position(), "q quit".to_owned());
    app.page = usize::from(body.height - 1);
    match (&app.latest, &app.opened) {
        (None, _) => Sheet::of(body.width, [line("Connecting…", PLAIN)]).show(0, body, out),
        (Some((snapshot, _)), None) => {
            overview::draw(snapshot, selected, body, out);
            keys += "  Enter open  ↑↓ select";
            keys.extend(selected.map(|at| format!("  ({} of {})", at + 1, snapshot.rows.len())));
        }
        (Some((snapshot, _)), Some(name)) => {
            let sheet = detail::describe(snapshot, name, body.width);
            let hidden = usize::from(sheet.height().saturating_sub(body.height));
            app.scroll = app.scroll.min(hidden);
            sheet.show(app.scroll, body, out);
            keys += "  Esc back  ↑↓ PgUp PgDn scroll";
            if app.scroll < hidden {
                keys += &format!("  ({} below)", count(hidden - app.scroll, "line"));
            }
        }
    }
    if banner.height() > 0 {
        out.set_style(body, PLAIN.dim());
    }
    let about = app.latest.as_ref().map(|(snapshot, _)| about(snapshot, app.opened.as_deref()));
    for (area, text) in [(head, format!("millpond top{}", about.unwrap_or_default())), (foot, keys)]
    {
        frame.render_widget(line(format!(" {text}"), PLAIN.reversed()), area);
    }
}

pub(super) fn remove_colour(buffer: &mut Buffer) {
    buffer.set_style(buffer.area, PLAIN.fg(Color::Reset).bg(Color::Reset));
}

/// All text takes this way to the screen, or that of a `Table`, and so is spelt out.
fn line(text: impl AsRef<str>, style: Style) -> Line<'static> {
    Line::styled(printable(text.as_ref()).trim_end().to_owned(), style)
}

fn staleness(app: &App, now: Instant) -> Option<String> {
    let age = now.saturating_duration_since(app.latest.as_ref()?.1);
    let why = match app.trouble {
        None if age <= FRESH => return None,
        None => "the service is slow to answer.",
        Some(Exit::Unreachable) => "the connection is lost. Trying again.",
        Some(Exit::Denied) => "access is refused. Check MILLPOND_TOKEN, and start top again.",
        Some(_) => "the service gave an error, which `millpond status` shows.",
    };
    Some(format!("STALE for {}: {why}", seconds(age.as_secs_f64().ceil())))
}

fn about(Snapshot { rows, alerts, process, .. }: &Snapshot, opened: Option<&str>) -> String {
    let troubled = rows.iter().filter(|row| row.concern() >= Concern::Warning).count();
    let parts = [
        Some(opened.map_or_else(|| format!("{troubled} in trouble"), str::to_owned)),
        Some(count(alerts.len(), "alert")),
        words::cores(process),
        process.memory_bytes.map(bytes),
    ];
    parts.into_iter().flatten().map(|part| format!(" · {part}")).collect()
}

fn style_of(concern: Concern) -> Style {
    match concern {
        Concern::Critical => BAD,
        Concern::Warning => WARNING,
        _ => PLAIN,
    }
}

fn alert(alert: &Alert) -> Line<'static> {
    line(words::alert(alert), if alert.severity == Severity::Critical { BAD } else { WARNING })
}

fn what_to_do(Diagnosis { cause, advice, .. }: &Diagnosis) -> Option<Line<'static>> {
    (*cause != Cause::Healthy).then(|| line(format!("What to do: {advice}"), BOLD))
}
