//! Counts and sizes as people type them.

use bytesize::ByteSize;
use millpond::UNBOUNDED;

fn is_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

pub(super) fn is_unbounded(text: &str) -> bool {
    is_any(text, &["unbounded", "unlimited"])
}

pub(super) fn is_none(text: &str) -> bool {
    is_any(text, &["none", "null", "off"])
}

/// Refuses a comma between digits, which groups thousands for some and starts a fraction for others.
pub(super) fn refuse_comma(text: &str) -> Result<(), String> {
    let is_comma = |w: &[u8]| w[0].is_ascii_digit() && w[1] == b',' && w[2].is_ascii_digit();
    if text.as_bytes().windows(3).any(is_comma) {
        return Err("a comma in a number is ambiguous; write 1024 or 1_024, and 1.5".into());
    }
    Ok(())
}

/// The text with no `_` or `+`, unless it is a kind of number that no key takes.
pub(super) fn plain(text: &str) -> Result<String, String> {
    refuse_comma(text)?;
    if text.starts_with('-') {
        return Err("it cannot be negative; for no limit write \"unbounded\"".into());
    }
    Ok(text.trim_start_matches('+').replace('_', ""))
}

/// What counts and sizes share: the word for no limit, and whole numbers with no unit.
fn whole(text: &str, expected: &str) -> Result<usize, String> {
    if is_unbounded(text) {
        return Ok(UNBOUNDED);
    }
    if is_none(text) {
        return Err("that could mean nothing or no limit; write 0 or \"unbounded\"".into());
    }
    let text = plain(text)?;
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .iter()
        .find_map(|(prefix, radix)| usize::from_str_radix(text.strip_prefix(prefix)?, *radix).ok());
    if let Some(n) = radix.or_else(|| text.parse().ok()) {
        return Ok(n);
    }
    // Templating tools write whole numbers as 8.0 and 1e+06.
    let n = text.parse::<f64>().ok().filter(|n| n.is_finite()).ok_or(expected)?;
    if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) {
        Err("a point before three digits is ambiguous; write a whole number, as in 1024".into())
    } else if n.fract() != 0.0 {
        Err(expected.into())
    } else if n >= UNBOUNDED as f64 {
        Err(TOO_LARGE.into())
    } else {
        Ok(n as usize)
    }
}

const TOO_LARGE: &str = "the number is too large; for no limit write \"unbounded\"";

pub(super) fn count(text: &str) -> Result<usize, String> {
    whole(text, "expected a whole number, such as 16, or \"unbounded\"")
}

pub(super) fn bytes(text: &str) -> Result<usize, String> {
    const EXPECTED: &str = "expected a size, such as 4096, \"64MiB\" or \"10 MB\"";
    match plain(text)?.parse::<ByteSize>() {
        Ok(size) if text.ends_with(char::is_alphabetic) => {
            usize::try_from(size.0).ok().filter(|n| *n != UNBOUNDED).ok_or_else(|| TOO_LARGE.into())
        }
        _ => whole(text, EXPECTED),
    }
}

/// In the largest unit that loses nothing.
pub(super) fn show_bytes(n: usize) -> String {
    let units = [
        ("GiB", 1 << 30),
        ("GB", 1_000_000_000),
        ("MiB", 1 << 20),
        ("MB", 1_000_000),
        ("KiB", 1 << 10),
    ];
    match units.iter().find(|(_, size)| n > 0 && n.is_multiple_of(*size)) {
        Some((unit, size)) => format!("{}{unit}", n / size),
        None => n.to_string(),
    }
}

/// A part from 0 to 1, from `80%`. It is `None` if the text has no percent sign.
pub(super) fn percentage(text: &str) -> Option<Result<f64, String>> {
    let percent = text.strip_suffix('%')?.trim();
    Some(refuse_comma(percent).and_then(|()| match percent.parse::<f64>() {
        Ok(percent @ 0.0..=100.0) => Ok(percent / 100.0),
        _ => Err("expected a percentage from 0% to 100%".into()),
    }))
}
