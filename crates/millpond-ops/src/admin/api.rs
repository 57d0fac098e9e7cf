//! What every route shares.

use std::sync::Arc;

use axum::extract::State;

use super::access::Access;
use super::change_queue::ChangeQueue;
use super::job_store::Stores;
use super::offload::Offload;
use super::refusal::Refusal;
use crate::Registry;
use crate::registry::WeakRegistry;

pub(super) type Shared = State<Arc<Api>>;

pub(super) struct Api {
    registry: WeakRegistry,
    pub(super) access: Access,
    pub(super) change_queue: ChangeQueue,
    pub(super) stores: Stores,
    pub(super) fleet_reads: Offload,
}

impl Api {
    pub(super) fn new(registry: &Registry, access: Access) -> Self {
        Self {
            registry: registry.downgrade(),
            access,
            change_queue: ChangeQueue::new(),
            stores: Stores::default(),
            fleet_reads: Offload::new("millpond-view", 1, 16),
        }
    }

    pub(super) fn registry(&self) -> Result<Registry, Refusal> {
        self.registry.upgrade().ok_or_else(|| Refusal::unavailable("the program is stopping"))
    }
}
