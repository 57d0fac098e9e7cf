//! Watches and retunes Millpond's pools.
//!
//! A [`Registry`] builds named pools and limiters from a config, follows it as it changes, and
//! samples them every second. It runs on threads of its own, so a synchronous program can use all
//! of it. It sees one process: each instance of a service has its own history and its own changes.
//!
//! ```
//! use millpond_ops::Registry;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("millpond.toml");
//! std::fs::write(&path, "[pools.orders]\nthreads = 8\nqueue_capacity = 200")?;
//!
//! let registry = Registry::from_file(&path)?;
//! let orders = registry.pool("orders")?;
//! assert_eq!(orders.submit(|| 6 * 7)?.join()?, 42);
//! # Ok::<(), millpond::BoxError>(())
//! ```
//!
//! A reload applies whole or not at all. While the config is missing or broken, the last good
//! settings stay in force, and [`Registry::health`] says why.
//!
//! # Live changes
//!
//! A [`Change`] is checked, applied, and kept as a [`Revision`]. It can expire, be rolled back, or
//! have a [guard](Change::guard) that reverts it if the pool does worse. On a manual clock, as
//! here, a test decides when each second passes.
//!
//! ```
//! use std::time::Duration;
//! use millpond::{ManualClock, Pool};
//! use millpond_ops::{Change, Registry};
//!
//! let registry = Registry::builder().clock(&ManualClock::default()).build()?;
//! let orders = Pool::builder("orders").threads(8).build()?;
//! registry.register(&orders)?;
//!
//! assert!(registry.apply(Change::to("orders").set("thraeds", 16)).is_err());
//! registry.apply(Change::to("orders").set("threads", 16).expires_after(Duration::from_secs(1)))?;
//! assert_eq!(orders.settings().max_threads, 16);
//!
//! registry.tick();
//! assert_eq!(orders.settings().max_threads, 8);
//! # Ok::<(), millpond::BoxError>(())
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | Read the config from a server | [`UrlSource`], or your own [`Source`] |
//! | Add observers to a pool that the config builds | [`RegistryBuilder::customize`] |
//! | See settings, their origins and recent figures | [`Registry::status`], [`Registry::window`] |
//! | Watch a connection pool or a Tokio runtime | [`DownstreamGauge`], [`Registry::watch_executor`] |
//! | See where tasks are stuck, or who has the permits | [`Registry::stacks`], [`Registry::permits`] |
//! | Study trouble after the process has gone | [`RegistryBuilder::incident_dir`], [`Incident`] |
//! | Watch a queue of durable jobs | [`Registry::watch_jobs`] |
//! | Shut down in order | [`Registry::close`] |
//!
//! The repository's `docs/operations.md` is the full guide.
//!
//! | Feature | Adds |
//! |---|---|
//! | `admin` (default) | The admin API and the console |
//! | `http` (default) | `UrlSource`, and the notifiers that post alerts |
//! | `stacks` (default) | Call stacks in [`Registry::stacks`], diagnoses and alerts |
//! | `yaml` (default) | Configs in YAML |
//! | `metrics` | `Registry::publish_metrics`, for the `metrics` crate |

// Each feature that is off leaves unused a little of what they share.
#![cfg_attr(
    not(all(feature = "admin", feature = "http", feature = "yaml")),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "admin")]
mod admin;
mod alerts;
#[cfg(feature = "admin")]
mod assessment;
mod background;
mod catalog;
mod changes;
#[cfg(feature = "http")]
#[doc(hidden)]
pub mod client;
mod clock;
mod config;
mod diagnose;
mod error;
mod export;
mod file;
#[cfg(feature = "fleet")]
// millpond-store exports some of its types, so the check of the API has to see them.
#[cfg_attr(not(api_list), doc(hidden))]
pub mod fleet;
mod guard;
mod incidents;
mod jobs;
mod load;
mod lock;
mod loopback;
mod membership;
mod model;
mod monitor;
mod names;
mod parts;
mod probe;
mod registry;
mod settings;
mod sizing;
mod stacks;
#[doc(hidden)]
pub mod text;
mod time;
mod window;

#[cfg(feature = "admin")]
pub use admin::{Admin, AdminBody, AdminService};
pub use alerts::{Alert, AlertState, Notifier, NotifierHealth, Rule, Severity};
#[cfg(feature = "admin")]
#[doc(hidden)]
pub use assessment::{Assessment, Concern};
#[cfg(feature = "http")]
pub use config::UrlSource;
pub use config::{Config, FileSource, Format, Resource, Source, parse_duration};
pub use diagnose::{Cause, Diagnosis};
pub use error::{Error, ErrorKind};
pub use guard::{Evidence, GuardReport, Verdict};
// These are how millpond-store offers its jobs to the admin API.
#[doc(hidden)]
pub use jobs::{
    JobAdmin, JobAdminError, JobBulk, JobContent, JobFailure, JobKindTotals, JobProgress, JobQuery,
    JobSchedule, StoredJob, StoredJobState,
};
pub use jobs::{JobCounts, JobKindStatus, JobQueue, JobQueueStatus};
pub use load::{Arrivals, LoadReport, LoadStep, LoadTest, Sweep, Work};
pub use model::{CallerGroup, Permits, StackFrame, StackGroup, StackThread, Stacks};
pub use model::{ExecutorStatus, Health, Overview, RunningTask, SourceHealth, Status};
pub use model::{
    Incident, IncidentAlert, IncidentList, IncidentMoment, IncidentState, IncidentSubject,
    IncidentSummary, LeftBehind, TaskList,
};
pub use model::{LimitMove, TuningStatus};
pub use monitor::{DownstreamGauge, Executor, ExecutorProbe, ExecutorReading};
pub use registry::{CloseReport, Registry, RegistryBuilder};
pub use settings::{Change, Difference, Layer, Origin, Receipt, Revision, Trigger};
pub use sizing::{Advice, Sizing, Workload};
pub use window::{
    Counts, Downstream, Gauges, KindSummary, Occupant, Percentiles, Process, Summary, Window,
};

/// Runs the snippets of the manual as tests.
#[cfg(all(doctest, feature = "admin", feature = "http"))]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/operations.md")]
    struct Operations;
    #[doc = include_str!("../../../docs/config.md")]
    struct Config;
    #[doc = include_str!("../../../docs/admin-api.md")]
    struct AdminApi;
    #[doc = include_str!("../../../docs/sizing.md")]
    struct Sizing;
}
