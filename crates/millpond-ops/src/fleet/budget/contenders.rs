//! Which instances a division serves, and which of them may be about to crash.
//!
//! What a killed process holds is lost for a lease. If each restart of a crash loop got a full
//! share, the dead would soon hold everything. So a process that starts after a crash is a
//! *suspect*, and earns its share as it stays alive.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use super::ledger::ShareRow;

/// An instance that has been silent for this long has missed two heartbeats.
const LATE: Duration = Duration::from_millis(2500);
/// The longest that a process is a suspect, in leases. With two, a crash loop wastes on average at
/// most half of one instance's share.
const PROBATION: u32 = 2;

pub(super) struct Contender<'a> {
    pub(super) row: &'a ShareRow,
    /// For a suspect, the part of a fair share that it has earned, from 0 to 1.
    pub(super) earned: Option<f64>,
}

pub(super) struct Contenders<'a> {
    /// In the order in which they get an odd permit. The oldest is never a suspect.
    pub(super) all: Vec<Contender<'a>>,
    /// The processes that seem to have died, and whose shares are still reserved.
    pub(super) lost_shares: usize,
}

/// The rows that have one instance name.
struct Namesakes {
    count: usize,
    youngest: Duration,
}

impl<'a> Contenders<'a> {
    pub(super) fn among(rows: &'a [ShareRow]) -> Self {
        let staying = || rows.iter().filter(|row| !row.is_leaving);
        let mut names: HashMap<&str, Namesakes> = HashMap::new();
        for row in staying() {
            let first = Namesakes { count: 0, youngest: Duration::MAX };
            let namesakes = names.entry(&row.instance).or_insert(first);
            namesakes.count += 1;
            namesakes.youngest = namesakes.youngest.min(row.age);
        }
        // A process whose name has started again since it last spoke need not be waited for.
        let is_lost = |row: &&ShareRow| {
            !row.is_live || row.silence > LATE.min(names[row.instance.as_str()].youngest)
        };
        let (lost, mut present): (Vec<&ShareRow>, Vec<&ShareRow>) = staying().partition(is_lost);
        // What does not divide evenly goes to the first. An instance of format 1, which has no known
        // age, works out its own share and might leave such a permit unused, so it comes last.
        present.sort_by_key(|row| (row.age == Duration::MAX, Reverse(row.age), &row.id));

        // Where names change with each start, a crash may be the predecessor of any newcomer.
        let may_precede = |crash: &ShareRow, row: &ShareRow| {
            crash.instance == row.instance || names[crash.instance.as_str()].count == 1
        };
        let oldest = present.iter().map(|row| row.age).max().unwrap_or_default();
        let contenders = present.iter().map(|&row| {
            let full_age = oldest.min(probation(row));
            let is_suspect = row.age < full_age
                && lost.iter().any(|crash| is_recent(crash, row) && may_precede(crash, row));
            Contender { row, earned: is_suspect.then(|| row.age.div_duration_f64(full_age)) }
        });
        Self {
            all: contenders.collect(),
            lost_shares: lost.iter().filter(|row| row.is_live && row.held > 0).count(),
        }
    }
}

fn probation(row: &ShareRow) -> Duration {
    row.lease.saturating_mul(PROBATION)
}

/// Whether `crash` came shortly before the start of `row`, and still counts. That of a process
/// which had run for long is forgiven when its lease ends.
fn is_recent(crash: &ShareRow, row: &ShareRow) -> bool {
    let died_young = crash.age.saturating_sub(crash.silence) < probation(crash);
    let gap = crash.silence.checked_sub(row.age);
    gap.is_some_and(|gap| gap < probation(row)) && (crash.is_live || died_young)
}
