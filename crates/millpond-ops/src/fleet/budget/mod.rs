//! Budgets: limits on concurrency that hold for all instances together.
//!
//! Each instance has a row for each budget. Its heartbeat writes what it wants and holds to that
//! row, and reads what it has been granted. A few times a second at most, whichever instance finds
//! it due reads all the rows and writes new grants. So the work grows only as the fleet does.
//!
//! A budget holds because no row holds less than its instance may be using, and a division raises
//! rows only by what no row holds:
//!
//! - An instance shrinks first, and only then says so, with the permits that are still out.
//! - It grows only on an answer, by which time its row has grown.
//! - It counts a lease from before it asked, and ends it early, so the row outlasts it.

mod contenders;
mod division;
mod fair;
mod lease;
mod ledger;

pub(super) use division::{budget_size, disagreement, divide};
pub(super) use lease::BudgetLease;
pub use ledger::{BudgetSummary, Division, Grant, Ledger, ShareRow};
