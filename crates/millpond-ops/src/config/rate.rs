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
