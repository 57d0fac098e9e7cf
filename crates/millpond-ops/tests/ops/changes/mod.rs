//! Live changes: their path, their life, their record and their guard.

mod guard;
mod history_file;
mod overlap;
mod overrides;
mod path;
mod restarts;
mod rollback;

use millpond_ops::Change;

const CONFIG: &str = "[pools.orders]
core_threads = 2
max_threads = 4
queue_capacity = 10
bounds = { max_threads = [2, 16] }
";

fn set(key: &str, value: impl std::fmt::Display) -> Change {
    Change::to("orders").set(key, value)
}
