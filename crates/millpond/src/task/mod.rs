//! A task from its submission to its outcome. `state.rs` has the table of its states.
//!
//! Whoever moves a task into a final state does so under the lock of the task's [`Owner`], and so
//! decides its outcome. Observers and the handle hear of it after that lock is released. This
//! module knows a pool only as an `Owner`.

pub(crate) mod cascade;
mod closure;
mod ending;
mod entry;
pub(crate) mod frame;
mod header;
mod info;
mod key;
mod latch;
mod names;
mod node;
mod options;
mod promise;
mod record;
mod report;
mod run;
mod signal;
mod state;
mod tag;
mod thread;
mod unstarted;

pub(crate) use closure::{Closure, Closures};
pub(crate) use ending::{Ending, Settled};
pub(crate) use entry::{Entry, Job};
pub(crate) use header::{Blockers, Cancel, Header, Help, Joiner, Owner, OwnerId};
pub use info::TaskInfo;
pub(crate) use key::{Key, KeyMap};
pub(crate) use latch::Latch;
pub(crate) use names::Name;
pub(crate) use node::{Needs, Node, Source, Stop};
pub(crate) use options::{AccountId, Options, Origin, Role, Standing, Terms};
pub(crate) use promise::{Driver, Promise};
pub(crate) use record::{Record, Task};
pub use report::Observer;
pub(crate) use report::Reporter;
pub(crate) use run::Runnable;
pub(crate) use signal::{Hook, Listener, Signal};
pub(crate) use state::{RunnerId, TaskState, WaiterId};
pub(crate) use tag::{Seq, Site, Tag};
pub(crate) use thread::TaskThread;
pub use unstarted::Unstarted;
