//! Whole fleets with no database and no threads, in virtual time.

mod budgets;
mod memory;
mod pairs;
mod rollouts;
mod simulation;
mod world;
