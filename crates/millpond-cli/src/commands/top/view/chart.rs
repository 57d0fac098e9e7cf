//! The last two minutes, as charts with their present values in the legend.

use millpond_ops::{Resource, Status, Summary};
use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Axis, Block, Chart, Dataset, GraphType, Widget};

use super::{BOLD, PLAIN, Sheet, line};
use crate::commands::top::feed::CHART_SECONDS;
use crate::show::figures::{goodput, number, optional, rate, seconds};

const HEIGHT: u16 = 8;
const LEAST_WIDTH: u16 = 39;
/// The look of a chart's first and second series. Their marks tell them apart without colour.
const PENS: [(Marker, &str, Style); 2] = [
    (Marker::Dot, "•", Style::new().fg(Color::Magenta)),
    (Marker::Braille, "⠤", Style::new().fg(Color::Cyan)),
];

type Figure = fn(&Summary) -> Option<f64>;

struct Plot {
    title: &'static str,
    show: fn(f64) -> String,
    /// The top of the axis while the values are all below it.
    least_top: f64,
    series: [(&'static str, Figure); 2],
}

fn plots(resource: Resource, is_adaptive: bool) -> [Plot; 6] {
    let is_pool = resource == Resource::Pool;
    let counts = |title, show, series| Plot { title, show, least_top: 2.0, series };
    let times = |title, series| Plot { title, show: seconds, least_top: 0.001, series };
    let used: Figure = |s| Some(s.mean_busy_threads);
    let room: Figure = |s| Some(s.gauges.limit()? as f64);
    let alive: Figure = |s| Some(s.gauges.threads as f64);
    [
        counts(
            if is_pool { "Tasks" } else { "Requests" },
            rate as fn(f64) -> String,
            [("in", |s| Some(s.arrival_rate)), ("goodput", |s| Some(goodput(s)))],
        ),
        if is_pool {
            let bound = if is_adaptive { ("limit", room) } else { ("alive", alive) };
            counts("Threads", number, [bound, ("busy", used)])
        } else {
            counts("Permits", number, [("limit", room), ("held", used)])
        },
        counts(
            "Queue",
            number,
            [
                ("blocked", |s| Some(s.gauges.waiters as f64).filter(|callers| *callers > 0.0)),
                ("queued", |s| Some(s.gauges.queued as f64)),
            ],
        ),
        counts(
            "Lost",
            rate,
            [
                ("failed", |s| per_second(s.counts.failures(), s)),
                ("unserved", |s| per_second(s.counts.turned_away() + s.counts.given_up(), s)),
            ],
        ),
        times(
            "Wait",
            [
                ("p99", |s| Some(s.queue_wait_seconds?.p99)),
                ("p50", |s| Some(s.queue_wait_seconds?.p50)),
            ],
        ),
        times(
            if is_pool { "Run" } else { "Hold" },
            [
                ("p99", |s| Some(s.run_time_seconds?.p99)),
                ("p50", |s| Some(s.run_time_seconds?.p50)),
            ],
        ),
    ]
}

fn per_second(count: u64, period: &Summary) -> Option<f64> {
    (period.seconds > 0.0).then(|| count as f64 / period.seconds)
}

pub(super) fn draw_all(status: &Status, periods: &[Summary], sheet: &mut Sheet) {
    if periods.is_empty() {
        return sheet.write([line("There is nothing to chart until the first sample.", PLAIN)]);
    }
    let across = usize::from(sheet.width() / LEAST_WIDTH).clamp(1, 3);
    for plots in plots(status.resource, status.tuning.is_some()).chunks(across) {
        let (area, out) = sheet.extend(HEIGHT);
        let areas = Layout::horizontal(vec![Constraint::Fill(1); across]).spacing(2).split(area);
        plots.iter().zip(&*areas).for_each(|(plot, area)| plot.draw(periods, *area, out));
    }
}

impl Plot {
    fn draw(&self, periods: &[Summary], area: Rect, out: &mut Buffer) {
        let strokes = self.series.map(|(_, figure)| strokes(periods, figure));
        let highest = strokes.iter().flatten().flatten().map(|(_, value)| *value);
        let top = round_up(highest.fold(self.least_top, f64::max));

        let (mut legend, mut datasets) = (Line::from(Span::styled(self.title, BOLD)), Vec::new());
        for (((label, figure), strokes), pen) in self.series.iter().zip(&strokes).zip(PENS) {
            let ((marker, mark, style), now) = (pen, periods.last().and_then(figure));
            if !strokes.is_empty() {
                let entry = format!("  {mark} {label} {}", optional(now, self.show));
                legend.push_span(Span::styled(entry, style));
            }
            let dataset =
                Dataset::default().graph_type(GraphType::Line).marker(marker).style(style);
            datasets.extend(strokes.iter().map(|points| dataset.clone().data(points)));
        }
        if datasets.is_empty() {
            legend.push_span("  none measured");
        }
        let span = f64::from(CHART_SECONDS);
        let ago = |time: f64| format!("-{}", seconds(time));
        let x = Axis::default().bounds([-span, 0.0]).labels_alignment(Alignment::Right);
        let y = Axis::default().bounds([0.0, top]);
        Chart::new(datasets)
            .block(Block::new().title(legend))
            .x_axis(x.labels([ago(span), ago(span / 2.0), "now".to_owned()]))
            .y_axis(y.labels([0.0, top / 2.0, top].map(|at| format!("{:>6}", (self.show)(at)))))
            .render(area, out);
    }
}

/// Points by their age. A second with no figure breaks the line, since it is not a zero.
fn strokes(periods: &[Summary], figure: Figure) -> Vec<Vec<(f64, f64)>> {
    let mut age = 0.0;
    let points = periods.iter().rev().map(|period| {
        let point = figure(period).map(|value| (-age, value));
        age += period.seconds;
        point
    });
    let points: Vec<_> = points.collect();
    let unbroken = points.split(Option::is_none).filter(|stroke| !stroke.is_empty());
    unbroken.map(|stroke| stroke.iter().flatten().copied().collect()).collect()
}

/// To an even first digit, so that half of it is round too.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.log10().floor());
    if value <= power { power } else { (value / power / 2.0).ceil() * 2.0 * power }
}
