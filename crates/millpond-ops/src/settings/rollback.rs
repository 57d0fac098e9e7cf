//! Going back to an earlier revision: which one, until when, and whether that redoes a change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde_json::Value as Json;

use super::revision::{Expiry, differences, show_setting};
use super::{Difference, Layers, Revision, SettingsHistory, Trigger, settings_of};
use crate::config::{Key, Values};
use crate::{Error, ErrorKind};

/// What a rollback comes to, before it is checked like any other change.
pub(super) struct Rollback {
    pub(super) layers: Layers,
    /// When the first of the values that it brings back ends.
    pub(super) expires: Option<SystemTime>,
    pub(super) redoes: Option<u64>,
    pub(super) caveats: Vec<String>,
}

/// A revision's settings from now on, as they would have been had nothing come after it.
struct Timeline {
    /// Settings, each with the time at which it gives way to the next.
    temporary: Vec<(SystemTime, Values)>,
    lasting: Values,
    /// The temporary values whose time is already up, as in `max_threads = 6`.
    expired: Vec<String>,
}

impl Timeline {
    fn at(&self, time: SystemTime) -> &Values {
        let stage = self.temporary.iter().find(|(end, _)| *end > time);
        stage.map_or(&self.lasting, |(_, values)| values)
    }

    /// Makes `layers` follow it, and gives the first end among the overrides that this adds.
    fn restore(&self, layers: &mut Layers, now: SystemTime) -> Option<SystemTime> {
        // A key that follows it already is left alone, so that a guard on that key goes on.
        let times = self.temporary.iter().map(|(end, _)| *end).chain(layers.expiries());
        let mut strays = BTreeSet::<Key>::new();
        for time in times.chain([now]) {
            let (wanted, coming) = (self.at(time), layers.at(time).resolve());
            strays.extend(wanted.keys().filter(|key| wanted.get(key) != coming.get(key)));
        }
        let in_force = layers.resolve();
        let with_strays_of = |values: &Values| {
            let mut wanted = in_force.clone();
            wanted.extend(values.iter().filter(|(key, _)| strays.contains(key)));
            wanted
        };

        layers.overrides.retain(|over| over.expires.is_none() || !strays.contains(&over.key));
        layers.restore(&with_strays_of(&self.lasting), None);
        // Later overrides win, so the one that ends first is added last.
        for (end, values) in self.temporary.iter().rev() {
            layers.restore(&with_strays_of(values), Some(*end));
        }
        let added = layers.overrides.iter().filter(|over| strays.contains(&over.key));
        added.filter_map(|over| over.expires).min()
    }
}

impl SettingsHistory {
    /// Goes back to revision `to`, or else to before the last change of settings. Temporary values
    /// keep their ends, unless the asker gives one as `expires`.
    pub(super) fn rollback(
        &self,
        to: Option<u64>,
        expires: Option<SystemTime>,
        now: SystemTime,
    ) -> Result<Rollback, Error> {
        let target = self.target(to)?;
        let mut back =
            Rollback { layers: self.layers.clone(), expires, redoes: None, caveats: Vec::new() };
        if expires.is_some() {
            back.layers.restore(&self.values_of(&target.settings), expires);
        } else {
            let timeline = self.timeline(target, now);
            back.expires = timeline.restore(&mut back.layers, now);
            let is_in_vain = back.layers.resolve() == self.values;
            for value in &timeline.expired {
                let caveat = format!(
                    "revision {}'s {value} has expired, so it does not come back; set it again, \
                     for as long as it is needed",
                    target.revision
                );
                if is_in_vain {
                    return Err(self.error(ErrorKind::Conflict, caveat));
                }
                back.caveats.push(caveat);
            }
        }

        let changes = differences(&self.values, &back.layers.resolve());
        let is_fleets = |it: &&Difference| self.layers.fleet.keys().any(|key| key.name() == it.key);
        if let Some(Difference { key, .. }) = changes.iter().find(is_fleets) {
            back.caveats.push(format!(
                "the fleet sets {key}, and this overrides it on one instance only; to go back \
                 everywhere, unset it here and run `millpond fleet rollback`"
            ));
        }
        let Some((redone, undo)) = changes.iter().find_map(|change| self.undone(target, change))
        else {
            return Ok(back);
        };
        let is_revert = undo.trigger == Trigger::Guard;
        // Whoever is a moment slower than the guard, or than a colleague, must not bring the harm back.
        if to.is_none() {
            let done = match is_revert {
                true => "its guard has already reverted".to_owned(),
                false => format!("revision {} has already rolled back", undo.revision),
            };
            let problem = format!(
                "{done} revision {redone}; to redo that, name the revision to go back to, {}",
                target.revision
            );
            return Err(self.error(ErrorKind::Conflict, problem));
        }
        back.redoes = Some(redone);
        back.caveats.push(match is_revert {
            true => format!("this redoes revision {redone}, which its guard reverted as harmful"),
            false => {
                format!(
                    "this redoes revision {redone}, which revision {} rolled back",
                    undo.revision
                )
            }
        });
        Ok(back)
    }

    /// Revision `to`, or else the last one whose settings differ from those in force.
    fn target(&self, to: Option<u64>) -> Result<&Revision, Error> {
        let mut records = self.records.iter().rev();
        let now = settings_of(&self.values);
        let (record, missing) = match to {
            Some(to) => (
                records.find(|record| record.revision == to),
                format!("revision {to} is not in the history"),
            ),
            None => (
                records.find(|record| record.settings != now),
                "the settings have never changed, so there is nothing to roll back to".into(),
            ),
        };
        record.ok_or_else(|| self.error(ErrorKind::NotFound, missing))
    }

    /// The revisions up to and including `revision`, newest first.
    fn back_from(&self, revision: u64) -> impl Iterator<Item = &Revision> {
        self.records.iter().rev().skip_while(move |record| record.revision > revision)
    }

    /// If `change` brings back a value of `target` that was undone: the revision that had set that
    /// value, and the rollback or revert that undid it.
    fn undone(&self, target: &Revision, change: &Difference) -> Option<(u64, &Revision)> {
        let Difference { key, new, .. } = change;
        let source = self
            .back_from(target.revision)
            .find(|it| it.change_of(key).is_some_and(|it| it.new == *new))?;
        let mut later = self.records.iter().filter(|it| it.revision > target.revision);
        let undo = later.rfind(|undo| {
            let Some(undone) = undo.change_of(key).filter(|it| undo.is_undo() && it.new != *new)
            else {
                return false;
            };
            // It undid `source` if it went back to a value from before that.
            let mut earlier = self.back_from(undo.revision - 1);
            let origin = earlier.find(|it| it.settings.get(key) == Some(&undone.new));
            origin.is_none_or(|origin| origin.revision < source.revision)
        })?;
        Some((source.revision, undo))
    }

    fn timeline(&self, record: &Revision, now: SystemTime) -> Timeline {
        let mut settings = record.settings.clone();
        let (mut temporary, mut expired) = (Vec::new(), BTreeMap::<String, Json>::new());
        let expiries = record.expiries.clone().unwrap_or_else(|| self.infer_expiries(record));
        for Expiry { time, differences } in expiries {
            if time > now {
                temporary.push((time, self.values_of(&settings)));
            }
            for Difference { key, old, new } in differences {
                if time <= now {
                    expired.entry(key.clone()).or_insert(old);
                }
                settings.insert(key, new);
            }
        }
        let expired =
            expired.iter().map(|(key, old)| format!("{key} = {}", show_setting(key, old)));
        Timeline { temporary, lasting: self.values_of(&settings), expired: expired.collect() }
    }

    /// For a record from the first release, which lists none: a value was temporary if the
    /// revision that set it was.
    fn infer_expiries(&self, record: &Revision) -> Vec<Expiry> {
        let expiry = |key: &String| {
            let (source, set) =
                self.back_from(record.revision).find_map(|it| Some((it, it.change_of(key)?)))?;
            let back = Difference { key: key.clone(), old: set.new.clone(), new: set.old.clone() };
            Some(Expiry { time: source.expires?, differences: vec![back] })
        };
        let mut expiries = Vec::from_iter(record.settings.keys().filter_map(expiry));
        expiries.sort_by_key(|expiry| expiry.time);
        expiries
    }
}
