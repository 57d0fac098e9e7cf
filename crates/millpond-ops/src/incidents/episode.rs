//! Which alerts belong together, and when their file is due. It reads no clock and no disk.

use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;

use crate::{Alert, IncidentAlert, IncidentState, LeftBehind, Rule, Severity};

/// Alerts that fire within this time of an incident's start are part of it. So are those that fire
/// within it of its end, if they are about the same pool: one that flaps makes one file.
const NEAR: Duration = Duration::from_secs(300);
const MAX_EPISODES: usize = 8;
const MAX_ALERTS: usize = 100;
/// The least time between two writes of one file.
const SHORTEST_GAP: Duration = Duration::from_secs(2);
/// An open incident is written again after a tenth of its age, within these bounds.
const GAPS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(600)];

/// The wall clock is for the record, and the steady one for deciding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Now {
    pub(super) time: SystemTime,
    pub(super) instant: Instant,
}

type AlertKey = (Rule, Option<String>, SystemTime);

fn is_same((rule, name, since): &AlertKey, alert: &Alert) -> bool {
    (*rule, name, *since) == (alert.rule, &alert.name, alert.since)
}

/// An incident that is open, or has just ended.
#[derive(Clone, Debug)]
pub(super) struct Episode {
    pub(super) id: String,
    pub(super) began: Now,
    pub(super) end: Option<(Now, IncidentState)>,
    /// In the order that they became involved.
    pub(super) names: Vec<String>,
    pub(super) alerts: Vec<IncidentAlert>,
    pub(super) left_behind: Vec<LeftBehind>,
    /// Those of its alerts that fire now, whether or not there was room to record them.
    firing: Vec<AlertKey>,
    has_news: bool,
    written: Option<Instant>,
}

impl Episode {
    fn new(began: Now) -> Self {
        let time = Timestamp::try_from(began.time).unwrap_or_default().strftime("%Y%m%d-%H%M%S");
        Self {
            id: format!("{time}-{:06x}", fastrand::u32(..1 << 24)),
            began,
            end: None,
            names: Vec::new(),
            alerts: Vec::new(),
            left_behind: Vec::new(),
            firing: Vec::new(),
            has_news: true,
            written: None,
        }
    }

    fn involve(&mut self, name: Option<&String>) {
        self.names.extend(name.filter(|name| !self.names.contains(name)).cloned());
        self.has_news = true;
    }

    fn is_about(&self, name: Option<&String>) -> bool {
        match name {
            Some(name) => self.names.contains(name),
            None => self.alerts.iter().any(|it| it.alert.name.is_none()),
        }
    }

    fn add(&mut self, alert: &Alert) {
        self.involve(alert.name.as_ref());
        self.end = None;
        self.firing.push((alert.rule, alert.name.clone(), alert.since));
        if self.alerts.len() < MAX_ALERTS {
            self.alerts.push(IncidentAlert { alert: alert.clone(), ended: None });
        }
    }

    fn note_resolved(&mut self, firing: &[Alert], now: Now) {
        let resolved = |key: &mut AlertKey| !firing.iter().any(|alert| is_same(key, alert));
        for key in self.firing.extract_if(.., resolved) {
            if let Some(recorded) = self.alerts.iter_mut().find(|it| is_same(&key, &it.alert)) {
                recorded.ended = Some(now.time);
            }
            self.has_news = true;
        }
        if self.firing.is_empty() {
            self.end.get_or_insert((now, IncidentState::Over));
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        let Some(written) = self.written else { return true };
        let gap = ((now - self.began.instant) / 10).clamp(GAPS[0], GAPS[1]);
        self.has_news && now - written >= SHORTEST_GAP || self.end.is_none() && now - written >= gap
    }

    /// The first of the most severe.
    pub(super) fn worst(&self) -> Option<&Alert> {
        let alerts = self.alerts.iter().map(|it| &it.alert);
        alerts.clone().find(|alert| alert.severity == Severity::Critical).or(alerts.clone().next())
    }
}

/// Oldest first.
#[derive(Debug, Default)]
pub(super) struct Episodes(Vec<Episode>);

impl Episodes {
    /// Takes in the alerts that fire in this second.
    pub(super) fn observe(&mut self, firing: &[Alert], now: Now) {
        self.0
            .retain(|episode| episode.end.is_none_or(|(end, _)| now.instant - end.instant < NEAR));
        for alert in firing {
            let mut known = self.0.iter().flat_map(|episode| &episode.firing);
            if !known.any(|key| is_same(key, alert)) {
                self.home_of(alert.name.as_ref(), now).add(alert);
            }
        }
        self.0.iter_mut().for_each(|episode| episode.note_resolved(firing, now));
    }

    /// Ends every open incident, and adds what the pools have left behind.
    pub(super) fn shut_down(&mut self, left_behind: Vec<LeftBehind>, now: Now) {
        for left in left_behind {
            let episode = self.home_of(Some(&left.name), now);
            episode.involve(Some(&left.name));
            episode.end = None;
            episode.left_behind.push(left);
        }
        for episode in self.0.iter_mut().filter(|episode| episode.end.is_none()) {
            episode.end = Some((now, IncidentState::ShutDown));
            episode.has_news = true;
        }
        // The process is about to go, so nothing waits for its turn.
        self.0.iter_mut().filter(|it| it.has_news).for_each(|episode| episode.written = None);
    }

    fn home_of(&mut self, name: Option<&String>, now: Now) -> &mut Episode {
        let is_young = |it: &Episode| it.end.is_none() && now.instant - it.began.instant < NEAR;
        let found = self.0.iter().rposition(|episode| episode.is_about(name));
        let found = found.or_else(|| self.0.iter().rposition(is_young));
        if found.is_none() && self.0.len() < MAX_EPISODES {
            self.0.push(Episode::new(now));
        }
        let index = found.unwrap_or(self.0.len() - 1);
        &mut self.0[index]
    }

    /// Those to be written now, which count as written from here on.
    pub(super) fn take_due(&mut self, now: Instant) -> Vec<Episode> {
        let due = self.0.iter_mut().filter(|episode| episode.is_due(now));
        let taken = due.map(|episode| {
            episode.has_news = false;
            episode.written = Some(now);
            episode.clone()
        });
        taken.collect()
    }

    pub(super) fn write_again(&mut self, id: &str) {
        self.0.iter_mut().filter(|it| it.id == id).for_each(|episode| episode.has_news = true);
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.0.iter().any(|episode| episode.id == id)
    }

    pub(super) fn open_ids(&self) -> Vec<String> {
        self.0.iter().filter(|it| it.end.is_none()).map(|episode| episode.id.clone()).collect()
    }
}
