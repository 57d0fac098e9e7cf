//! Whether settings that each make sense also make sense together.

use std::collections::BTreeMap;

use millpond::{Growth, SettingsProblem, Shape, UNBOUNDED, WhenFull};

use super::setting::{Key, Resource};
use super::value::{Bound, Value};
use super::values::{LIMITER, POOL, Values, set_limiter, set_pool};

/// Why Millpond would refuse these complete values. It is asked, so that the rules live once.
pub(crate) fn problem(
    resource: Resource,
    shape: Shape,
    values: &Values,
) -> Option<SettingsProblem> {
    let mut problem = match resource {
        Resource::Pool => {
            let mut settings = POOL.clone();
            set_pool(&mut settings, values);
            settings.problem(shape)?
        }
        Resource::Limiter => {
            let mut settings = LIMITER.clone();
            set_limiter(&mut settings, values);
            settings.problem()?
        }
    };
    // The message names policies as Rust spells them.
    for (rust, typed) in [
        ("DiscardOldest", "discard-oldest"),
        ("Discard", "discard"),
        ("CallerRuns", "caller-runs"),
        ("Wait", "wait"),
        ("Reject", "reject"),
    ] {
        problem.message = problem.message.replace(rust, typed);
    }
    Some(problem)
}

/// What to say of the first value that a live change would put outside its bounds.
pub(crate) fn out_of_bounds<'a>(
    bounds: &BTreeMap<Key, Bound>,
    values: impl IntoIterator<Item = (&'a Key, &'a Value)>,
) -> Option<String> {
    values.into_iter().find_map(|(key, value)| {
        let Bound { least, most } = bounds.get(key).filter(|bound| !bound.contains(*value))?;
        let [value, least, most] = [value, least, most].map(|it| it.shown());
        Some(format!(
            "{} = {value} is outside its bounds, {least} to {most}; stay within them, or widen \
             them in the config",
            key.name()
        ))
    })
}

/// What is probably not meant in one pool's complete values.
pub(crate) fn lint(name: &str, values: &Values, critical: bool) -> Vec<String> {
    if !values.contains_key(&Key::MaxThreads) {
        return Vec::new();
    }
    let mut s = POOL.clone();
    set_pool(&mut s, values);
    let (core, max) = (s.core_threads, Value::Count(s.max_threads));
    let mut warnings = Vec::new();
    // Java's way to say "no limit" is `Integer.MAX_VALUE`.
    if s.queue_capacity >= i32::MAX as usize && s.queue_bytes == UNBOUNDED {
        warnings.push(
            "the queue is unbounded, so overload will use up memory instead of being refused; \
             set queue_capacity"
                .into(),
        );
        if s.growth == Growth::QueueFirst && core > 0 && s.max_threads > core {
            warnings.push(format!(
                "max_threads ({max}) is unreachable, because the pool grows past core_threads \
                 ({core}) only when its queue is full; set queue_capacity, or growth = \
                 \"threads-first\""
            ));
        }
    }
    if s.growth == Growth::Adaptive && s.max_threads <= core.max(1) {
        warnings.push(format!(
            "it is adaptive, but core_threads and max_threads pin it at {max}; to let it tune \
             itself, set them far apart, such as 2 and 200"
        ));
    }
    if critical && matches!(s.when_full, WhenFull::Discard | WhenFull::DiscardOldest) {
        warnings.push(format!(
            "it is critical, but when_full = \"{}\" drops tasks while their submission succeeds; \
             use \"reject\" or \"wait 500ms\"",
            Value::WhenFull(s.when_full)
        ));
    }
    warnings.iter().map(|warning| format!("pool {name:?}: {warning}")).collect()
}
