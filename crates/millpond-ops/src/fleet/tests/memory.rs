//! A store in memory, and a connection to it that loses and delays calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::fleet::*;
use crate::lock::Lock;
use crate::{Error, ErrorKind};

#[derive(Default)]
pub(super) struct Tables {
    /// Since the epoch.
    pub(super) now: Duration,
    pub(super) calls: usize,
    /// The rows that all calls have read or written.
    pub(super) rows_touched: usize,
    budgets: BTreeMap<String, BudgetTable>,
    roster: BTreeMap<String, Listed>,
    revisions: Vec<FleetRevision>,
    /// Calls that their callers have given up on, each with when it arrives.
    delayed: Vec<(Duration, Call)>,
}

type Call = Box<dyn FnOnce(&mut Tables) + Send>;

#[derive(Default)]
struct BudgetTable {
    round: u64,
    stored_round: u64,
    divided_at: Option<Duration>,
    summary: Option<BudgetSummary>,
    rows: BTreeMap<String, Stored>,
}

#[derive(Default)]
struct Stored {
    row: ShareRow,
    turn: u64,
    joined: Duration,
    seen: Duration,
    floor_until: Duration,
}

struct Listed {
    seen: Duration,
    lease: Duration,
    report: Report,
    outcome: Option<Outcome>,
}

impl Stored {
    fn at(&self, now: Duration) -> ShareRow {
        let (age, silence) = (now - self.joined, now - self.seen);
        ShareRow { age, silence, is_live: silence < self.row.lease, ..self.row.clone() }
    }
}

impl Tables {
    pub(super) fn advance(&mut self, step: Duration) {
        self.now += step;
        let now = self.now;
        for (_, call) in Vec::from_iter(self.delayed.extract_if(.., |(at, _)| *at <= now)) {
            call(self);
        }
    }

    fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.now
    }

    fn renew(&mut self, renewal: &Renewal) -> Renewed {
        let now = self.now;
        self.rows_touched += renewal.shares.len();
        let shares = renewal.shares.iter().map(|request| {
            let budget = self.budgets.entry(request.budget.clone()).or_default();
            let new = Stored { joined: now, seen: now, ..Stored::default() };
            let stored = budget.rows.entry(renewal.id.clone()).or_insert(new);
            if stored.turn >= renewal.turn {
                return None;
            }
            let old = stored.at(now);
            let (share, floor) = match () {
                () if renewal.is_leaving || stored.floor_until < now => (0, 0),
                () if !old.is_live => (old.granted_floor, old.granted_floor),
                () => (old.granted, old.granted_floor),
            };
            stored.row = ShareRow {
                id: renewal.id.clone(),
                instance: renewal.instance.clone(),
                configured: request.configured,
                floor_part: renewal.floor_part,
                demand: request.demand,
                held: request.held.max(share),
                floor: request.floor.max(floor),
                granted: share,
                granted_floor: floor,
                is_leaving: renewal.is_leaving,
                lease: renewal.lease,
                ..old
            };
            stored.turn = renewal.turn;
            stored.seen = now;
            stored.floor_until = now + renewal.floor_lease;
            let since_division = budget.divided_at.map_or(Duration::MAX, |at| now - at);
            Some(ShareAnswer { share, floor, since_division, summary: budget.summary.clone() })
        });
        let shares = shares.collect();
        Renewed { shares, revision: self.revisions.last().map(|last| (last.revision, last.time)) }
    }

    fn begin_division(&mut self, name: &str, gap: Duration) -> Option<Ledger> {
        let (now, time) = (self.now, self.time());
        let budget = self.budgets.get_mut(name)?;
        if budget.divided_at.is_some_and(|at| now - at < gap) {
            return None;
        }
        budget.round += 1;
        budget.divided_at = Some(now);
        budget.rows.retain(|_, stored| {
            let ShareRow { is_live, silence, lease, floor, granted_floor, .. } = stored.at(now);
            if !is_live {
                stored.row.held = floor;
                stored.row.granted = granted_floor;
            }
            stored.floor_until >= now && (floor > 0 || silence < lease + ShareRow::KEPT)
        });
        self.rows_touched += budget.rows.len();
        let rows = budget.rows.values().map(|stored| stored.at(now)).collect();
        let set_live = self.revisions.last().and_then(|last| last.budgets.get(name).copied());
        Some(Ledger { round: budget.round, time, set_live, rows })
    }

    fn finish_division(&mut self, name: &str, division: &Division) {
        let budget = self.budgets.get_mut(name).unwrap();
        if budget.stored_round >= division.round {
            return;
        }
        budget.stored_round = division.round;
        budget.summary = Some(division.summary.clone());
        self.rows_touched += budget.rows.len();
        let (mut held, mut floors) = (0, 0);
        for (id, Stored { row, .. }) in &budget.rows {
            let grant = division.grants.iter().find(|grant| grant.id == *id);
            held += row.held.max(grant.map_or(0, |grant| grant.share));
            floors += row.floor.max(grant.map_or(0, |grant| grant.floor));
        }
        for Grant { id, share, floor } in &division.grants {
            let Some(stored) = budget.rows.get_mut(id) else { continue };
            if !stored.at(self.now).is_live || stored.row.is_leaving {
                continue;
            }
            let row = &mut stored.row;
            row.granted = if held <= division.limit { *share } else { row.held.min(*share) };
            let floor = if floors <= division.floor_limit { *floor } else { row.floor.min(*floor) };
            row.granted_floor = floor.min(row.granted);
            row.held = row.held.max(row.granted);
            row.floor = row.floor.max(row.granted_floor);
        }
    }

    fn roster(&self) -> Vec<RosterEntry> {
        let entries = self.roster.iter().map(|(id, listed)| RosterEntry {
            id: id.clone(),
            is_live: self.now - listed.seen < listed.lease,
            silent_seconds: (self.now - listed.seen).as_secs_f64(),
            report: listed.report.clone(),
            outcome: listed.outcome.clone(),
        });
        entries.collect()
    }
}

/// What becomes of an instance's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Network {
    #[default]
    Sound,
    /// They never arrive.
    Cut,
    /// They take effect, and their answers are lost.
    Deaf,
    /// One in three is lost, or its answer is, or it takes effect up to 20 s later.
    Flaky,
}

pub(super) struct Connection {
    tables: Arc<Lock<Tables>>,
    pub(super) network: Lock<Network>,
    random: Lock<fastrand::Rng>,
}

impl Connection {
    pub(super) fn new(tables: &Arc<Lock<Tables>>, seed: u64) -> Self {
        let random = Lock::new(fastrand::Rng::with_seed(seed));
        Self { tables: Arc::clone(tables), network: Lock::default(), random }
    }

    fn call<T>(&self, call: impl FnOnce(&mut Tables) -> T + Send + 'static) -> Result<T, Error> {
        let (mut tables, mut random) = (self.tables.lock(), self.random.lock());
        tables.calls += 1;
        match (*self.network.lock(), random.u8(0..9)) {
            (Network::Cut, _) | (Network::Flaky, 0) => {}
            (Network::Deaf, _) | (Network::Flaky, 1) => drop(call(&mut tables)),
            (Network::Flaky, 2) => {
                let arrival = tables.now + Duration::from_millis(random.u64(0..20_000));
                tables.delayed.push((arrival, Box::new(|tables| drop(call(tables)))));
            }
            _ => return Ok(call(&mut tables)),
        }
        Err(Error::new(ErrorKind::Io, "the store did not answer"))
    }
}

impl FleetStore for Connection {
    type Error = Error;

    fn is_outage(_: &Error) -> bool {
        true
    }

    fn now(&self) -> Result<SystemTime, Error> {
        self.call(|tables| tables.time())
    }

    fn renew(&self, renewal: &Renewal) -> Result<Renewed, Error> {
        let renewal = renewal.clone();
        self.call(move |tables| tables.renew(&renewal))
    }

    fn begin_division(&self, budget: &str, gap: Duration) -> Result<Option<Ledger>, Error> {
        let budget = budget.to_owned();
        self.call(move |tables| tables.begin_division(&budget, gap))
    }

    fn finish_division(&self, budget: &str, division: &Division) -> Result<(), Error> {
        let (budget, division) = (budget.to_owned(), division.clone());
        self.call(move |tables| tables.finish_division(&budget, &division))
    }

    fn shares(&self) -> Result<Vec<(String, ShareRow)>, Error> {
        self.call(|tables| {
            let mut shares = Vec::new();
            for (name, budget) in &tables.budgets {
                let kept = budget.rows.values().filter(|stored| stored.floor_until >= tables.now);
                shares.extend(kept.map(|stored| (name.clone(), stored.at(tables.now))));
            }
            shares
        })
    }

    fn report(
        &self,
        id: &str,
        lease: Duration,
        report: &Report,
        outcome: Option<&Outcome>,
    ) -> Result<Option<Neighbour>, Error> {
        let (id, report, outcome) = (id.to_owned(), report.clone(), outcome.cloned());
        self.call(move |tables| {
            let now = tables.now;
            tables.rows_touched += 2;
            tables.roster.insert(id.clone(), Listed { seen: now, lease, report, outcome });
            let others = || {
                let live = tables.roster.iter().rev().filter(|(_, it)| now - it.seen < it.lease);
                live.filter(|(other, _)| **other != id)
            };
            let (other, listed) = others().find(|(other, _)| **other < id).or(others().next())?;
            Some(Neighbour { is_last: *other > id, report: listed.report.clone() })
        })
    }

    fn roster(&self) -> Result<Vec<RosterEntry>, Error> {
        self.call(|tables| tables.roster())
    }

    fn leave_roster(&self, id: &str) -> Result<(), Error> {
        let id = id.to_owned();
        self.call(move |tables| drop(tables.roster.remove(&id)))
    }

    fn forget(&self, ids: &[String]) -> Result<(), Error> {
        let ids = ids.to_vec();
        self.call(move |tables| {
            let now = tables.now;
            tables.roster.retain(|id, it| !ids.contains(id) || now - it.seen < it.lease);
            for budget in tables.budgets.values_mut() {
                budget.rows.retain(|id, stored| !ids.contains(id) || stored.at(now).is_live);
            }
        })
    }

    fn revisions(&self, newest: Option<u64>, limit: usize) -> Result<Vec<FleetRevision>, Error> {
        self.call(move |tables| {
            let all = tables.revisions.iter().rev();
            let old_enough = all.filter(|it| newest.is_none_or(|newest| it.revision <= newest));
            old_enough.take(limit).cloned().collect()
        })
    }

    fn append(&self, next: &FleetRevision) -> Result<Option<FleetRevision>, Error> {
        let mut next = next.clone();
        self.call(move |tables| {
            next.time = tables.time();
            let is_free = next.revision == tables.revisions.len() as u64 + 1;
            tables.revisions.extend(is_free.then(|| next.clone()));
            is_free.then_some(next)
        })
    }
}
