//! Rates as people type them.

use super::duration;
use super::number::{is_none, is_unbounded, plain};

/// Permits a second, from `50`, `50/s`, `600 per minute` or `5/100ms`.
pub(super) fn parse(text: &str) -> Result<Option<f64>, String> {
    const EXPECTED: &str = "expected a rate, such as 50, \"50/s\" or \"600/min\", or \"none\"";
    if is_none(text) || is_unbounded(text) {
        return Ok(None);
    }
    let text = plain(text)?.to_ascii_lowercase();
    let (amount, period) =
        text.split_once('/').or_else(|| text.split_once(" per ")).unwrap_or((&text, "s"));
    let amount: f64 = amount.trim().parse().map_err(|_| EXPECTED)?;
    let period = period.trim();
    let one = if period.starts_with(char::is_alphabetic) { "1" } else { "" };
    let period = duration::parse(&format!("{one}{period}")).map_err(|_| EXPECTED)?;
    let rate = amount / period.as_secs_f64();
    if rate.is_finite() && rate > 0.0 {
        Ok(Some(rate))
    } else {
        Err("a rate is finite and above 0; for no limit write \"none\"".into())
    }
}

/// `50/s`, `2.5/s` or `100/min`: in the first unit that needs no long fraction. It parses back to `rate`.
pub(super) fn show(rate: f64) -> String {
    // Each unit, with its seconds and the fractions of a permit that it may show.
    let units = [("s", 1.0, 100.0), ("min", 60.0, 1.0), ("h", 3600.0, 1.0), ("day", 86400.0, 1.0)];
    let exact = units.into_iter().find_map(|(unit, seconds, fractions): (_, f64, f64)| {
        let amount = (rate * seconds * fractions).round() / fractions;
        (amount / seconds == rate).then(|| format!("{amount}/{unit}"))
    });
    exact.unwrap_or_else(|| format!("{rate}/s"))
}
