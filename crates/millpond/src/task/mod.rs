//! A task from submission to outcome, and the handle that waits for it.
//!
//! Whoever removes a task from its queue, or finds it running and unsettled, decides its outcome
//! under the lock of its [`Owner`]. Observers and the handle hear of it after the lock is released.
//! This room knows a pool only as an `Owner`.

pub(crate) mod cascade;
mod ending;
mod entry;
pub(crate) mod frame;
mod info;
mod inline;
mod key;
mod latch;
mod node;
mod owner;
mod promise;
mod record;
mod report;
mod run;
mod signal;
mod unstarted;

pub(crate) use ending::Ending;
pub(crate) use entry::{Entry, Job, Seq, Tag};
pub use info::TaskInfo;
pub(crate) use inline::Inline;
pub(crate) use key::Key;
pub(crate) use latch::{Latch, Notice};
pub(crate) use node::{Needs, Node, Source, Stop};
pub(crate) use owner::{Blockers, Cancel, Owner, OwnerId};
pub(crate) use promise::{Driver, Promise};
pub(crate) use record::{Header, Options, Record, Role, Task};
pub use report::Observer;
pub(crate) use report::Reporter;
pub(crate) use run::{conclude, perform, perform_bare};
pub(crate) use signal::{Listener, Signal};
pub use unstarted::Unstarted;
