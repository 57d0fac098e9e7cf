//! Jobs that are enqueued at set times.
//!
//! No worker leads. Each reads the schedule's row, works out from the database's clock which slots
//! are due, and tries to advance the row, which one of them will.

mod cron;
mod scheduler;

use std::time::{Duration, SystemTime};

pub use cron::Cron;
pub(super) use scheduler::{Schedule, Scheduler};

use super::store::{ScheduleWrite, StoredSchedule};
use super::{JobId, JobState, Jobs};
use crate::{Error, ErrorKind};

/// A worker confirms this often that it has a schedule.
const CONFIRM_EVERY: Duration = Duration::from_secs(60);
/// A schedule that nobody has confirmed for this long has no worker.
const ABANDONED_AFTER: Duration = Duration::from_secs(180);

/// A schedule as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScheduleStatus {
    /// Its name.
    pub name: String,
    /// The kind of job that it enqueues.
    pub kind: String,
    /// Its cron expression.
    pub expression: String,
    /// The name of its time zone.
    pub zone: String,
    /// The latest slot that was enqueued.
    pub last_run: Option<SystemTime>,
    /// That slot's job.
    pub last_job: Option<JobId>,
    /// That job's state, until it is pruned.
    pub last_state: Option<JobState>,
    /// The next slot. It is in the past while it waits for the run before it, or for a worker.
    pub next_run: Option<SystemTime>,
    /// Whether some worker has had it within the last three minutes.
    pub is_active: bool,
}

impl Jobs {
    /// Every schedule that a worker has had, by name.
    pub fn schedules(&self) -> Result<Vec<ScheduleStatus>, Error> {
        let (now, schedules) = self.0.store.schedules()?;
        Ok(schedules.into_iter().map(|stored| stored.into_status(now)).collect())
    }

    /// The kind of each schedule whose next slot waits for the run before it, and for how long.
    #[cfg(feature = "ops")]
    pub(super) fn held_up_slots(&self) -> Result<Vec<(String, Duration)>, Error> {
        let (now, schedules) = self.0.store.schedules()?;
        let held_up = schedules.into_iter().filter_map(|stored| {
            let is_unfinished = stored.last_state.is_some_and(|state| !state.is_finished());
            let slot = stored.next_slot().filter(|_| is_unfinished && stored.is_active(now))?;
            Some((stored.definition.kind, now.duration_since(slot).ok()?))
        });
        Ok(held_up.collect())
    }

    /// Forgets a schedule that has been taken out of the code. Its jobs stay. It is a `Conflict`
    /// while the schedule [is active](ScheduleStatus::is_active).
    pub fn delete_schedule(&self, name: &str) -> Result<(), Error> {
        let Some(schedule) = self.schedules()?.into_iter().find(|it| it.name == name) else {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no schedule {name:?}")));
        };
        if schedule.is_active {
            let message = format!(
                "a worker has had the schedule {name:?} within {} minutes; take it out of the code \
                 first, or pause its kind",
                ABANDONED_AFTER.as_secs() / 60
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.0.store.write_schedule(name, ScheduleWrite::Delete).map(drop)
    }
}

impl StoredSchedule {
    /// `None` if it names a zone, or uses a syntax, that this program does not know.
    fn cron(&self) -> Option<Cron> {
        Cron::new(&self.definition.expression, &self.definition.zone).ok()
    }

    fn next_slot(&self) -> Option<SystemTime> {
        self.cron()?.next_after(self.handled_until)
    }

    fn is_active(&self, now: SystemTime) -> bool {
        now < self.seen + ABANDONED_AFTER
    }

    fn into_status(self, now: SystemTime) -> ScheduleStatus {
        ScheduleStatus {
            next_run: self.next_slot(),
            is_active: self.is_active(now),
            name: self.name,
            kind: self.definition.kind,
            expression: self.definition.expression,
            zone: self.definition.zone,
            last_run: self.last_slot,
            last_job: self.last_job,
            last_state: self.last_state,
        }
    }
}
