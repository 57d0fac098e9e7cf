//! Prints results as Markdown.

use std::iter;

use super::rounds::Results;
use super::score::{Spread, Verdict};
use crate::workload::Workload;

const VERDICT_COLUMNS: [&str; 5] = ["Measure", "Against", "Millpond", "Target", "Verdict"];

pub fn list(workloads: &[Workload]) {
    for workload in workloads {
        let names: Vec<_> = workload.contenders.iter().map(|contender| contender.name).collect();
        println!("{:<23}{}\n{:<25}{}", workload.name, workload.title, "", names.join(" "));
    }
}

/// Every contender's figures, then the subject's ratios and targets.
pub fn workload(workload: &Workload, results: &Results, verdicts: &[Verdict]) {
    let header = iter::once("Contender").chain(workload.measures.iter().map(|m| m.label));
    let rows = results.series.iter().map(|series| {
        let cells = (0..workload.measures.len()).map(|m| spread(Spread::of(series.column(m)), ""));
        iter::once(series.contender.name.to_owned()).chain(cells).collect()
    });
    table(header, rows);
    if !verdicts.is_empty() {
        println!();
        table(VERDICT_COLUMNS, verdicts.iter().map(verdict_row));
    }
    if workload.is_timed() {
        let Results { series, repeated, disturbed } = results;
        let rounds = series[0].rounds.len();
        println!(
            "\nMedian (least–most). Rounds: {rounds}; repeated for steal time: {repeated}; \
             kept though disturbed: {disturbed}."
        );
    }
}

/// All targets in one table.
pub fn summary(verdicts: &[Verdict]) {
    let targets: Vec<_> = verdicts.iter().filter(|verdict| verdict.target.is_some()).collect();
    if targets.is_empty() {
        return;
    }
    let met = targets.iter().filter(|verdict| verdict.met() == Some(true)).count();
    println!("\n### Targets: {met} of {} met\n", targets.len());
    let row = |v: &&Verdict| iter::once(v.workload.to_owned()).chain(verdict_row(v)).collect();
    table(iter::once("Workload").chain(VERDICT_COLUMNS), targets.iter().map(row));
}

fn verdict_row(verdict: &Verdict) -> Vec<String> {
    let (against, unit, relation) = match &verdict.rival {
        None => (String::new(), "", "<"),
        Some(rival) => {
            let caveat = if rival.partial { ", of those run" } else { "" };
            let name =
                if rival.name == rival.group { String::new() } else { format!(": {}", rival.name) };
            (format!("{}{caveat}{name}", rival.group), "×", "≥")
        }
    };
    let target = verdict.target.map(|to| format!("{relation} {}{unit}", (to * 1e3).round() / 1e3));
    let outcome = verdict.met().map_or("", |met| if met { "met" } else { "**missed**" });
    let result = spread(verdict.result, unit);
    vec![verdict.measure.into(), against, result, target.unwrap_or_default(), outcome.into()]
}

fn spread(Spread { least, median, most }: Spread, unit: &str) -> String {
    let range = if least == most {
        String::new()
    } else {
        format!(" ({}–{})", number(least), number(most))
    };
    format!("{}{unit}{range}", number(median))
}

/// About three significant digits.
fn number(figure: f64) -> String {
    let decimals = match figure.abs() {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{figure:.decimals$}")
}

/// Pads the cells, so that the table reads well in a terminal too.
fn table<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl Iterator<Item = Vec<String>>) {
    let header = header.into_iter().map(str::to_owned).collect();
    let mut rows: Vec<Vec<_>> = iter::once(header).chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    for row in rows {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, &w)| format!("{cell:w$}")).collect();
        println!("| {} |", cells.join(" | "));
    }
}
