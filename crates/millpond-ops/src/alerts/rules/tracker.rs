//! Hold, recovery and silence: from one rule's level each second to the messages about it.

use std::time::SystemTime;

use super::{Account, Level};
use crate::config::Policy;
use crate::text::seconds;
use crate::window::{Sample, Tick};
use crate::{Alert, AlertState, Cause, Diagnosis, Rule, Severity};

/// An alert resolves once its rule has been clear for this many seconds.
const RECOVERY: f64 = 5.0;
/// The figures of a firing alert are taken again this often. They need the whole window unpacked.
const REFRESH: f64 = 2.0;
/// The diagnosis is first asked for this long before an alert is due, so that it has stacks by then.
const LEAD: f64 = 3.0;

/// Samples are only about a second apart, so a time is met by the nearest one.
fn meets(elapsed: f64, time: f64) -> bool {
    elapsed + 0.5 >= time
}

/// How far a rule had come before this second.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Course {
    /// The seconds that it has been over since it was last clear.
    pub(super) held: f64,
    pub(super) firing: bool,
}

impl Course {
    pub(super) fn has_reached(self, time: f64) -> bool {
        meets(self.held, time)
    }

    /// Whether it will have held for `time`, if it is over in `sample` too.
    pub(super) fn reaches(self, time: f64, sample: &Sample) -> bool {
        meets(self.held + sample.seconds, time)
    }
}

/// What a tracker's alerts are about. The closures run only when there is something to say.
pub(crate) struct Subject<'a> {
    pub(crate) rule: Rule,
    pub(crate) name: Option<&'a str>,
    pub(crate) critical: bool,
    pub(crate) policy: Policy,
    pub(crate) account: &'a dyn Fn() -> Account,
    pub(crate) diagnose: &'a dyn Fn() -> Option<Diagnosis>,
    /// Whether a level between the two means that things are better, and not just unknown.
    pub(crate) eases: bool,
}

impl Subject<'_> {
    fn alert(&self, state: AlertState, since: SystemTime, time: SystemTime) -> Box<Alert> {
        let (mut summary, figures) = (self.account)();
        let diagnosis = (self.diagnose)();
        let stall =
            diagnosis.as_ref().filter(|it| self.rule == Rule::Stall || it.cause == Cause::Stalled);
        if let Some(places) = stall.and_then(|found| found.whereabouts.as_ref()) {
            summary = format!("{summary} {places}");
        }
        let critical = self.critical || self.rule.is_critical();
        Box::new(Alert {
            rule: self.rule,
            name: self.name.map(str::to_owned),
            state,
            severity: if critical { Severity::Critical } else { Severity::Warning },
            since,
            time,
            recovering: false,
            summary,
            figures: figures.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            diagnosis,
        })
    }
}

/// Times are sums of samples, so that a step of the wall clock changes nothing.
#[derive(Debug, Default)]
pub(crate) struct Tracker {
    held: f64,
    clear: f64,
    /// As it was when it fired, or at its last reminder.
    firing: Option<Box<Alert>>,
    /// The same with later figures, if there are any yet.
    current: Option<Box<Alert>>,
    /// The seconds since its figures were taken.
    stale: f64,
    /// The notifiers know of `firing`.
    announced: bool,
    /// The seconds since a firing message was last sent.
    silent: Option<f64>,
    /// The end of an alert that came and went in the silence, to be sent after it.
    missed: Option<Box<Alert>>,
    /// How many have come and gone in this silence.
    missed_count: u32,
    /// The causes that have been announced since the last silence ran out.
    causes_told: Vec<Cause>,
}

impl Tracker {
    pub(crate) fn course(&self) -> Course {
        Course { held: self.held, firing: self.firing.is_some() }
    }

    pub(crate) fn firing(&self) -> Option<&Alert> {
        let fired = self.firing.as_deref()?;
        Some(self.current.as_deref().unwrap_or(fired))
    }

    /// Takes in one second, and gives the message that is due.
    pub(crate) fn step(&mut self, level: Level, it: &Subject<'_>, tick: &Tick) -> Option<Alert> {
        self.silent = self.silent.map(|silent| silent + tick.seconds);
        (self.held, self.clear) = match level {
            Level::Over => (self.held + tick.seconds, 0.0),
            Level::Between => (self.held, 0.0),
            Level::Clear => (0.0, self.clear + tick.seconds),
        };
        let may_speak = self.silent.is_none_or(|time| meets(time, it.policy.silence.as_secs_f64()));
        let since = match &self.firing {
            None if level == Level::Over && meets(self.held, it.policy.hold.as_secs_f64()) => {
                tick.time
            }
            None => {
                if level == Level::Over && meets(self.held + LEAD, it.policy.hold.as_secs_f64()) {
                    (it.diagnose)();
                }
                return self.missed.take_if(|_| may_speak).map(|missed| *missed);
            }
            Some(fired) if meets(self.clear, RECOVERY) => {
                let mut end = it.alert(AlertState::Resolved, fired.since, tick.time);
                end.severity = fired.severity;
                return self.resolve(end);
            }
            Some(fired) if may_speak && level != Level::Clear => fired.since,
            Some(_) => {
                self.refresh(level, it, tick);
                return None;
            }
        };
        self.current = None;
        self.stale = 0.0;
        let alert = self.firing.insert(it.alert(AlertState::Firing, since, tick.time));
        // A silence is for more of the same, and other trouble is news.
        let cause = alert.diagnosis.as_ref().map(|diagnosis| diagnosis.cause);
        let cause = cause.filter(|cause| !matches!(cause, Cause::Healthy | Cause::Unknown));
        if may_speak {
            self.causes_told.clear();
            self.missed = None;
        } else if cause.is_none_or(|cause| self.causes_told.contains(&cause)) {
            return None;
        }
        self.causes_told.extend(cause);
        self.announced = true;
        self.silent = Some(0.0);
        Some(Alert::clone(alert))
    }

    /// Keeps the figures of a firing alert current between its messages.
    fn refresh(&mut self, level: Level, it: &Subject<'_>, tick: &Tick) {
        self.stale += tick.seconds;
        let Some(shown) = self.firing() else { return };
        let has_just_cleared = level == Level::Clear && !shown.recovering;
        if !meets(self.stale, REFRESH) && !has_just_cleared {
            return;
        }
        let mut current = it.alert(AlertState::Firing, shown.since, tick.time);
        // Receivers tell alerts apart by their severity too.
        current.severity = shown.severity;
        current.recovering = level == Level::Clear || level == Level::Between && it.eases;
        self.current = Some(current);
        self.stale = 0.0;
    }

    fn resolve(&mut self, mut end: Box<Alert>) -> Option<Alert> {
        let fired = self.firing.take()?;
        let lasted = seconds(end.time.duration_since(end.since).unwrap_or_default().as_secs_f64());
        if std::mem::take(&mut self.announced) {
            self.end_silence_after(&end);
            end.summary = format!("Over after {lasted}. {}", end.summary);
            return Some(*end);
        }
        self.missed_count = if self.missed.is_some() { self.missed_count + 1 } else { 1 };
        let episodes = match self.missed_count {
            1 => format!("again in its silence, for {lasted}"),
            times => format!("{times} more times in its silence, the last for {lasted}"),
        };
        let summary = format!("It fired {episodes}. When it fired: {}", fired.summary);
        self.missed = Some(Box::new(Alert { state: end.state, time: end.time, summary, ..*fired }));
        None
    }

    /// Whoever has been told that a critical alert is over must hear at once if it comes back.
    fn end_silence_after(&mut self, resolved: &Alert) {
        if resolved.severity == Severity::Critical {
            self.silent = None;
        }
    }

    /// Takes in a second in which the rule does not apply, which ends its alert at once.
    pub(crate) fn stand_down(&mut self, why: &str, tick: &Tick) -> Option<Alert> {
        let (old, silent) = (std::mem::take(self), tick.seconds);
        self.silent = old.silent.map(|before| before + silent);
        self.causes_told = old.causes_told;
        let Some(fired) = old.firing else { return old.missed.map(|missed| *missed) };
        self.end_silence_after(&fired);
        let unheard = if old.announced { "" } else { "It fired again in its silence. " };
        let summary = format!("{unheard}{why} When it fired: {}", fired.summary);
        Some(Alert { state: AlertState::Resolved, time: tick.time, summary, ..*fired })
    }
}
