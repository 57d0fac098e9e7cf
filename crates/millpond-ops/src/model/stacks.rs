//! Where a pool's running tasks are, and who has a limiter's permits.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::status::RunningTask;

/// Where each of a pool's running tasks was at one moment. The words are for people, and may change.
///
/// A `stalled` diagnosis and its alerts name the blocking function from such a capture. A
/// `slow-tasks` diagnosis says where the threads were in up to five captures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Stacks {
    /// The pool.
    pub name: String,
    /// When they were taken.
    #[serde(with = "crate::time")]
    #[cfg_attr(test, ts(type = "string"))]
    pub time: SystemTime,
    /// The odd one out comes first, and those that wait for a lock come last.
    pub groups: Vec<StackGroup>,
    /// The tasks beyond the oldest 1,000, which were not looked at.
    pub left_out: usize,
}

/// Tasks whose threads have the same stack, or have none for the same reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct StackGroup {
    /// Where they are, as in `in app::db::query (src/db.rs:40), reading a socket`.
    pub place: String,
    /// The innermost function of the program, or else the one that the task called.
    pub function: Option<String>,
    /// Whether they wait for a mutex or a read-write lock.
    pub waits_for_lock: bool,
    /// Innermost first, without the pool's own frames below the task.
    pub frames: Vec<StackFrame>,
    /// Some frames could not be confirmed. They may be left over from earlier calls, or be missing.
    pub is_guess: bool,
    /// Why there are no frames, or why they say little.
    pub note: Option<String>,
    /// Oldest first.
    pub threads: Vec<StackThread>,
}

/// One call in a stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct StackFrame {
    /// It is `None` where the binary has no symbol.
    pub function: Option<String>,
    /// `file:line`, where the binary has lines.
    pub location: Option<String>,
    /// The file name of the program or library.
    pub module: String,
    /// The address within that file, as `addr2line` takes it.
    pub offset: u64,
    /// Whether it is the standard library's, the system's, Millpond's or that of a lock or runtime.
    pub is_plumbing: bool,
}

/// A running task, and what the kernel knows of its thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct StackThread {
    /// The task.
    pub task: RunningTask,
    /// The thread's name.
    pub name: Option<String>,
    /// Its id, as `top -H` shows it.
    pub id: Option<u32>,
    /// `running`, `sleeping`, `disk sleep` or another of the kernel's states.
    pub state: Option<String>,
    /// What it waits on, as in `reading a socket (peer 10.0.0.7:5432)`.
    pub waits_on: Option<String>,
    /// The kernel's function that it sleeps in.
    pub kernel_function: Option<String>,
    /// How long the thread has been ready and waited for a core, over its whole life.
    pub core_wait_seconds: Option<f64>,
}

/// Who holds a limiter's permits, and who waits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Permits {
    /// Oldest first.
    pub holders: Vec<CallerGroup>,
    /// Oldest first.
    pub waiters: Vec<CallerGroup>,
}

/// Callers of a limiter that asked from one place, in tasks of one pool and kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct CallerGroup {
    /// It is `None` for async code and other threads.
    pub pool: Option<String>,
    /// The kind of their tasks or jobs.
    pub kind: Option<String>,
    /// Where they asked, as `file:line:column`.
    pub location: String,
    /// How many they are.
    pub count: usize,
    /// How long the first of them has held its permit, or has waited.
    pub oldest_seconds: f64,
    /// The same for the last of them.
    pub newest_seconds: f64,
}

impl Permits {
    pub(crate) fn of(limiter: &millpond::Limiter) -> Self {
        let group = |callers: millpond::Callers| CallerGroup {
            pool: callers.pool,
            kind: callers.kind.map(str::to_owned),
            location: callers.location.to_string(),
            count: callers.count,
            oldest_seconds: callers.oldest.as_secs_f64(),
            newest_seconds: callers.newest.as_secs_f64(),
        };
        Self {
            holders: limiter.holders().into_iter().map(group).collect(),
            waiters: limiter.waiters().into_iter().map(group).collect(),
        }
    }
}

/// `app::db::query (src/db.rs:40)`, or `app+0x51c2` without a symbol.
impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.function {
            Some(function) => f.write_str(function)?,
            None => write!(f, "{}+{:#x}", self.module, self.offset)?,
        }
        self.location.as_ref().map_or(Ok(()), |location| write!(f, " ({location})"))
    }
}
