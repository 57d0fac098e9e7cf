//! Says what would otherwise pass in silence: through `tracing`, or else on standard error.

use std::io::{self, Write};

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use crate::sync::contain;

/// Whether `tracing` events on this thread go anywhere.
pub fn has_subscriber() -> bool {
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

/// Tells a subscriber of a move of an adaptive limit. It is no fault, so it stays off standard error.
pub(crate) fn limit_moved(name: &str, from: usize, to: usize, evidence: &str) {
    contain(|| tracing::info!(target: "millpond", name, from, to, evidence, "limit moved"));
}

/// Writes one line.
pub fn to_stderr(text: &str) {
    let line = format!("millpond: {}\n", printable(text));
    // If standard error is gone too, the ledger is the only witness left.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// A `tracing` event for Millpond's other crates, which goes to standard error if there is no
/// subscriber: `report!(warn, name, %error, "it failed")`. Its fields may be evaluated twice.
#[doc(hidden)]
#[macro_export]
macro_rules! report {
    (@line [$($done:tt)*] target: $target:literal, $($rest:tt)+) => {
        $crate::report!(@line [$($done)*] $($rest)+)
    };
    (@line [$($done:tt)*] $message:literal $($arguments:tt)*) => {
        $crate::log::to_stderr(&[format!($message $($arguments)*), $($done)*].concat())
    };
    (@line [$($done:tt)*] $name:ident = %$value:expr, $($rest:tt)+) => {
        $crate::report!(@line [$($done)* format!(" {}={}", stringify!($name), $value),] $($rest)+)
    };
    (@line [$($done:tt)*] $name:ident = ?$value:expr, $($rest:tt)+) => {
        $crate::report!(@line [$($done)* format!(" {}={:?}", stringify!($name), $value),] $($rest)+)
    };
    (@line [$($done:tt)*] $name:ident = $value:expr, $($rest:tt)+) => {
        $crate::report!(
            @line [$($done)* $crate::log::Field::show(&$value, stringify!($name)),] $($rest)+
        )
    };
    (@line [$($done:tt)*] %$name:ident, $($rest:tt)+) => {
        $crate::report!(@line [$($done)*] $name = %$name, $($rest)+)
    };
    (@line [$($done:tt)*] ?$name:ident, $($rest:tt)+) => {
        $crate::report!(@line [$($done)*] $name = ?$name, $($rest)+)
    };
    (@line [$($done:tt)*] $name:ident, $($rest:tt)+) => {
        $crate::report!(@line [$($done)*] $name = $name, $($rest)+)
    };
    ($level:ident, $($event:tt)+) => {{
        ::tracing::$level!($($event)+);
        if !$crate::log::has_subscriber() {
            $crate::report!(@line [] $($event)+);
        }
    }};
}

/// A plain field of [`report!`], which is shown on standard error as a subscriber would show it.
pub trait Field {
    /// ` name=value`, or nothing if there is no value.
    fn show(&self, name: &str) -> String;
}

macro_rules! fields {
    ($($plain:ty),*) => {$(
        impl Field for $plain {
            fn show(&self, name: &str) -> String {
                format!(" {name}={self:?}")
            }
        }
    )*};
}

fields!(str, String, bool, u32, u64, usize, i32, i64, f64);

impl<T: Field + ?Sized> Field for &T {
    fn show(&self, name: &str) -> String {
        T::show(self, name)
    }
}

impl<T: Field> Field for Option<T> {
    fn show(&self, name: &str) -> String {
        self.as_ref().map(|value| value.show(name)).unwrap_or_default()
    }
}

/// Spells out control characters, so that a message cannot forge a line or drive a terminal.
fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::Field;

    #[test]
    fn an_optional_field_shows_its_value_or_nothing() {
        assert_eq!(Some(7_u64).show("id"), " id=7");
        assert_eq!(Some("late").show("reason"), " reason=\"late\"");
        assert_eq!(None::<&str>.show("reason"), "");
    }
}
