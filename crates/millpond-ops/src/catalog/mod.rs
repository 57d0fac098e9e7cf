//! The pools and limiters by name, which every part of a registry reads.

mod diagnosis;
mod entry;
mod whereabouts;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use diagnosis::diagnose;
pub(crate) use entry::{Entry, RECENT};

use crate::lock::Lock;
use crate::names::{check_room, suggest};
use crate::settings::Subject;
use crate::{Error, ErrorKind};

/// The most pools and limiters in one registry.
const MAX_ENTRIES: usize = 4096;
/// The most characters of an unknown name that a message repeats.
const REPEATED: usize = 100;

#[derive(Default)]
pub(crate) struct Catalog(Lock<Names>);

/// Pools, limiters and executors share one set of names.
#[derive(Default)]
struct Names {
    entries: BTreeMap<String, Arc<Entry>>,
    executors: BTreeSet<String>,
}

impl Catalog {
    /// In order of name.
    pub(crate) fn entries(&self) -> Vec<Arc<Entry>> {
        self.0.lock().entries.values().cloned().collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Entry>> {
        self.0.lock().entries.get(name).cloned()
    }

    /// As `get`, with an error that suggests a name, which takes a look at them all.
    pub(crate) fn entry(&self, name: &str) -> Result<Arc<Entry>, Error> {
        self.0.lock().find("pool or limiter", name).cloned()
    }

    /// Gives the program the part of an entry that `pick` chooses. From then on it is in use.
    pub(crate) fn hand_out<T>(
        &self,
        name: &str,
        what: &str,
        pick: impl Fn(&Subject) -> Option<T>,
    ) -> Result<T, Error> {
        let names = self.0.lock();
        let entry = names.find(what, name)?;
        let picked = pick(&entry.subject).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("{} is not a {what}", entry.subject.title()))
        })?;
        entry.mark_in_use();
        Ok(picked)
    }

    /// Removes some entries and adds others, all or none. One that the program uses is not removed.
    pub(crate) fn replace(&self, remove: &[Arc<Entry>], add: &[Arc<Entry>]) -> Result<(), Error> {
        let mut names = self.0.lock();
        let conflict = |entry: &Entry, problem: &str| {
            Err(Error::new(ErrorKind::Conflict, format!("{}: {problem}", entry.subject.title())))
        };
        remove.iter().try_for_each(|entry| entry.check_replaceable())?;
        if let Some(taken) = add.iter().find(|it| names.executors.contains(it.subject.name())) {
            return conflict(taken, "an executor has that name; choose another");
        }
        if let Some(last) = add.last()
            && names.entries.len() + add.len() - remove.len() > MAX_ENTRIES
        {
            return conflict(
                last,
                &format!("a registry holds at most {MAX_ENTRIES} pools and limiters"),
            );
        }
        for entry in remove {
            names.entries.remove(entry.subject.name());
        }
        for entry in add {
            names.entries.insert(entry.subject.name().to_owned(), Arc::clone(entry));
        }
        Ok(())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.lock().entries.len() >= MAX_ENTRIES
    }

    /// Takes a name for an executor.
    pub(crate) fn reserve(&self, name: &str) -> Result<(), Error> {
        let mut names = self.0.lock();
        let is_taken = names.entries.contains_key(name) || names.executors.contains(name);
        check_room("executor", name, is_taken, names.executors.len())?;
        names.executors.insert(name.to_owned());
        Ok(())
    }
}

impl Names {
    fn find(&self, what: &str, name: &str) -> Result<&Arc<Entry>, Error> {
        self.entries.get(name).ok_or_else(|| {
            if self.executors.contains(name) {
                let message =
                    format!("{name:?} is an executor, and no {what}; the overview has its figures");
                return Error::new(ErrorKind::NotFound, message);
            }
            let hint = suggest(name, self.entries.keys().map(String::as_str));
            let name: String = name.chars().take(REPEATED).collect();
            Error::new(ErrorKind::NotFound, format!("no {what} is named {name:?}; {hint}"))
        })
    }
}
