//! Between keyed values and Millpond's settings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use millpond::{Limiter, LimiterSettings, Pool, Settings};

use super::{Key, Resource, Value};

pub(crate) type Values = BTreeMap<Key, Value>;

/// Millpond's defaults, asked of Millpond so that they cannot drift. Building starts no thread.
pub(super) static POOL: LazyLock<Settings> =
    LazyLock::new(|| Pool::builder("defaults").build().expect("defaults are valid").settings());
pub(super) static LIMITER: LazyLock<LimiterSettings> =
    LazyLock::new(|| Limiter::builder("defaults").build().expect("defaults are valid").settings());

pub(crate) fn of_pool(s: &Settings) -> Values {
    Values::from([
        (Key::CoreThreads, Value::Count(s.core_threads)),
        (Key::MaxThreads, Value::Count(s.max_threads)),
        (Key::KeepAlive, Value::Duration(s.keep_alive)),
        (Key::CoreTimeout, Value::Flag(s.core_timeout)),
        (Key::QueueCapacity, Value::Count(s.queue_capacity)),
        (Key::QueueBytes, Value::Bytes(s.queue_bytes)),
        (Key::ScheduledCapacity, Value::Count(s.scheduled_capacity)),
        (Key::MaxWaiters, Value::Count(s.max_waiters)),
        (Key::WhenFull, Value::WhenFull(s.when_full)),
        (Key::Growth, Value::Growth(s.growth)),
        (Key::QueueTimeout, s.queue_timeout.map_or(Value::None, Value::Duration)),
        (Key::RunTimeout, s.run_timeout.map_or(Value::None, Value::Duration)),
        (Key::Deadline, s.deadline.map_or(Value::None, Value::Duration)),
        (Key::TenantThreads, Value::Count(s.tenant_threads)),
    ])
}

pub(crate) fn of_limiter(s: &LimiterSettings) -> Values {
    Values::from([
        (Key::Concurrency, Value::Count(s.concurrency)),
        (Key::Adaptive, Value::Flag(s.adaptive)),
        (Key::Rate, s.rate.map_or(Value::None, Value::Rate)),
        (Key::Burst, Value::Count(s.burst)),
        (Key::MaxWaiters, Value::Count(s.max_waiters)),
        (Key::Deadline, s.deadline.map_or(Value::None, Value::Duration)),
    ])
}

/// Sets the keys of `values` that a pool has.
pub(crate) fn set_pool(s: &mut Settings, values: &Values) {
    for (&key, &value) in values {
        match (key, value) {
            (Key::CoreThreads, Value::Count(n)) => s.core_threads = n,
            (Key::MaxThreads, Value::Count(n)) => s.max_threads = n,
            (Key::KeepAlive, Value::Duration(d)) => s.keep_alive = d,
            (Key::CoreTimeout, Value::Flag(on)) => s.core_timeout = on,
            (Key::QueueCapacity, Value::Count(n)) => s.queue_capacity = n,
            (Key::QueueBytes, Value::Bytes(n)) => s.queue_bytes = n,
            (Key::ScheduledCapacity, Value::Count(n)) => s.scheduled_capacity = n,
            (Key::MaxWaiters, Value::Count(n)) => s.max_waiters = n,
            (Key::WhenFull, Value::WhenFull(policy)) => s.when_full = policy,
            (Key::Growth, Value::Growth(growth)) => s.growth = growth,
            (Key::QueueTimeout, Value::Duration(d)) => s.queue_timeout = Some(d),
            (Key::QueueTimeout, Value::None) => s.queue_timeout = None,
            (Key::RunTimeout, Value::Duration(d)) => s.run_timeout = Some(d),
            (Key::RunTimeout, Value::None) => s.run_timeout = None,
            (Key::Deadline, Value::Duration(d)) => s.deadline = Some(d),
            (Key::Deadline, Value::None) => s.deadline = None,
            (Key::TenantThreads, Value::Count(n)) => s.tenant_threads = n,
            _ => {}
        }
    }
}

/// Sets the keys of `values` that a limiter has.
pub(crate) fn set_limiter(s: &mut LimiterSettings, values: &Values) {
    for (&key, &value) in values {
        match (key, value) {
            (Key::Concurrency, Value::Count(n)) => s.concurrency = n,
            (Key::Adaptive, Value::Flag(on)) => s.adaptive = on,
            (Key::Rate, Value::Rate(rate)) => s.rate = Some(rate),
            (Key::Rate, Value::None) => s.rate = None,
            (Key::Burst, Value::Count(n)) => s.burst = n,
            (Key::MaxWaiters, Value::Count(n)) => s.max_waiters = n,
            (Key::Deadline, Value::Duration(d)) => s.deadline = Some(d),
            (Key::Deadline, Value::None) => s.deadline = None,
            _ => {}
        }
    }
}

/// Every key of the resource: `given`, and Millpond's defaults for the rest. It does not validate.
pub(crate) fn complete(resource: Resource, given: &Values) -> Values {
    match resource {
        Resource::Pool => {
            let mut s = POOL.clone();
            set_pool(&mut s, given);
            if !given.contains_key(&Key::MaxThreads) {
                s.max_threads = s.core_threads;
            } else if !given.contains_key(&Key::CoreThreads) {
                s.core_threads = s.core_threads.min(s.max_threads);
            }
            of_pool(&s)
        }
        Resource::Limiter => {
            let mut s = LIMITER.clone();
            set_limiter(&mut s, given);
            of_limiter(&s)
        }
    }
}
