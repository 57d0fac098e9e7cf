//! The thread that enqueues one worker's schedules.

use std::convert::Infallible;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use jiff::Timestamp;

use super::cron::Due;
use super::{CONFIRM_EVERY, Cron};
use crate::jobs::store::{Definition, Row, ScheduleWrite, StoredSchedule};
use crate::jobs::{Jobs, NewJob, limits};
use crate::outage::Outage;
use crate::{Error, ErrorKind};

/// The least time between two looks. While a slot waits for the run before it, the pause is a
/// quarter of the time that it has waited, up to the poll.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// Missed slots of one schedule are logged at most this often.
const LOG_EVERY: Duration = Duration::from_secs(60);

/// One schedule, as this worker's code has it.
#[derive(Debug)]
pub(in crate::jobs) struct Schedule {
    pub(in crate::jobs) name: String,
    cron: Cron,
    job: Row,
    /// Whether this worker has written its definition yet.
    is_defined: bool,
    /// Since when a slot has waited for the run before it.
    waiting_since: Option<Instant>,
    last_logged: Option<Instant>,
}

/// The thread ends when this is dropped.
pub(in crate::jobs) struct Scheduler {
    _stop: Sender<Infallible>,
}

impl Scheduler {
    pub(in crate::jobs) fn start(
        jobs: Jobs,
        schedules: Vec<Schedule>,
        poll: Duration,
    ) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("millpond-cron".into());
        thread.spawn(move || run(&jobs, schedules, poll, &stopped))?;
        Ok(Self { _stop: stop })
    }
}

fn run(jobs: &Jobs, mut schedules: Vec<Schedule>, poll: Duration, stop: &Receiver<Infallible>) {
    let mut outage = Outage::new("enqueue scheduled jobs", poll);
    let mut pause = Duration::ZERO;
    while stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let answer = look(jobs, &mut schedules);
        let now = Instant::now();
        match &answer {
            Ok(_) => outage.succeeded(now),
            Err(error) => outage.failed(error, now),
        }
        pause = match outage.pause_ends(now) {
            Some(retry) => retry - now,
            None => answer.unwrap_or_default().min(poll).clamp(SHORTEST_PAUSE, CONFIRM_EVERY),
        };
    }
}

/// Enqueues what is due, and says how long there is nothing more to do.
fn look(jobs: &Jobs, schedules: &mut [Schedule]) -> Result<Duration, Error> {
    let (now, stored) = jobs.0.store.schedules()?;
    let pauses = schedules.iter_mut().map(|schedule| {
        let stored = stored.iter().find(|stored| stored.name == schedule.name);
        schedule.step(jobs, stored, now)
    });
    // All take their step first, so that one which keeps failing does not stop the others.
    Vec::from_iter(pauses).into_iter().try_fold(Duration::MAX, |least, pause| Ok(least.min(pause?)))
}

impl Schedule {
    pub(in crate::jobs) fn new(name: String, cron: Cron, job: NewJob) -> Result<Self, Error> {
        limits::check("schedule name", &name, limits::KIND)?;
        let mut job = job.checked().map_err(|error| {
            Error::new(ErrorKind::Invalid, format!("the schedule {name:?} is wrong: {error}"))
        })?;
        if !cron.allows_overlap {
            // The key also keeps an operator's retry of an older run from overlapping a newer one.
            job.unique_key.get_or_insert_with(|| format!("schedule:{name}"));
        }
        Ok(Self { name, cron, job, is_defined: false, waiting_since: None, last_logged: None })
    }

    fn definition(&self) -> Definition {
        Definition {
            kind: self.job.kind.to_owned(),
            expression: self.cron.expression.clone(),
            zone: self.cron.zone_name.clone(),
        }
    }

    /// Says how long there is nothing more to do.
    ///
    /// During a deploy, instances may disagree about a schedule. All follow the one that started last,
    /// for as long as it confirms its definition, so that the old and the new slots do not both run.
    fn step(
        &mut self,
        jobs: &Jobs,
        stored: Option<&StoredSchedule>,
        now: SystemTime,
    ) -> Result<Duration, Error> {
        let own = self.definition();
        let to_follow = |stored: &&StoredSchedule| {
            self.is_defined && (stored.definition == own || stored.is_active(now))
        };
        let Some(stored) = stored.filter(to_follow) else {
            self.define(jobs, stored, now)?;
            return Ok(Duration::ZERO);
        };
        if stored.definition == own {
            if now >= stored.seen + CONFIRM_EVERY {
                jobs.0.store.write_schedule(&self.name, ScheduleWrite::Confirm(own))?;
            }
            return self.advance(jobs, &self.cron.clone(), stored, now);
        }
        match stored.cron().filter(|_| stored.definition.kind == own.kind) {
            Some(other) => self.advance(jobs, &self.cron.with_slots_of(other), stored, now),
            None => {
                if self.may_log() {
                    millpond::report!(
                        warn,
                        schedule = ?self.name,
                        kind = ?stored.definition.kind,
                        "another worker has a different schedule of this name, so this one waits"
                    );
                }
                Ok(Duration::MAX)
            }
        }
    }

    /// A new definition begins now, unless the old one has missed a slot that is to be made up.
    fn define(
        &mut self,
        jobs: &Jobs,
        stored: Option<&StoredSchedule>,
        now: SystemTime,
    ) -> Result<(), Error> {
        let definition = self.definition();
        let goes_on = |stored: &&StoredSchedule| {
            stored.definition == definition || stored.next_slot().is_some_and(|slot| slot <= now)
        };
        let handled_until = stored.filter(goes_on).map_or(now, |stored| stored.handled_until);
        let write = ScheduleWrite::Define { definition, handled_until };
        jobs.0.store.write_schedule(&self.name, write)?;
        self.is_defined = true;
        Ok(())
    }

    fn advance(
        &mut self,
        jobs: &Jobs,
        cron: &Cron,
        stored: &StoredSchedule,
        now: SystemTime,
    ) -> Result<Duration, Error> {
        let mut from = stored.handled_until;
        let Some(next) = cron.next_after(from) else { return Ok(Duration::MAX) };
        if next > now {
            self.waiting_since = None;
            return Ok(next.duration_since(now).unwrap_or_default());
        }
        let is_running = stored.last_state.is_some_and(|state| !state.is_finished());
        if is_running && !cron.allows_overlap {
            return Ok(self.wait());
        }

        let Due { slots, mut first_missed } = cron.due(from, now);
        let mut steps = Vec::from_iter(slots.into_iter().map(|slot| (slot, true)));
        if steps.is_empty() {
            steps.push((now, false));
        }
        for (to, runs) in steps {
            let job = runs.then(|| self.job.clone());
            let advance = ScheduleWrite::Advance { from, to, job };
            if !jobs.0.store.write_schedule(&self.name, advance)? {
                // Another worker was first, or an unfinished job has the key.
                return Ok(self.wait());
            }
            jobs.0.wakers.wake_all();
            self.waiting_since = None;
            from = to;
            if let Some(first) = first_missed.take() {
                self.log_missed(first, to);
            }
        }
        Ok(Duration::ZERO)
    }

    fn wait(&mut self) -> Duration {
        self.waiting_since.get_or_insert_with(Instant::now).elapsed() / 4
    }

    fn log_missed(&mut self, first: SystemTime, resumed: SystemTime) {
        if self.may_log() {
            let [from, before] =
                [first, resumed].map(|it| Timestamp::try_from(it).unwrap_or_default());
            millpond::report!(
                warn,
                schedule = ?self.name,
                %from,
                %before,
                "slots were passed over: no worker had the schedule, or a run outlasted them"
            );
        }
    }

    fn may_log(&mut self) -> bool {
        let is_time = self.last_logged.is_none_or(|last| last.elapsed() >= LOG_EVERY);
        if is_time {
            self.last_logged = Some(Instant::now());
        }
        is_time
    }
}
