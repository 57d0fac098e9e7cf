//! Figures to about three digits, with their units.

use std::time::SystemTime;

use jiff::Timestamp;
use millpond_ops::Summary;
pub(crate) use millpond_ops::text::{count, number, rate, seconds};

/// What stands for a figure that was not measured.
pub(crate) const MISSING: &str = "-";

/// `0%`, `37%`, from a share of 1.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Goodput a second. It goes by the counts, which a service of any release reports.
pub(crate) fn goodput(period: &Summary) -> f64 {
    if period.seconds > 0.0 { period.counts.goodput() as f64 / period.seconds } else { 0.0 }
}

/// `3/16`, or `3/∞` with no limit.
pub(crate) fn out_of(used: usize, limit: Option<usize>) -> String {
    limit.map_or_else(|| format!("{used}/∞"), |limit| format!("{used}/{limit}"))
}

pub(crate) fn optional(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or_else(|| MISSING.to_owned(), show)
}

/// `512 B`, `1.5 MiB`.
pub(crate) fn bytes(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog(1024);
    format!("{} {}", number(bytes as f64 / 1024_u64.pow(power) as f64), UNITS[power as usize])
}

/// `2026-03-01 14:05:09`, in UTC, as a service's logs are.
pub(crate) fn utc(time: SystemTime) -> String {
    let show = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S").to_string();
    Timestamp::try_from(time).map_or_else(|_| MISSING.to_owned(), show)
}

/// `in 5m (2026-03-01 14:05:09 UTC)` or `5m ago (…)`, by this machine's clock.
pub(crate) fn moment(time: SystemTime) -> String {
    match time.duration_since(SystemTime::now()) {
        Ok(ahead) => format!("in {} ({} UTC)", seconds(ahead.as_secs_f64().ceil()), utc(time)),
        Err(past) => {
            format!("{} ago ({} UTC)", seconds(past.duration().as_secs_f64().ceil()), utc(time))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_rounds_into_the_next_unit() {
        let times = [0.0, 0.00085, 0.0125, 0.99999, 59.7, 90.0, 3599.0, 7500.0, 259_200.0];
        let shown = ["0s", "850µs", "12.5ms", "1s", "1m", "1m 30s", "1h", "2h 5m", "3d"];
        assert_eq!(times.map(seconds), shown);
    }

    #[test]
    fn figures_keep_about_three_digits() {
        assert_eq!([1234.4, 56.74, 0.891, -0.0].map(number), ["1234", "56.7", "0.89", "0"]);
        assert_eq!([0, 1023, 3 << 19, u64::MAX].map(bytes), ["0 B", "1023 B", "1.5 MiB", "16 EiB"]);
    }
}
