//! The fleet's thread. Its calls follow one another, so an instance needs one connection.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use millpond_ops::Verdict;
use millpond_ops::fleet::Seat;

use super::Identity;
use super::follower::Follower;
use super::tenant::Tenant;
use crate::fleet::{FleetAction, SCHEMA, revision, roster, status};
use crate::outage::Outage;
use crate::postgres::{Connection, Database, Result};
use crate::setup::Setup;
use crate::{Error, ErrorKind};

const BEAT: Duration = Duration::from_secs(1);
/// While permits are on their way from one instance to another.
const QUICK_BEAT: Duration = Duration::from_millis(250);
/// The longest between reports, and the longest that a call may take.
const LONGEST: Duration = Duration::from_secs(5);

pub(super) struct Beat {
    line: Line,
    follower: Follower,
    tenants: Vec<Tenant>,
    is_migrated: bool,
    followed: Option<Instant>,
    reported: Option<Instant>,
    /// It is the one that ends rollouts. Two that think so do no harm, as only one revision wins.
    is_first: bool,
    /// When it last could not read the fleet's state.
    cut_off: Option<Instant>,
}

/// An instance's way to the database.
pub(super) struct Line {
    database: Database,
    pub(super) me: Arc<Identity>,
}

impl Line {
    /// A third of the lease, so that a call that hangs leaves time for another.
    fn period(&self) -> Duration {
        LONGEST.min(self.me.member.lease / 3)
    }

    pub(super) fn call<T: Send + 'static>(
        &self,
        call: impl AsyncFnOnce(&Connection, &Identity) -> Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let me = Arc::clone(&self.me);
        self.database.wait(self.period(), async move |db| call(db, &me).await)
    }
}

impl Beat {
    pub(super) fn new(me: Identity, database: Database, seat: Seat, tenants: Vec<Tenant>) -> Self {
        let me = Arc::new(me);
        let follower = Follower::new(seat, Arc::clone(&me));
        let line = Line { database, me };
        let (followed, reported, cut_off, is_migrated, is_first) = (None, None, None, false, false);
        Self { line, follower, tenants, is_migrated, followed, reported, is_first, cut_off }
    }

    pub(super) fn run(mut self, stop: &Receiver<()>, news: &Sender<Result<(), Error>>) {
        let (mut outage, mut is_starting) = (Outage::new("reach the fleet", BEAT), true);
        loop {
            let (beaten, now) = (self.beat(), Instant::now());
            self.follower.warn(beaten.as_ref().err());
            let pause = match &beaten {
                Ok(()) => {
                    outage.succeeded(now);
                    let is_moving = self.tenants.iter().any(Tenant::is_moving);
                    // Instances that were started together drift apart.
                    if is_moving { QUICK_BEAT } else { BEAT }.mul_f64(1.0 - fastrand::f64() / 10.0)
                }
                Err(error) => {
                    outage.failed(error, now);
                    outage.pause_ends(now).map_or(BEAT, |end| end - now)
                }
            };
            if is_starting && (beaten.is_err() || self.tenants.iter().all(Tenant::is_ready)) {
                is_starting = false;
                let refusal = beaten.err().filter(|error| error.kind() != ErrorKind::Unavailable);
                let _ = news.send(refusal.map_or(Ok(()), Err));
            }
            if stop.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                return self.leave();
            }
        }
    }

    /// A step that fails does not keep the others from renewing their leases.
    fn beat(&mut self) -> Result<(), Error> {
        if !self.is_migrated {
            self.line.database.migrate(&SCHEMA, Setup::ALL)?;
            self.is_migrated = true;
        }
        let mut steps = Vec::from_iter(self.tenants.iter_mut().map(|t| t.renew(&self.line)));
        // A quick beat is for the shares alone.
        if self.followed.is_none_or(|at| at.elapsed() > BEAT - QUICK_BEAT) {
            steps.extend([self.follow(), self.report(), self.decide()]);
        }
        let beaten = steps.into_iter().collect::<Result<(), Error>>();
        self.followed = self.followed.filter(|_| beaten.is_ok());
        // The database may have been replaced by an empty one.
        self.is_migrated = !beaten.as_ref().is_err_and(|e| e.kind() == ErrorKind::Unreadable);
        beaten
    }

    fn follow(&mut self) -> Result<(), Error> {
        let last = self.line.call(async |db, me| revision::last(db, &me.member.fleet).await);
        let last = last.inspect_err(|_| self.cut_off = Some(Instant::now()))?;
        self.followed = Some(Instant::now());
        if self.follower.follow(last) {
            self.reported = None;
        }
        Ok(())
    }

    fn report(&mut self) -> Result<(), Error> {
        if self.reported.is_some_and(|at| at.elapsed() + BEAT < self.line.period()) {
            return Ok(());
        }
        let (report, outcome) = self.follower.report();
        self.is_first = self.line.call(async move |db, Identity { member, id }| {
            roster::renew(db, (&member.fleet, id), member.lease, &report, outcome.as_ref()).await
        })?;
        self.reported = Some(Instant::now());
        Ok(())
    }

    fn decide(&mut self) -> Result<(), Error> {
        // If the database was down, the canaries are silent through no fault of theirs.
        if self.cut_off.is_some_and(|at| at.elapsed() < self.line.me.member.lease) {
            return Ok(());
        }
        let Some(last) = self.follower.rolling_out().filter(|_| self.is_first).cloned() else {
            return Ok(());
        };
        let decided = self.line.call(async move |db, Identity { member, .. }| {
            let Some(rollout) = &last.rollout else { return Ok(()) };
            let roster = roster::read(db, &member.fleet).await?;
            let (verdict, findings) = status::standing(db, &member.fleet, rollout, &roster).await?;
            let end = match verdict {
                Verdict::Reverted => last.end_rollout(FleetAction::Rollback),
                Verdict::Kept if !rollout.hold => last.end_rollout(FleetAction::Promote),
                _ => None,
            };
            let Some(mut next) = end else { return Ok(()) };
            next.reason = Some(findings.join("; "));
            revision::append(db, &member.fleet, &next).await.map(drop)
        });
        decided
            .or_else(|error| if error.kind() == ErrorKind::Conflict { Ok(()) } else { Err(error) })
    }

    /// What fails here ends with its lease.
    fn leave(self) {
        let Self { line, follower, tenants, is_migrated, .. } = self;
        drop(follower);
        let farewells = Vec::from_iter(tenants.into_iter().map(Tenant::stop));
        if is_migrated {
            let _ = line.call(async move |db, me| {
                for farewell in farewells {
                    farewell.send(db, me).await?;
                }
                roster::leave(db, &me.member.fleet, &me.id).await
            });
        }
    }
}
