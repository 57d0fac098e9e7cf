//! What a fleet needs of its database.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::budget::{BudgetSummary, Division, Ledger, ShareRow};
use super::revision::FleetRevision;
use super::roster::{Outcome, Report, RosterEntry};

/// The tables of one fleet. Each method blocks, and is atomic. After an error it may or may not
/// have taken effect, and may still take effect later.
///
/// The store keeps the time: callers give and get durations.
pub trait FleetStore: Send + Sync + 'static {
    /// Its own failures, and the refusals of the fleet's logic.
    type Error: fmt::Display + From<crate::Error> + Send + 'static;

    /// Whether the database could not be reached, so that trying again may help.
    fn is_outage(error: &Self::Error) -> bool;

    /// The time by its clock.
    fn now(&self) -> Result<SystemTime, Self::Error>;

    /// Extends an instance's leases, and tells it what it has been granted. The cost does not
    /// depend on the size of the fleet, and the result must outlast a crash of the store.
    ///
    /// Each row goes on holding the larger of what the instance says that it holds and what it has
    /// been granted, since the answer may be lost. A share whose lease has ended starts again from
    /// its floor, and one that is leaving is granted nothing.
    fn renew(&self, renewal: &Renewal) -> Result<Renewed, Self::Error>;

    /// Starts a new round of a budget, unless the last began less than `gap` ago.
    ///
    /// It cuts the shares whose leases have ended down to their floors, and deletes the rows whose
    /// floors have ended too. Rows that hold nothing stay for [`ShareRow::KEPT`].
    fn begin_division(&self, budget: &str, gap: Duration) -> Result<Option<Ledger>, Self::Error>;

    /// Stores the grants of live rows that are not leaving, unless a later round has been stored.
    ///
    /// If that would take the rows past the division's limits, no row comes to hold more.
    fn finish_division(&self, budget: &str, division: &Division) -> Result<(), Self::Error>;

    /// The rows of every budget, by its name.
    fn shares(&self) -> Result<Vec<(String, ShareRow)>, Self::Error>;

    /// Stores what an instance says of itself, and counts it as live for `lease`. It gives the live
    /// instance before it, with the ids taken as a ring.
    fn report(
        &self,
        id: &str,
        lease: Duration,
        report: &Report,
        outcome: Option<&Outcome>,
    ) -> Result<Option<Neighbour>, Self::Error>;

    /// The instances, by id. A silent one is there for [`REMEMBERED`](super::REMEMBERED).
    fn roster(&self) -> Result<Vec<RosterEntry>, Self::Error>;

    /// Takes an instance off the roster. Its shares stay.
    fn leave_roster(&self, id: &str) -> Result<(), Self::Error>;

    /// Deletes these instances' shares and reports, except those whose leases have not ended.
    fn forget(&self, ids: &[String]) -> Result<(), Self::Error>;

    /// Newest first, from `newest` or else from the last.
    fn revisions(
        &self,
        newest: Option<u64>,
        limit: usize,
    ) -> Result<Vec<FleetRevision>, Self::Error>;

    /// Stores a revision with the store's time. It is `None` if the number is taken.
    fn append(&self, next: &FleetRevision) -> Result<Option<FleetRevision>, Self::Error>;

    /// The fleet's state.
    fn last_revision(&self) -> Result<FleetRevision, Self::Error> {
        Ok(self.revisions(None, 1)?.pop().unwrap_or_else(FleetRevision::zero))
    }
}

/// What an instance sends with each heartbeat.
#[derive(Clone, Debug)]
pub struct Renewal {
    /// The process.
    pub id: String,
    /// Its name.
    pub instance: String,
    /// It rises with each renewal. One that a later turn has overtaken changes nothing.
    pub turn: u64,
    /// How long its shares stay reserved.
    pub lease: Duration,
    /// How long its floors stay reserved.
    pub floor_lease: Duration,
    /// The part of a budget that its config gives to floors, from 0 to 1.
    pub floor_part: f64,
    /// It takes no more permits.
    pub is_leaving: bool,
    /// In order of name, which is the order in which rows are locked.
    pub shares: Vec<ShareRequest>,
}

/// One budget's part of a [`Renewal`].
#[derive(Clone, Debug)]
pub struct ShareRequest {
    /// The limiter's name.
    pub budget: String,
    /// The budget in this instance's config.
    pub configured: u32,
    /// The most that it lately wanted at once.
    pub demand: u32,
    /// The most that it may be using.
    pub held: u32,
    /// The floor that it would fall back to.
    pub floor: u32,
}

/// The answer to a [`Renewal`].
#[derive(Clone, Debug)]
pub struct Renewed {
    /// The number and time of the last revision. A restored database may use a number again.
    pub revision: Option<(u64, SystemTime)>,
    /// In the order of the requests. `None` where the renewal was overtaken.
    pub shares: Vec<Option<ShareAnswer>>,
}

/// One budget's part of [`Renewed`].
#[derive(Clone, Debug)]
pub struct ShareAnswer {
    /// What the instance may use during its lease.
    pub share: u32,
    /// What it may use after that.
    pub floor: u32,
    /// Since the last round began.
    pub since_division: Duration,
    /// `None` until the budget has been divided.
    pub summary: Option<BudgetSummary>,
}

/// Another live instance, through which one learns of the fleet without reading all of it.
#[derive(Clone, Debug)]
pub struct Neighbour {
    /// It has the last id, so the instance that asked has the first.
    pub is_last: bool,
    /// What it last said.
    pub report: Report,
}
