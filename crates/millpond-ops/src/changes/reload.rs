//! Brings the catalog in line with a config, or with a pool from code: all of it, or none.
//!
//! When a config drops a section, a pool or limiter that the program never asked for is removed. A
//! `[jobs.NAME]` section for a queue that the program does not watch is a warning in the health.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use millpond::{Limiter, Pool};

use super::editor::Editor;
use crate::catalog::{Catalog, Entry};
use crate::config::{self, Key, Resource, Section, Values, closest};
use crate::names::check_name;
use crate::settings::{Layers, Plan, SavedHistory, SettingsHistory, Subject};
use crate::{Config, Error, ErrorKind};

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

/// Puts a config in force, and says what in it could not be followed.
pub(super) fn reload(
    editor: &mut Editor<'_>,
    config: Config,
    source: &str,
) -> Result<Vec<String>, Error> {
    let context = editor.context;
    let notifiers = context.alerts.notifiers.prepare(&config.notify, source)?;
    let steps = work_out(editor, &config, source)?;
    let added: Vec<Arc<Entry>> = steps.add.iter().map(|(entry, _)| Arc::clone(entry)).collect();
    let replaced = context.catalog.replace(&steps.remove, &added);
    replaced.map_err(|error| refused(format!("{source}: {error}")))?;
    for entry in &steps.remove {
        editor.state.saved.insert(entry.subject.name(), entry.history.lock().saved());
    }

    context.alerts.follow(&config);
    context.incidents.follow(&config);
    context.alerts.notifiers.install(notifiers);
    editor.state.config = config;
    for (entry, plan) in steps.add.into_iter().chain(steps.retune) {
        editor.state.saved.remove(entry.subject.name());
        editor.carry_out(&entry, plan)?;
    }
    Ok(steps.warnings)
}

/// Adds a pool or limiter from code, and gives any warning about its config.
pub(super) fn register(editor: &mut Editor<'_>, subject: Subject) -> Result<Option<String>, Error> {
    let catalog = &editor.context.catalog;
    let name = subject.name().to_owned();
    check_name(&name)?;
    if catalog.is_full() {
        editor.release_closed_pools(Duration::ZERO);
    }
    let config = &editor.state.config;
    let blank = Section { resource: subject.resource(), ..Section::default() };
    let old = catalog.get(&name);
    old.as_deref().map_or(Ok(()), Entry::check_replaceable)?;
    if let Some(problem) = config.sections.get(&name).and_then(|section| misfit(section, &blank)) {
        let advice = "its section can hold only what changes live";
        return Err(refused(format!(
            "{} is built in code, and {problem}; {advice}",
            subject.title()
        )));
    }
    let code = chosen(&subject, true);
    let saved = saved_history(editor, &name, old.as_ref());
    let (entry, plan) = open(editor, subject, code, config, saved, false)?;
    catalog.replace(old.as_slice(), slice::from_ref(&entry))?;
    let warning = near_miss(&entry, config, catalog);
    editor.state.saved.remove(&name);
    editor.carry_out(&entry, plan)?;
    Ok(warning)
}

fn work_out(editor: &mut Editor<'_>, config: &Config, source: &str) -> Result<Steps, Error> {
    let (mut steps, entries) = (Steps::default(), editor.context.catalog.entries());
    let known = |name: &str| entries.iter().find(|entry| entry.subject.name() == name);
    let located = |name: &str, error: Error| {
        let line = config.sections.get(name).and_then(|section| section.line);
        refused(format!("{source}{}: {error}", line.map_or(String::new(), |n| format!(":{n}"))))
    };
    let newcomers = || config.sections.keys().map(String::as_str).filter(|n| known(n).is_none());

    for entry in &entries {
        editor.notice_drift(entry);
        let (name, title) = (entry.subject.name(), entry.subject.title());
        let (history, section) = (entry.history.lock(), config.sections.get(name));
        let misfit = section.and_then(|section| misfit(section, &history.layers.section));
        if !entry.in_use() && (section.is_none() || misfit.is_some()) {
            steps.remove.push(Arc::clone(entry));
        } else if let Some(problem) = misfit {
            return Err(located(name, refused(format!("{title} is in use, and {problem}"))));
        } else if let Some(typo) = closest(name, newcomers())
            .filter(|_| section.is_none() && editor.state.config.sections.contains_key(name))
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
            steps.warnings.extend(near_miss(entry, config, &editor.context.catalog));
        }
    }

    for (name, section) in &config.sections {
        let old = known(name);
        if old.is_none_or(|old| steps.remove.iter().any(|gone| Arc::ptr_eq(gone, old))) {
            let saved = saved_history(editor, name, old);
            let built = build(editor, name, section).and_then(|(subject, code)| {
                let (entry, plan) = open(editor, subject, code, config, saved, true)?;
                // Nobody can see it yet, and nobody must before it has its settings.
                entry.subject.retune(&plan.values).map(|()| (entry, plan))
            });
            steps.add.push(built.map_err(|error| located(name, error))?);
        }
    }
    let unmatched =
        editor.state.hooks.iter().filter(|(name, _)| !config.sections.contains_key(name));
    steps.warnings.extend(unmatched.map(|(name, _)| {
        format!("the program customises pool {name:?}, which is not in the config")
    }));
    Ok(steps)
}

/// A new pool or limiter, and what the program's hooks chose for it.
fn build(editor: &Editor<'_>, name: &str, section: &Section) -> Result<(Subject, Values), Error> {
    let clock = editor.context.clock.manual();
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
    let hooks = editor.state.hooks.iter().filter(|(other, _)| other == name);
    let pool = hooks.fold(builder, |builder, (_, hook)| hook(builder)).build();
    let subject = Subject::Pool(pool.map_err(invalid)?);
    let code = chosen(&subject, section.serial);
    Ok((subject, code))
}

fn open(
    editor: &Editor<'_>,
    subject: Subject,
    code: Values,
    config: &Config,
    saved: SavedHistory,
    described: bool,
) -> Result<(Arc<Entry>, Plan), Error> {
    let mut layers = Layers::new(subject.resource(), code);
    layers.follow(config, subject.name());
    let open = |layers| {
        SettingsHistory::open(subject.clone(), layers, saved.clone(), editor.context.clock.now())
    };
    let fleet_config = editor.context.fleet.config.as_ref();
    let fleet = match &editor.state.fleet {
        Some(settings) => settings.get(subject.name()),
        None => fleet_config.map(|_| &saved.fleet),
    };
    // What the fleet sets must not keep a pool from being built. Its refusal is reported later.
    let opened = fleet.and_then(|set| open(layers.with_fleet(set).ok()?).ok());
    let (history, plan) = opened.map_or_else(|| open(layers), Ok)?;

    // A limiter with a budget gives no permit until the fleet has granted it a share.
    let has_budget = fleet_config.is_some_and(|it| it.budgets.contains_key(subject.name()));
    let quota = subject.limiter().filter(|_| has_budget).map(Limiter::quota).transpose();
    let quota = quota.map_err(|error| Error::new(ErrorKind::Conflict, error.to_string()))?;
    Ok((Entry::new(subject, history, described, quota, &editor.context.clock), plan))
}

/// A section that nothing uses, and that may be meant for this pool or limiter from code.
fn near_miss(entry: &Entry, config: &Config, catalog: &Catalog) -> Option<String> {
    let name = entry.subject.name();
    if config.sections.contains_key(name) {
        return None;
    }
    let used = |name: &str| catalog.get(name).is_some_and(|entry| entry.in_use());
    let typo = closest(name, config.sections.keys().map(String::as_str).filter(|n| !used(n)))?;
    let title = entry.subject.title();
    Some(format!("{title} is not in the config, but {typo:?} is, and is unused; is that misspelt?"))
}

fn saved_history(editor: &Editor<'_>, name: &str, old: Option<&Arc<Entry>>) -> SavedHistory {
    let of_old = old.map(|old| old.history.lock().saved());
    of_old.or_else(|| editor.state.saved.get(name).cloned()).unwrap_or_default()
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

/// The settings that code has chosen: those that its builder was given, and any that differ from
/// Millpond's defaults. Thread counts go together, and with `threads_too` they always count.
fn chosen(subject: &Subject, threads_too: bool) -> Values {
    const THREADS: [Key; 2] = [Key::CoreThreads, Key::MaxThreads];

    let values = subject.values();
    let usual = config::complete(subject.resource(), &Values::new());
    let is_chosen = |key: &Key| {
        values.get(key) != usual.get(key)
            || subject.pool().is_some_and(|pool| pool.was_built_with(key.name()))
    };
    let has_threads = threads_too || THREADS.iter().any(is_chosen);
    let chosen =
        values.iter().filter(|(key, _)| is_chosen(key) || has_threads && THREADS.contains(key));
    chosen.map(|(key, value)| (*key, *value)).collect()
}
