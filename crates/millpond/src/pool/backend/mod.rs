//! Where a pool's workers run.

pub(super) mod stealing;
