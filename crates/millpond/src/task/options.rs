//! What a submitter asks for a task, and the terms on which a pool holds it.

use std::num::NonZero;
use std::sync::Arc;

use super::key::Key;
use super::names::{Name, Names};
use crate::time::{Clock, NEVER, Nanos};

/// What a `Submitter` adds to a task. Every task that has any carries a copy, so it is kept small.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    names: Option<Arc<Names>>,
    pub(crate) key: Option<Key>,
    pub(crate) bytes: usize,
    /// `NEVER` if it has none.
    pub(crate) timeout: Nanos,
    pub(crate) priority: i32,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// One run of a repeat, which `shutdown` cancels.
    Repeat,
    /// It borrows from a scope, so it never leaves its pool.
    Scoped,
}

impl Options {
    pub(crate) const NONE: Self =
        Self { names: None, key: None, bytes: 0, timeout: NEVER, priority: 0, role: Role::Plain };

    /// `label` is for a kind that has no row of its own in the ledger.
    #[inline]
    pub(crate) fn labelled(label: Option<&'static str>) -> Self {
        Self { names: label.map(Names::of_label), ..Self::NONE }
    }

    #[inline]
    pub(crate) fn is_none(&self) -> bool {
        matches!(
            self,
            Self {
                names: None,
                key: None,
                bytes: 0,
                timeout: NEVER,
                priority: 0,
                role: Role::Plain
            }
        )
    }

    pub(crate) fn label(&self) -> Option<&'static str> {
        self.names.as_ref()?.label
    }

    pub(crate) fn id(&self) -> Option<Arc<str>> {
        self.names.as_ref()?.id.clone()
    }

    pub(crate) fn key_text(&self) -> Option<&str> {
        Some(self.names.as_ref()?.key.as_ref()?.as_str())
    }

    #[inline]
    pub(crate) fn tenant(&self) -> Option<&Name> {
        self.names.as_ref()?.tenant.as_ref()
    }

    #[inline]
    pub(crate) fn tenant_hash(&self) -> Option<Key> {
        self.tenant().map(|tenant| tenant.hash)
    }

    pub(crate) fn set_id(&mut self, id: Arc<str>) {
        self.names_mut().id = Some(id);
    }

    #[inline]
    pub(crate) fn set_key(&mut self, key: Name) {
        self.key = Some(key.hash);
        self.names_mut().key = Some(key.text);
    }

    #[inline]
    pub(crate) fn set_tenant(&mut self, tenant: Name) {
        self.names_mut().tenant = Some(tenant);
    }

    #[inline]
    fn names_mut(&mut self) -> &mut Names {
        Arc::make_mut(self.names.get_or_insert_default())
    }
}

/// Which of a queue's accounts is a tenant's, for as long as the tenant has a task there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AccountId(NonZero<u32>);

impl AccountId {
    pub(crate) fn of_index(index: usize) -> Self {
        Self(NonZero::<u32>::MIN.saturating_add(index as u32))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A task's options, and what its pool has made of them.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) options: Options,
    /// When its own `timeout` ends.
    pub(crate) deadline: Nanos,
    /// Set while a task that has a tenant is queued or running.
    pub(crate) account: Option<AccountId>,
    pub(crate) origin: Origin,
    pub(crate) standing: Standing,
    /// A thread was free for it, so its bytes do not count against `queue_bytes`.
    pub(crate) weightless: bool,
}

/// How a task came into the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Submission,
    Slot,
    /// It fell due, and counts against `scheduled_capacity`.
    Schedule,
}

/// What a queued task is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The next free worker may take it.
    Ready,
    /// A thread is being started for it.
    Claimed,
    /// Another task holds its key.
    Blocked,
}

impl Terms {
    /// The terms of a submission with no options. The queue does not store them.
    pub(crate) const PLAIN: Self = Self {
        options: Options::NONE,
        deadline: NEVER,
        account: None,
        origin: Origin::Submission,
        standing: Standing::Ready,
        weightless: false,
    };

    /// The terms of a task whose timeout begins at `due`.
    #[inline]
    pub(crate) fn new(options: Options, due: Nanos, clock: &Clock) -> Self {
        Self { deadline: clock.surely_after(due, options.timeout), options, ..Self::PLAIN }
    }

    #[inline]
    pub(crate) fn or_plain(terms: Option<&Self>) -> &Self {
        terms.unwrap_or(const { &Self::PLAIN })
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.options.is_none()
            && self.origin == Origin::Submission
            && self.standing == Standing::Ready
    }

    /// Whether it is never discarded or shed. A slot, a scope or a timer has promised it a place.
    #[inline]
    pub(crate) fn is_spared(&self) -> bool {
        self.origin != Origin::Submission || self.options.role == Role::Scoped
    }

    /// What it is charged against `queue_bytes`.
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        if self.weightless { 0 } else { self.options.bytes }
    }
}
