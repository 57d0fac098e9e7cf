//! Tasks that run again and again.

mod schedule;
mod series;

pub use schedule::Repeat;
