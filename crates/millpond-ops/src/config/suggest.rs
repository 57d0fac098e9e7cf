//! What was meant by a name that Millpond does not know.

use super::Resource;

/// Keys of a section that only the document can set.
pub(super) const POOL_ONLY: &[&str] = &["alerts", "bounds", "critical", "serial", "stack_size"];
pub(super) const LIMITER_ONLY: &[&str] = &["alerts", "bounds"];

/// Our key, and what the JDK, Spring, DynamicTp, Hippo4j and Resilience4j call it, folded.
const RENAMED: &[(&str, &[&str])] = &[
    ("threads", &["poolsize", "size", "nthreads", "numthreads", "workers", "workerthreads"]),
    ("core_threads", &["corepoolsize", "coresize", "corethreadpoolsize", "core", "minthreads"]),
    ("max_threads", &["maximumpoolsize", "maxpoolsize", "maxsize", "maxthreadpoolsize", "max"]),
    ("keep_alive", &["keepalivetime", "keepaliveseconds", "keepaliveduration", "idletimeout"]),
    ("core_timeout", &["allowcorethreadtimeout"]),
    ("queue_capacity", &["queuesize", "capacity", "maxqueuesize", "queue"]),
    ("queue_timeout", &["queuetimeoutms"]),
    ("run_timeout", &["executetimeout", "tasktimeout"]),
    ("when_full", &["rejectedhandlertype", "rejectedexecutionhandler", "rejectedhandler"]),
    ("when_full", &["rejectionpolicy", "rejectpolicy", "rejectedpolicy", "handler"]),
    ("alerts", &["notifyitems", "alarm", "alarms"]),
    ("concurrency", &["maxconcurrentcalls", "concurrencylimit", "permits", "limit"]),
    ("rate", &["limitforperiod", "permitspersecond", "qps", "rps"]),
];

/// Their keys that have no key here, and what to do instead.
const REPLACED: &[(&str, &[&str])] = &[
    ("write the unit in the value, as in keep_alive = \"60s\"", &["unit", "timeunit"]),
    (
        "there is one kind of queue: set `queue_capacity`, to 0 for a hand-off",
        &["queuetype", "workqueue", "blockingqueue"],
    ),
    (
        "the section's name names the pool and its threads",
        &["threadpoolname", "threadpoolid", "threadnameprefix", "name"],
    ),
    (
        "there is one kind of pool: for an eager one set growth = \"threads-first\"",
        &["executortype"],
    ),
    (
        "that time is given in code, when the pools are closed",
        &["awaitterminationseconds", "waitfortaskstocompleteonshutdown"],
    ),
    (
        "choose `deadline`, for how long callers wait, or else `queue_timeout` or `run_timeout`",
        &["timeout"],
    ),
];

/// Without case or separators, so that `maxThreads` and `max-threads` meet `max_threads`.
pub(super) fn fold(name: &str) -> String {
    let kept = name.chars().filter(|c| !matches!(c, '_' | '-') && !c.is_whitespace());
    kept.flat_map(char::to_lowercase).collect()
}

/// The closest of `known` to a misspelt `name`, if any is close.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = fold(name);
    let length = name.chars().count();
    let slips = (length / 3).min(3);
    let distances = known.into_iter().filter_map(|candidate| {
        let folded = fold(candidate);
        let comparable = folded.chars().count().abs_diff(length) <= slips;
        comparable.then(|| (strsim::osa_distance(&name, &folded), candidate))
    });
    distances.min().filter(|(distance, _)| *distance <= slips).map(|(_, candidate)| candidate)
}

/// What to say of `name` where only `known` are keys.
pub(super) fn among(name: &str, known: &[&str]) -> String {
    match closest(name, known.iter().copied()) {
        Some(key) => format!("unknown key; did you mean `{key}`?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}

fn entry_for(name: &str, table: &[(&'static str, &[&str])]) -> Option<&'static str> {
    // Spring's keys come with a prefix, as in `pool.core-size`.
    let name = fold(name.rsplit('.').next().unwrap_or(name));
    table.iter().find(|(_, theirs)| theirs.contains(&name.as_str())).map(|(ours, _)| *ours)
}

/// What to say of `name`, which is neither a setting of `resource` nor one of `further`.
pub(super) fn setting(resource: Resource, name: &str, further: &[&'static str]) -> String {
    let (other, only) = match resource {
        Resource::Pool => (Resource::Limiter, POOL_ONLY),
        Resource::Limiter => (Resource::Pool, LIMITER_ONLY),
    };
    let known: Vec<&str> = resource.names().chain(further.iter().copied()).collect();
    let renamed = entry_for(name, RENAMED);
    if only.contains(&name) {
        format!("this key can be set only in the {resource}'s own section of the config")
    } else if let Some(ours) = renamed.filter(|ours| known.contains(ours)) {
        format!("unknown key; Millpond calls this `{ours}`")
    } else if resource == Resource::Pool && name == "adaptive" {
        "this is a limiter's key; for a pool, write growth = \"adaptive\"".to_owned()
    } else if resource == Resource::Limiter && name == "growth" {
        "this is a pool's key; for a limiter that tunes itself, write adaptive = true".to_owned()
    } else if other.find(renamed.unwrap_or(name)).is_some() || POOL_ONLY.contains(&name) {
        format!("this is a {other}'s key; a {resource} has {}", known.join(", "))
    } else if let Some(instead) = entry_for(name, REPLACED).filter(|_| resource == Resource::Pool) {
        format!("unknown key; {instead}")
    } else {
        among(name, &known)
    }
}

/// What to say of `name` at the top of a document, where `known` are the sections.
pub(super) fn section(name: &str, known: &[&str]) -> String {
    const FOREIGN: &[&str] =
        &["spring", "dynamictp", "executors", "executor", "threadpools", "threadpool"];
    let key = entry_for(name, RENAMED).unwrap_or(name);
    match fold(name).as_str() {
        "pool" => "unknown section; write `pools`, as in [pools.NAME]".into(),
        "limiter" => "unknown section; write `limiters`, as in [limiters.NAME]".into(),
        "alert" | "alerts" => {
            "unknown section; rules go under [defaults.alerts] or [pools.NAME.alerts]".into()
        }
        name if FOREIGN.contains(&name) => {
            "unknown section; each pool goes under `pools`, as in [pools.NAME]".into()
        }
        _ if Resource::Pool.find(key).is_some() => {
            format!("a setting needs a section; put `{key}` under [pools.NAME] or [defaults]")
        }
        _ if Resource::Limiter.find(key).is_some() => {
            format!("a setting needs a section; put `{key}` under [limiters.NAME]")
        }
        _ => among(name, known),
    }
}
