//! What a pool counts, and the plain data that it hands to readers.

mod cpu;
mod feeder;
mod histogram;
mod kinds;
mod ledger;
mod snapshot;
mod stalls;

pub(crate) use cpu::CpuMeter;
pub use feeder::Feeder;
pub(crate) use feeder::Feeders;
pub use histogram::Histogram;
pub(crate) use kinds::{Kind, Kinds};
pub use ledger::TaskStats;
pub(crate) use ledger::{FinishedRun, Ledger, OpenRun};
pub use snapshot::{KeyLoad, Snapshot, State, TenantLoad};
pub(crate) use stalls::Stalls;
