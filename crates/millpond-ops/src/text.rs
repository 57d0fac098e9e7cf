//! Figures to about three digits, with their units. The `millpond` command uses them too, and they
//! change with any release.

pub use crate::settings::show_setting;

/// `1234`, `56.7`, `0.89`.
pub fn number(value: f64) -> String {
    let scale = match value.abs() {
        100.0.. => 1.0,
        10.0.. => 10.0,
        _ => 100.0,
    };
    // Adding zero takes the sign off a negative zero.
    ((value * scale).round() / scale + 0.0).to_string()
}

/// `1 task`, `2 tasks`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `12.5/s`.
pub fn rate(per_second: f64) -> String {
    format!("{}/s", number(per_second))
}

/// `850µs`, `12.5ms`, `3s`, `1m 30s`, `2h 5m`, `3d`.
pub fn seconds(seconds: f64) -> String {
    const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];
    for pair in UNITS.windows(2) {
        let ((large, large_unit), (small, small_unit)) = (pair[0], pair[1]);
        let (smalls, per_large) = ((seconds / small as f64).round() as u64, large / small);
        match (smalls / per_large, smalls % per_large) {
            (0, _) => {}
            (whole, 0) => return format!("{whole}{large_unit}"),
            (whole, rest) => return format!("{whole}{large_unit} {rest}{small_unit}"),
        }
    }
    match seconds {
        0.0 | 0.9995.. => format!("{}s", number(seconds)),
        0.000_999_5.. => format!("{}ms", number(seconds * 1e3)),
        _ => format!("{}µs", number(seconds * 1e6)),
    }
}

/// `66.7%`, from a share of 1.
pub(crate) fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share))
}
