//! A description of one task.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::names::Name;
use super::thread::TaskThread;
use crate::time::Nanos;

/// Describes one task, as it was when this value was made.
///
/// It displays as `task "export" (id "order-7", submitted at src/api.rs:31:10)`.
#[derive(Clone, Debug)]
pub struct TaskInfo {
    pub(super) kind: &'static str,
    pub(super) id: Option<Arc<str>>,
    pub(super) tenant: Option<Name>,
    pub(super) priority: i32,
    pub(super) location: &'static Location<'static>,
    /// `Unstarted` holds one of these and is returned as an error, so it is kept small.
    pub(super) queue_wait: Nanos,
    pub(super) run_time: Option<Duration>,
    pub(super) thread: Option<Box<TaskThread>>,
}

impl TaskInfo {
    /// Its label, which is `task` unless one was given to [`Pool::task`](crate::Pool::task).
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Its id, if given.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Its tenant, if given, cut to 128 bytes.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_ref().map(|tenant| tenant.text.as_str())
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Where it was submitted.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// Time queued so far.
    pub fn queue_wait(&self) -> Duration {
        Duration::from_nanos(self.queue_wait)
    }

    /// Time run so far, once started.
    pub fn run_time(&self) -> Option<Duration> {
        self.run_time
    }

    /// The name of its thread, for a task from [`Pool::running`](crate::Pool::running).
    pub fn thread_name(&self) -> Option<&str> {
        self.thread.as_ref()?.handle.name()
    }

    /// Its thread's id as `top -H` and `gdb` show it, for a task from
    /// [`Pool::running`](crate::Pool::running) on Linux.
    pub fn thread_id(&self) -> Option<u32> {
        self.thread.as_ref()?.system_id
    }
}

impl TaskInfo {
    pub(crate) fn on(self, thread: &TaskThread) -> Self {
        Self { thread: Some(Box::new(thread.clone())), ..self }
    }

    /// The task as the subject of an error's message.
    pub(crate) fn in_pool(&self, pool: &str) -> String {
        let id = self.id.as_ref().map(|id| format!(" (id {id:?})")).unwrap_or_default();
        format!("task {:?}{id} in pool {pool:?}", self.kind)
    }
}

impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {:?} (", self.kind)?;
        if let Some(id) = &self.id {
            write!(f, "id {id:?}, ")?;
        }
        write!(f, "submitted at {})", self.location)
    }
}
