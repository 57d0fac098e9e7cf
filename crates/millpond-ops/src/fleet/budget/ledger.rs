//! What a division reads and writes.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// One budget at the start of a round.
#[derive(Clone, Debug)]
pub struct Ledger {
    /// It rises with each division.
    pub round: u64,
    /// By the store's clock.
    pub time: SystemTime,
    /// The budget in the last revision, if it was set live.
    pub set_live: Option<u32>,
    /// In any order.
    pub rows: Vec<ShareRow>,
}

/// One process's part of a budget.
#[derive(Clone, Debug, Default)]
pub struct ShareRow {
    /// The process.
    pub id: String,
    /// Its name, which a restart usually keeps.
    pub instance: String,
    /// The budget in its config.
    pub configured: u32,
    /// The part of the budget that its config gives to floors, from 0 to 1.
    pub floor_part: f64,
    /// The most that it lately wanted at once.
    pub demand: u32,
    /// The most that it may be using. It is never below `floor` or `granted`.
    pub held: u32,
    /// The most that it may use once its lease has ended.
    pub floor: u32,
    /// The share that its next renewal is told.
    pub granted: u32,
    /// The floor that its next renewal is told.
    pub granted_floor: u32,
    /// Its lease has not ended.
    pub is_live: bool,
    /// It has said that it takes no more permits.
    pub is_leaving: bool,
    /// Since its first renewal.
    pub age: Duration,
    /// Since its last renewal.
    pub silence: Duration,
    /// How long a renewal lasts.
    pub lease: Duration,
}

impl ShareRow {
    /// How long a row that holds nothing outlasts its lease, as evidence of a crash.
    pub const KEPT: Duration = Duration::from_secs(60);
}

/// The outcome of a round.
#[derive(Clone, Debug)]
pub struct Division {
    /// That of its [`Ledger`].
    pub round: u64,
    /// The most that all rows may hold.
    pub limit: u32,
    /// The most that their floors may add up to.
    pub floor_limit: u32,
    /// Only those that change.
    pub grants: Vec<Grant>,
    /// What every renewal is told.
    pub summary: BudgetSummary,
}

/// What one process may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The process.
    pub id: String,
    /// During its lease.
    pub share: u32,
    /// After its lease. It is at most `share`.
    pub floor: u32,
}

/// A budget as a whole. It is stored, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BudgetSummary {
    pub(in crate::fleet) permits: u32,
    /// Those that are live.
    pub(in crate::fleet) instances: u32,
    /// How their configs differ on the budget, if they do.
    pub(in crate::fleet) disagreement: Option<String>,
}
