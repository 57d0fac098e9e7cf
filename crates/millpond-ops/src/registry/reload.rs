//! Brings the table in line with a config, or with a pool from code: all of it, or none.

use std::sync::Arc;

use millpond::{Limiter, Pool};

use super::{Desk, Entry, Registry};
use crate::config::{self, Key, Resource, Section, Values, closest};
use crate::settings::{Layers, Plan, SavedHistory, SettingsHistory, Subject};
use crate::{Config, Error, ErrorKind};

/// The most pools and limiters in one registry.
const MAX_ENTRIES: usize = 4096;

/// What a config asks for, checked.
#[derive(Default)]
struct Steps {
    retune: Vec<(Arc<Entry>, Plan)>,
    add: Vec<(Arc<Entry>, Plan)>,
    /// Entries that the program had not asked for when the steps were worked out.
    remove: Vec<Arc<Entry>>,
    warnings: Vec<String>,
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}

impl Registry {
    /// Puts a config in force, and says what in it could not be followed.
    pub(super) fn reload(&self, config: Config, source: &str) -> Result<Vec<String>, Error> {
        let mut desk = self.0.desk.lock();
        let notifiers = self.0.notifiers.prepare(&config.notify, source)?;
        let steps = self.work_out(&mut desk, &config, source)?;

        let mut entries = self.0.entries.lock();
        if let Some(taken) = steps.remove.iter().find(|entry| entry.in_use()) {
            let message = format!("{source}: {} came into use just now", taken.subject.title());
            return Err(refused(message));
        }
        for entry in &steps.remove {
            entries.remove(entry.subject.name());
            desk.pasts.insert(entry.subject.name().to_owned(), entry.history.lock().past());
        }
        entries.extend(steps.add.iter().map(|(e, _)| (e.subject.name().to_owned(), Arc::clone(e))));
        drop(entries);

        self.0.alerting.follow(&config);
        self.0.notifiers.install(notifiers);
        desk.config = config;
        for (entry, plan) in steps.add.into_iter().chain(steps.retune) {
            desk.pasts.remove(entry.subject.name());
            self.carry_out(&mut desk, &entry, plan)?;
        }
        Ok(steps.warnings)
    }

    fn work_out(&self, desk: &mut Desk, config: &Config, source: &str) -> Result<Steps, Error> {
        let (mut steps, entries) = (Steps::default(), self.entries());
        let known = |name: &str| entries.iter().find(|entry| entry.subject.name() == name);
        let located = |name: &str, error: Error| {
            let line = config.sections.get(name).and_then(|section| section.line);
            refused(format!("{source}{}: {error}", line.map_or(String::new(), |n| format!(":{n}"))))
        };
        let newcomers =
            || config.sections.keys().map(String::as_str).filter(|n| known(n).is_none());

        for entry in &entries {
            self.notice_drift(desk, entry);
            let (name, title) = (entry.subject.name(), entry.subject.title());
            let (history, section) = (entry.history.lock(), config.sections.get(name));
            let misfit = section.and_then(|section| misfit(section, &history.layers.section));
            if !entry.in_use() && (section.is_none() || misfit.is_some()) {
                steps.remove.push(Arc::clone(entry));
            } else if let Some(problem) = misfit {
                return Err(located(name, refused(format!("{title} is in use, and {problem}"))));
            } else if let Some(typo) = closest(name, newcomers())
                .filter(|_| section.is_none() && desk.config.sections.contains_key(name))
            {
                let problem = format!(
                    "{title} is in use but no longer in the config, while {typo:?} is new; mend \
                     the name, or add one and remove the other in two steps"
                );
                return Err(located(typo, refused(problem)));
            } else if section.is_none() && entry.described {
                let warning = "is in use but not in the config, so it keeps its settings";
                steps.warnings.push(format!("{title} {warning}"));
            } else {
                let plan = history.plan_config(config, source).map_err(|e| located(name, e))?;
                steps.retune.push((Arc::clone(entry), plan));
                steps.warnings.extend(near_miss(entry, config, &entries));
            }
        }

        for (name, section) in &config.sections {
            let old = known(name);
            if old.is_none_or(|old| steps.remove.iter().any(|gone| Arc::ptr_eq(gone, old))) {
                let past = past_of(desk, name, old);
                let built = self.build(desk, name, section).and_then(|(subject, code)| {
                    let (entry, plan) = self.open(desk, subject, code, config, past, true)?;
                    // Nobody can see it yet, and nobody must before it has its settings.
                    entry.subject.retune(&plan.values).map(|()| (entry, plan))
                });
                steps.add.push(built.map_err(|error| located(name, error))?);
            }
        }
        let unmatched = desk.hooks.iter().filter(|(name, _)| !config.sections.contains_key(name));
        steps.warnings.extend(unmatched.map(|(name, _)| {
            format!("the program customises pool {name:?}, which is not in the config")
        }));
        Ok(steps)
    }

    /// A new pool or limiter, and what the program's hooks chose for it.
    fn build(
        &self,
        desk: &Desk,
        name: &str,
        section: &Section,
    ) -> Result<(Subject, Values), Error> {
        let clock = self.0.manual.as_ref().map(|(clock, _)| clock);
        let invalid = |error: millpond::Error| Error::new(ErrorKind::Invalid, error.to_string());
        if section.resource == Resource::Limiter {
            let builder = clock.into_iter().fold(Limiter::builder(name), |b, clock| b.clock(clock));
            return Ok((Subject::Limiter(builder.build().map_err(invalid)?), Values::new()));
        }
        let mut builder = clock.into_iter().fold(Pool::builder(name), |b, clock| b.clock(clock));
        builder = section.stack_size.into_iter().fold(builder, millpond::Builder::stack_size);
        if section.serial {
            builder = builder.serial();
        }
        let hooks = desk.hooks.iter().filter(|(other, _)| other == name);
        let pool = hooks.fold(builder, |builder, (_, hook)| hook(builder)).build();
        let subject = Subject::Pool(pool.map_err(invalid)?);
        let code = chosen(&subject, section.serial);
        Ok((subject, code))
    }

    fn open(
        &self,
        desk: &Desk,
        subject: Subject,
        code: Values,
        config: &Config,
        past: SavedHistory,
        described: bool,
    ) -> Result<(Arc<Entry>, Plan), Error> {
        let conflict = |problem| {
            Err(Error::new(ErrorKind::Conflict, format!("{}: {problem}", subject.title())))
        };
        if self.0.executors.lock().contains_key(subject.name()) {
            return conflict("an executor has that name; choose another".to_owned());
        }
        if self.0.entries.lock().len() >= MAX_ENTRIES {
            return conflict(format!("a registry holds at most {MAX_ENTRIES} pools and limiters"));
        }
        let mut layers = Layers::new(subject.resource(), code);
        layers.follow(config, subject.name());
        let open =
            |layers| SettingsHistory::open(subject.clone(), layers, past.clone(), self.now());
        // What the fleet sets must not keep a pool from being built. Its refusal is reported later.
        let fleet = desk.fleet.get(subject.name()).and_then(|set| layers.with_fleet(set).ok());
        let opened = fleet.and_then(|layers| open(layers).ok());
        let (history, plan) = opened.map_or_else(|| open(layers), Ok)?;
        Ok((Entry::new(subject, history, described), plan))
    }

    /// Adds a pool or limiter from code.
    pub(super) fn enrol(&self, subject: Subject) -> Result<(), Error> {
        let (name, title) = (subject.name().to_owned(), subject.title());
        let taken = || {
            let message = format!("{title}: the name is taken, and a name is created only once");
            Error::new(ErrorKind::Conflict, message)
        };
        super::foreign::check_name(&name)?;
        let mut desk = self.0.desk.lock();
        let old = self.entry(&name).ok();
        if old.as_ref().is_some_and(|old| old.in_use()) {
            return Err(taken());
        }
        let blank = Section { resource: subject.resource(), ..Section::default() };
        if let Some(problem) = desk.config.sections.get(&name).and_then(|s| misfit(s, &blank)) {
            let advice = "its section can hold only what changes live";
            return Err(refused(format!("{title} is built in code, and {problem}; {advice}")));
        }
        let (code, past) = (chosen(&subject, true), past_of(&desk, &name, old.as_ref()));
        let (entry, plan) = self.open(&desk, subject, code, &desk.config, past, false)?;

        let mut entries = self.0.entries.lock();
        if old.as_ref().is_some_and(|old| old.in_use()) {
            return Err(taken());
        }
        entries.insert(name.clone(), Arc::clone(&entry));
        drop(entries);
        desk.pasts.remove(&name);
        if let Some(warning) = near_miss(&entry, &desk.config, &self.entries()) {
            tracing::warn!(target: "millpond", warning, "the config is not fully followed");
            self.0.health.lock().warnings.push(warning);
        }
        self.carry_out(&mut desk, &entry, plan)
    }
}

/// A section that nothing uses, and that may be meant for this pool or limiter from code.
fn near_miss(entry: &Entry, config: &Config, entries: &[Arc<Entry>]) -> Option<String> {
    let name = entry.subject.name();
    if config.sections.contains_key(name) {
        return None;
    }
    let used = |name: &str| entries.iter().any(|e| e.in_use() && e.subject.name() == name);
    let typo = closest(name, config.sections.keys().map(String::as_str).filter(|n| !used(n)))?;
    let title = entry.subject.title();
    Some(format!("{title} is not in the config, but {typo:?} is, and is unused; is that misspelt?"))
}

fn past_of(desk: &Desk, name: &str, old: Option<&Arc<Entry>>) -> SavedHistory {
    let past = old.map(|old| old.history.lock().past());
    past.or_else(|| desk.pasts.get(name).cloned()).unwrap_or_default()
}

/// What `wanted` asks that is fixed once a thing is `built`.
fn misfit(wanted: &Section, built: &Section) -> Option<String> {
    let fixed = |key| Some(format!("the config cannot change `{key}` on a pool that exists"));
    if wanted.resource != built.resource {
        Some(format!("the config makes it a {}", wanted.resource))
    } else if wanted.serial != built.serial {
        fixed("serial")
    } else if wanted.stack_size != built.stack_size {
        fixed("stack_size")
    } else {
        None
    }
}

/// The settings in which a builder departed from Millpond's defaults. Thread counts go together, and
/// with `threads_too` they count as chosen even where they happen to be this machine's default.
fn chosen(subject: &Subject, threads_too: bool) -> Values {
    const THREADS: [Key; 2] = [Key::CoreThreads, Key::MaxThreads];

    let (mut values, usual) =
        (subject.values(), config::complete(subject.resource(), &Values::new()));
    let threads = threads_too || THREADS.iter().any(|key| values.get(key) != usual.get(key));
    values.retain(|key, value| usual.get(key) != Some(value) || threads && THREADS.contains(key));
    values
}
