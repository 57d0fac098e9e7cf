//! The ledger's counts, as plain data.

use millpond::TaskStats;
use serde::{Deserialize, Serialize};

use super::codec::Codec;

macro_rules! counts {
    ($($name:ident),*) => {
        /// The counts of [`TaskStats`], over a period or since the start.
        ///
        /// A limiter has `submitted` (asked), `started` (granted), `succeeded` and `returned`,
        /// `unwanted` (returned late), `failed` (reported an overload), `rejected`, `cancelled`,
        /// `expired` and `shed`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Counts {
            $(#[doc = concat!("[`TaskStats::", stringify!($name), "`].")] pub $name: u64,)*
            /// Not an outcome: closures that returned, even after a cancel or a timeout.
            pub returned: u64,
        }

        impl Counts {
            pub(crate) fn of(tasks: &TaskStats) -> Self {
                Self { $($name: tasks.$name,)* returned: tasks.run_time.count() }
            }

            pub(super) fn visit(&mut self, codec: &mut impl Codec) {
                $(codec.count(&mut self.$name);)*
                codec.near(&mut self.returned, self.succeeded);
            }

            fn zip_with(&self, other: &Self, combine: fn(u64, u64) -> u64) -> Self {
                Self {
                    $($name: combine(self.$name, other.$name),)*
                    returned: combine(self.returned, other.returned),
                }
            }
        }
    };
}

counts!(
    submitted,
    started,
    succeeded,
    failed,
    panicked,
    cancelled,
    expired,
    timed_out,
    discarded,
    rejected,
    abandoned,
    forwarded,
    ran_in_caller,
    ran_async,
    shed,
    unwanted,
    awaited
);

impl Counts {
    /// Results that reached a caller who still wanted them: `succeeded`, less `unwanted`.
    pub fn goodput(&self) -> u64 {
        self.succeeded.saturating_sub(self.unwanted)
    }

    /// Tasks whose caller left: `cancelled` and `unwanted`.
    #[doc(hidden)]
    pub fn given_up(&self) -> u64 {
        self.cancelled.saturating_add(self.unwanted)
    }

    /// Tasks that ran and went wrong: `failed`, `panicked` and `timed_out`.
    #[doc(hidden)]
    pub fn failures(&self) -> u64 {
        self.errors().saturating_add(self.timed_out)
    }

    /// Tasks that the pool had no room or no time for: `rejected`, `discarded` and `expired`.
    #[doc(hidden)]
    pub fn turned_away(&self) -> u64 {
        self.rejected.saturating_add(self.discarded).saturating_add(self.expired)
    }

    /// The failures that are the task's own.
    pub(crate) fn errors(&self) -> u64 {
        self.failed.saturating_add(self.panicked)
    }

    /// Tasks that ran to an outcome, good or bad.
    pub(crate) fn completions(&self) -> u64 {
        self.succeeded.saturating_add(self.failures())
    }

    /// Closures that came to an end. An async job is none, and says nothing about the threads.
    pub(crate) fn runs(&self) -> u64 {
        self.returned.max(self.completions().saturating_sub(self.ran_async))
    }

    pub(crate) fn since(&self, earlier: &Self) -> Self {
        self.zip_with(earlier, u64::saturating_sub)
    }

    pub(crate) fn plus(self, other: &Self) -> Self {
        self.zip_with(other, u64::saturating_add)
    }
}
