//! Leases one limiter's share of a budget.
//!
//! The budget holds because a share's row is never less than what its instance may be using:
//!
//! - The instance shrinks first, and only then says so, with the permits that are still out.
//! - It grows only on an answer, by which time the row has grown.
//! - It counts a lease from before it asked, and ends it early, so the row outlasts it.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use millpond::{Limiter, Quota};
use millpond_ops::Registry;
use millpond_ops::fleet::MAX_BUDGET;

use super::Identity;
use super::beat::Line;
use crate::postgres::{Connection, Param, Result};
use crate::{Error, ErrorKind};
use millpond_ops::fleet::divide;

/// How long a floor is kept for an instance that says nothing.
const FLOOR_LEASE: Duration = Duration::from_secs(3600);
/// The part of a lease that is used. The rest is for running work to end in.
const USED: f64 = 0.8;
/// How long a peak of demand counts, so that quick beats do not see mere gaps in it.
const MEMORY: Duration = Duration::from_millis(800);
/// How long some go without, when there is not a permit for each.
const ROUND_SECONDS: u64 = 5;

pub(super) struct Tenant {
    /// It keeps the registry from replacing the limiter as unused.
    limiter: Limiter,
    quota: Quota,
    configured: u32,
    turn: i64,
    peaks: VecDeque<(Instant, u32)>,
    share: Grant,
    floor: Grant,
    /// The others, as of the last answer.
    market: Option<Market>,
    is_moving: bool,
    is_ready: bool,
}

#[derive(Clone, Copy)]
struct Grant {
    permits: u32,
    until: Instant,
}

impl Grant {
    /// Keeps at most `permits`, and nothing once it has ended.
    fn shrink(&mut self, permits: u32, now: Instant) {
        self.permits = if now < self.until { self.permits.min(permits) } else { 0 };
    }
}

struct Market {
    total: u32,
    /// What is left of the part of the budget that floors may take.
    floor_room: u32,
    /// The floors of those whose leases have ended.
    stranded: u32,
    /// This instance's place among `demands`.
    rank: usize,
    demands: Vec<u32>,
    /// One of them has less than it wants.
    is_wanted: bool,
}

impl Market {
    /// The share and the floor that are fair. Floors aim at a tenth of the budget in all.
    fn fair(&self, demand: u32) -> (u32, u32) {
        let floor = (self.total / 10 / (self.demands.len() as u32 + 1)).max(1).min(self.floor_room);
        let mut demands = self.demands.clone();
        demands.insert(self.rank, demand.max(floor));
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let supply = self.total.saturating_sub(self.stranded);
        (divide(supply, &demands, seconds / ROUND_SECONDS)[self.rank].max(floor), floor)
    }
}

pub(super) struct Request {
    name: String,
    turn: i64,
    configured: u32,
    demand: u32,
    /// The share and the floor that it may be using.
    held: (u32, u32),
    wanted: (u32, u32),
    is_last: bool,
}

impl Tenant {
    pub(super) fn new(registry: &Registry, name: &str, configured: u32) -> Result<Self, Error> {
        let refused = |why: String| {
            Error::new(ErrorKind::Invalid, format!("[fleet] has a budget for {name:?}: {why}"))
        };
        let limiter = registry.limiter(name).map_err(|error| refused(error.to_string()))?;
        let quota = limiter.quota().map_err(|error| refused(error.to_string()))?;
        let nothing = Grant { permits: 0, until: Instant::now() };
        Ok(Self {
            limiter,
            quota,
            configured,
            turn: 0,
            peaks: VecDeque::new(),
            share: nothing,
            floor: nothing,
            market: None,
            is_moving: true,
            is_ready: false,
        })
    }

    /// Permits are owed to it or by it, and somebody is waiting for them.
    pub(super) fn is_moving(&self) -> bool {
        self.is_moving
    }

    /// It has a share, or is due none.
    pub(super) fn is_ready(&self) -> bool {
        self.is_ready
    }

    pub(super) fn renew(&mut self, line: &Line) -> Result<(), Error> {
        let asked = Instant::now();
        let demand = self.demand(asked);
        let wanted = self.market.as_ref().map_or((0, 0), |market| market.fair(demand));
        // A floor that it lacks counts as demand, or busy instances would never make room for it.
        let lacking = if self.floor.permits < wanted.1 { wanted.1 } else { 0 };
        let request = self.request(demand.max(lacking), wanted, asked);
        let held = request.held.0;
        let answer = line.call(async move |db, me| request.ask(db, me).await)?;
        let Some((share, floor, market)) = answer else { return Ok(()) };
        self.share = Grant { permits: share, until: asked + line.me.member.lease.mul_f64(USED) };
        self.floor = Grant { permits: floor, until: asked + FLOOR_LEASE.mul_f64(USED) };
        self.enforce();

        let (fair, _) = market.fair(demand);
        self.is_moving =
            share < fair.min(demand.max(1)) || (market.is_wanted && held.max(share) > fair);
        self.is_ready = share > 0 || fair == 0;
        self.market = Some(market);
        Ok(())
    }

    /// Ends the quota, and gives the request that frees all but the permits that are still out.
    pub(super) fn stop(mut self) -> Request {
        Request { is_last: true, ..self.request(0, (0, 0), Instant::now()) }
    }

    fn demand(&mut self, now: Instant) -> u32 {
        self.peaks.retain(|&(at, _)| now - at < MEMORY);
        self.peaks.push_back((now, narrow(self.quota.take_demand())));
        self.peaks.iter().map(|&(_, peak)| peak).max().unwrap_or(0)
    }

    fn request(&mut self, demand: u32, wanted: (u32, u32), now: Instant) -> Request {
        self.share.shrink(wanted.0, now);
        self.floor.shrink(wanted.1, now);
        let held =
            (self.enforce().max(self.share.permits).max(self.floor.permits), self.floor.permits);
        self.turn += 1;
        let (name, turn, configured) = (self.limiter.name().to_owned(), self.turn, self.configured);
        Request { name, turn, configured, demand, held, wanted, is_last: false }
    }

    /// Gives the permits that are out.
    fn enforce(&self) -> u32 {
        narrow(self.quota.grant([self.share, self.floor].map(|g| (g.permits as usize, g.until))))
    }
}

fn narrow(permits: usize) -> u32 {
    permits.min(MAX_BUDGET as usize) as u32
}

impl Request {
    /// The share, the floor and the market.
    async fn ask(
        &self,
        db: &Connection,
        Identity { member, id }: &Identity,
    ) -> Result<Option<(u32, u32, Market)>> {
        let Self { name, turn, configured, demand, held, wanted, is_last } = self;
        let lease = if *is_last && held.0 == 0 { Duration::ZERO } else { member.lease };
        let leases =
            [lease, if *is_last { member.lease } else { FLOOR_LEASE }].map(|l| l.as_secs_f64());
        let counts = [*configured, *demand, held.0, held.1, wanted.0, wanted.1].map(|n| n as i32);
        let mut params: Vec<&dyn Param> = vec![&member.fleet, name, id, &member.instance, turn];
        params.extend(counts.iter().map(|count| count as &dyn Param));
        params.extend(leases.iter().map(|lease| lease as &dyn Param));
        let sql = "SELECT * FROM millpond._fleet_lease($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        let Some(row) = db.query_opt(sql, &params).await? else { return Ok(None) };
        let count = |column: &str| row.try_get::<_, i32>(column).map(i32::unsigned_abs);
        let market = Market {
            total: count("total")?,
            floor_room: count("floor_room")?,
            stranded: count("stranded")?,
            rank: count("rank")? as usize,
            demands: row
                .try_get::<_, Vec<i32>>("demands")?
                .into_iter()
                .map(i32::unsigned_abs)
                .collect(),
            is_wanted: row.try_get("is_wanted")?,
        };
        Ok(Some((count("share")?, count("own_floor")?, market)))
    }

    pub(super) async fn send(&self, db: &Connection, me: &Identity) -> Result<()> {
        self.ask(db, me).await.map(drop)
    }
}
