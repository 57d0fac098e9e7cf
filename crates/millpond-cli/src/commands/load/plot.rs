//! A load test's figures as six charts in one SVG.

use millpond::BoxError;
use millpond_ops::{LoadReport, LoadStep, Percentiles, Sweep};
use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use crate::show::figures::{number, seconds};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: &str = "sans-serif";
/// Told apart with any colour vision.
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(204, 79, 0)];
const GRID: RGBColor = RGBColor(228, 228, 228);
const KNEE: RGBColor = RGBColor(0, 158, 115);
/// The floor of a logarithmic axis, in seconds.
const SHORTEST: f64 = 1e-6;

/// Steps are evenly spaced, so a point is a step's index and its figure.
struct Line {
    name: &'static str,
    points: Vec<(f64, f64)>,
}

fn line(report: &LoadReport, name: &'static str, of: impl Fn(&LoadStep) -> Option<f64>) -> Line {
    let points =
        report.steps.iter().enumerate().filter_map(|(i, step)| Some((i as f64, of(step)?)));
    Line { name, points: points.collect() }
}

fn percentiles(report: &LoadReport, of: fn(&LoadStep) -> Option<Percentiles>) -> Vec<Line> {
    vec![
        line(report, "p50", |step| Some(of(step)?.p50.max(SHORTEST))),
        line(report, "p95", |step| Some(of(step)?.p95.max(SHORTEST))),
        line(report, "p99", |step| Some(of(step)?.p99.max(SHORTEST))),
    ]
}

fn figures(lines: &[Line]) -> impl Iterator<Item = f64> {
    lines.iter().flat_map(|line| &line.points).map(|(_, figure)| *figure)
}

/// From zero, with room at the top for the legend.
fn linear(lines: &[Line]) -> std::ops::Range<f64> {
    0.0..figures(lines).reduce(f64::max).filter(|most| *most > 0.0).unwrap_or(1.0) * 1.35
}

pub(super) fn draw(report: &LoadReport, title: &str) -> Result<String, BoxError> {
    let mut svg = String::new();
    let sheet = SVGBackend::with_string(&mut svg, (1260, 760)).into_drawing_area();
    sheet.fill(&WHITE)?;
    let areas = sheet.margin(14, 6, 6, 6).titled(title, (FONT, 22))?.split_evenly((2, 3));

    let done = line(report, "goodput", |step| Some(step.goodput));
    let offered = line(report, "offered", |step| Some(step.offered as f64 / step.seconds));
    let rejected = line(report, "", |step| Some((step.rejected + step.out_of_time) as f64));
    let cpu = line(report, "", |step| step.cpu_cores);
    let switches = line(report, "", |step| step.context_switch_rate);
    let counted = [
        (&areas[0], "Tasks a second", vec![done, offered]),
        (&areas[3], "Rejected or expired tasks", vec![rejected]),
        (&areas[4], "CPU, in cores", vec![cpu]),
        (&areas[5], "Context switches a second", vec![switches]),
    ];
    for (area, title, lines) in counted {
        chart(area, report, title, &lines, linear(&lines), number)?;
    }
    let waits = percentiles(report, |step| step.queue_wait_seconds);
    let least = figures(&waits).reduce(f64::min).unwrap_or(SHORTEST);
    let most = figures(&waits).fold(least, f64::max);
    let decades = (least / 3.0..most * 10.0 * (most / least).powf(0.15)).log_scale();
    chart(&areas[1], report, "Queue wait (log scale)", &waits, decades, seconds)?;
    let runs = percentiles(report, |step| step.run_time_seconds);
    chart(&areas[2], report, "Run time", &runs, linear(&runs), seconds)?;

    sheet.present()?;
    drop((areas, sheet));
    Ok(svg)
}

fn chart<Y>(
    area: &Area<'_>,
    report: &LoadReport,
    title: &str,
    lines: &[Line],
    heights: Y,
    show: fn(f64) -> String,
) -> Result<(), BoxError>
where
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    let settings: Vec<_> = report.steps.iter().map(|step| report.sweep.of(step)).collect();
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 19))
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(58)
        .build_cartesian_2d(-0.5..settings.len() as f64 - 0.5, heights)?;
    let setting = |x: &f64| {
        let step = settings.get(x.round() as usize).filter(|_| (x - x.round()).abs() < 1e-6);
        step.map(usize::to_string).unwrap_or_default()
    };
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style((FONT, 15))
        .x_desc(if report.sweep == Sweep::Threads { "threads" } else { "queue capacity" })
        .x_labels(settings.len().min(11) + 1)
        .x_label_formatter(&setting)
        .y_labels(8)
        .y_label_formatter(&|y| show(*y))
        .draw()?;

    if let Some(knee) = settings.iter().position(|setting| Some(*setting) == report.knee) {
        let (x, y) = (knee as f64, chart.y_range());
        let ends = [(x, y.start), (x, y.end)];
        chart.draw_series(DashedLineSeries::new(ends, 6, 4, KNEE.stroke_width(2)))?;
        let label = Text::new("knee", (6, -18), (FONT, 15).into_font().color(&KNEE));
        chart.draw_series([EmptyElement::at(ends[0]) + label])?;
    }
    for (line, colour) in lines.iter().zip(COLOURS) {
        let stroke = colour.stroke_width(2);
        let series = LineSeries::new(line.points.iter().copied(), stroke.filled()).point_size(3);
        let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke);
        chart.draw_series(series)?.label(line.name).legend(key);
    }
    if lines.len() > 1 {
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperRight).margin(4).label_font((FONT, 15));
        legend.background_style(WHITE.mix(0.85)).draw()?;
    }
    Ok(())
}
