//! What an operator does to a fleet.

mod check;
mod forget;
mod plan;
mod request;

pub use forget::forget;
pub use plan::apply;
pub use request::{Canaries, FleetChange};
