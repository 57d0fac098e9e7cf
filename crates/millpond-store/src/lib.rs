//! Work that must not be lost: typed jobs that are stored first, and then run on a Millpond pool.
//!
//! The store is a SQLite file, which needs no set-up, or a PostgreSQL database that many machines
//! share. Delivery is at least once, so a handler must be safe to repeat.
//!
//! ```
//! use std::time::Duration;
//! use millpond_store::{Attempt, Job, Jobs};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Serialize, Deserialize)]
//! struct SendReceipt {
//!     order: u64,
//! }
//!
//! impl Job for SendReceipt {
//!     const KIND: &'static str = "send-receipt";
//!     type Output = ();
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("jobs.db");
//! # if cfg!(not(feature = "sqlite")) { return Ok(()) }
//! let jobs = Jobs::open(path)?; // Or a postgres:// URL.
//! let id = jobs.enqueue(&SendReceipt { order: 7 })?; // On disk when this returns.
//!
//! let pool = millpond::Pool::builder("receipts").threads(4).build()?;
//! let worker = jobs
//!     .worker(&pool)
//!     .handle(|job: SendReceipt, _: &Attempt| {
//!         println!("sending the receipt of order {}", job.order);
//!         Ok(())
//!     })
//!     .start()?;
//! println!("job {id} is {}", jobs.status(id)?.state);
//!
//! worker.close(Duration::from_secs(20), Duration::from_secs(5));
//! # Ok::<(), millpond::BoxError>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlite` (default) | Jobs in a file, with SQLite compiled in |
//! | `postgres` | Jobs in PostgreSQL, with TLS |
//! | `tokio` | `WorkerBuilder::handle_async`: handlers that run on your Tokio runtime |
//! | `ops` | `registry.watch_jobs(name, jobs)`: the backlog in metrics, alerts and the console |
//! | `fleet` | `Fleet`: settings with canaries, and concurrency budgets, across instances |

// Each backend leaves unused a little of what they share.
#![cfg_attr(not(all(feature = "sqlite", feature = "postgres")), allow(dead_code))]

mod error;
#[cfg(feature = "fleet")]
mod fleet;
mod jobs;
mod lock;
mod outage;
#[cfg(feature = "postgres")]
mod postgres;
mod reply;
mod setup;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use error::{Error, ErrorKind};
#[cfg(feature = "fleet")]
pub use fleet::{
    Budget, Canaries, Fleet, FleetAction, FleetChange, FleetPool, FleetRevision, FleetStatus,
    Instance, Rollout, Share,
};
pub use jobs::{
    Attempt, AttemptError, Bulk, Cron, Enqueued, Job, JobFilter, JobId, JobState, JobStatus, Jobs,
    JobsBuilder, KindStats, NewJob, Permanent, Progress, ScheduleStatus, Spilled, Worker,
    WorkerBuilder, WorkerReport,
};

/// Runs the snippets of the manual as tests.
#[cfg(all(doctest, feature = "sqlite", feature = "fleet", feature = "tokio"))]
mod manual {
    #[doc = include_str!("../../../docs/jobs.md")]
    struct Jobs;
    #[doc = include_str!("../../../docs/fleet.md")]
    struct Fleet;
}
