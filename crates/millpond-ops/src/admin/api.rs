//! What every route shares.

use std::sync::{Arc, Weak};

use axum::extract::State;

use super::access::Access;
use super::change_queue::ChangeQueue;
use super::job_store::Stores;
use super::offload::Offload;
use super::refusal::Refusal;
use crate::registry::Parts;

pub(super) type Shared = State<Arc<Api>>;

pub(super) struct Api {
    parts: Weak<Parts>,
    pub(super) access: Access,
    pub(super) change_queue: ChangeQueue,
    pub(super) stores: Stores,
    pub(super) fleet_reads: Offload,
}

impl Api {
    pub(super) fn new(parts: Weak<Parts>, access: Access) -> Self {
        Self {
            parts,
            access,
            change_queue: ChangeQueue::new(),
            stores: Stores::default(),
            fleet_reads: Offload::new("millpond-view", 1, 16),
        }
    }

    pub(super) fn parts(&self) -> Result<Arc<Parts>, Refusal> {
        self.parts.upgrade().ok_or_else(|| Refusal::unavailable("the program is stopping"))
    }
}
