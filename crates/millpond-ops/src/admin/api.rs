//! What every route shares.

use std::sync::{Arc, Weak};

use axum::extract::{FromRequestParts, Path, State};
use http::request;

use super::access::Access;
use super::change_queue::ChangeQueue;
use super::job_store::Stores;
use super::offload::Offload;
use super::refusal::Refusal;
use crate::parts::Parts;

pub(super) type Shared = State<Arc<Api>>;

pub(super) struct Api {
    parts: Weak<Parts>,
    pub(super) access: Access,
    pub(super) change_queue: ChangeQueue,
    pub(super) stores: Stores,
    pub(super) fleet_reads: Offload,
    pub(super) diagnoses: Offload,
    pub(super) inspections: Offload,
}

impl Api {
    pub(super) fn new(parts: Weak<Parts>, access: Access) -> Self {
        Self {
            parts,
            access,
            change_queue: ChangeQueue::new(),
            stores: Stores::default(),
            fleet_reads: Offload::new("millpond-view", 1, 16),
            diagnoses: Offload::new("millpond-view", 4, 4),
            inspections: Offload::new("millpond-view", 4, 16),
        }
    }

    pub(super) fn parts(&self) -> Result<Arc<Parts>, Refusal> {
        self.parts.upgrade().ok_or_else(|| Refusal::unavailable("the program is stopping"))
    }
}

/// The pool, limiter, executor or incident in the path.
pub(super) struct Name(pub(super) String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut request::Parts, state: &S) -> Result<Self, Refusal> {
        let name = Path::from_request_parts(parts, state).await;
        name.map(|Path(name)| Self(name)).map_err(|why| Refusal::invalid(why.body_text()))
    }
}
