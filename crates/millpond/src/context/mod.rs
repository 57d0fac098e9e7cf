//! Values that follow tasks across threads.
//!
//! A task runs with the context of the call that submitted it: the current `tracing` span, every
//! [`Local`], and whatever [`Builder::propagate`](crate::Builder::propagate) carries. The thread's
//! own context is back afterwards, also after a panic. On a work-stealing pool none of this is
//! installed, and a [`Token`](crate::current::Token) stands in for it.
//!
//! ```
//! use millpond::{Pool, context::Local};
//!
//! static TENANT: Local<&str> = Local::new();
//!
//! let pool = Pool::builder("orders").build()?;
//! let tenant = TENANT.scope("acme", || pool.submit(|| TENANT.get()))?;
//! assert_eq!(tenant.join()?, Some("acme"));
//! assert_eq!(TENANT.get(), None);
//! # Ok::<(), millpond::Error>(())
//! ```

mod capture;
mod local;

pub(crate) use capture::{Propagator, TaskContext, in_span, suspended};
pub use local::Local;
pub(crate) use local::Locals;
