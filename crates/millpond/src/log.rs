//! Says what would otherwise pass in silence: through `tracing`, or else on standard error.

use std::io::{self, Write};

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use crate::sync::contain;

pub(crate) fn has_subscriber() -> bool {
    !dispatcher::get_default(Dispatch::is::<NoSubscriber>)
}

/// A subscriber is user code, so no lock may be held.
pub(crate) fn warn(text: &str) {
    if has_subscriber() {
        contain(|| tracing::warn!(target: "millpond", "{}", printable(text)));
    } else {
        to_stderr(text);
    }
}

pub(crate) fn to_stderr(text: &str) {
    let line = format!("millpond: {}\n", printable(text));
    // If standard error is gone too, the ledger is the only witness left.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Spells out control characters, so that a message cannot forge a line or drive a terminal.
fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}
