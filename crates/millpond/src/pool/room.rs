//! Gives out a pool's room, to newcomers and to the callers that wait for it.
//!
//! Whoever frees room admits the first waiter on the spot, so no wake-up can be lost or stolen.
//! Places in the queue go in turn, among those whose tenant may have one more. A free thread goes to
//! the first who can use it, since it would otherwise idle while those ahead wait for a key.

use super::admission::{Load, Need, Room, Share};
use super::refusal::Refusal;
use super::state::PoolGuard;
use super::threads::Assignment;
use super::transition::{Counted, Offer};
use super::waiters::Waiter;
use crate::error::{Error, ErrorKind};
use crate::metrics::State;
use crate::task::{Key, Options, Seq, Standing, WaiterId};

/// Whether a newcomer may start a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grow {
    IfAllowed,
    /// A start has just failed.
    No,
}

/// Room for a newcomer.
pub(super) fn find(pool: &PoolGuard<'_>, options: &Options, grow: Grow) -> Result<Room, Refusal> {
    Refusal::check_open(&pool.head, options.bytes)?;
    let mut load = pool.load();
    // With no thread at all, it is better to try at once and tell the caller than to queue the task.
    load.may_start_thread = grow == Grow::IfAllowed && (load.may_start_thread || load.threads == 0);
    match room_for(pool, load, options) {
        Some(room) if pool.head.waiters.is_empty() => Ok(room),
        Some(_) if pool.head.waiters.has_key(options.key) => Err(refusal(pool, options)),
        Some(Room::Queue) if next_for_a_place(pool).is_none() => Ok(Room::Queue),
        Some(room) if room != Room::Queue && next_for_a_thread(pool).is_none() => Ok(room),
        _ => Err(refusal(pool, options)),
    }
}

/// Says that there is no room for a task with these options.
pub(super) fn refusal(pool: &PoolGuard<'_>, options: &Options) -> Refusal {
    let (load, settings) = (pool.load(), &pool.head.settings);
    let share = share_of(pool, options.tenant_hash());
    let is_over_share = !load.queue_takes(settings, options.bytes, share)
        && load.queue_takes(settings, options.bytes, Share::default());
    match options.tenant().filter(|_| is_over_share) {
        Some(tenant) => Refusal::over_share(pool, tenant, share.places),
        None => Refusal::no_room(pool),
    }
}

fn room_for(pool: &PoolGuard<'_>, load: Load, options: &Options) -> Option<Room> {
    let (queue, tenant) = (pool.head.tasks.queue(), options.tenant_hash());
    let is_blocked = queue.holder_of(options.key).is_some() || is_at_limit(pool, tenant);
    let need = Need { bytes: options.bytes, is_blocked, share: share_of(pool, tenant) };
    load.room(&pool.head.settings, need)
}

/// Whether a tenant has all the threads that `tenant_threads` allows it.
pub(super) fn is_at_limit(pool: &PoolGuard<'_>, tenant: Option<Key>) -> bool {
    tenant.is_some_and(|tenant| {
        let slots = pool.head.reserved.share_of(tenant).places;
        pool.head.tasks.queue().tenants().is_at_limit(tenant, slots)
    })
}

pub(super) fn share_of(pool: &PoolGuard<'_>, tenant: Option<Key>) -> Share {
    let Some(tenant) = tenant else { return Share::default() };
    let mut share = pool.head.reserved.share_of(tenant);
    if let Some(account) = pool.head.tasks.queue().tenants().find(tenant) {
        share.places += account.places();
        share.bytes = share.bytes.saturating_add(account.bytes());
    }
    share
}

fn room_for_waiter(pool: &PoolGuard<'_>, waiter: &Waiter) -> Option<Room> {
    let mut load = pool.load();
    load.bytes = load.bytes.saturating_sub(waiter.weight());
    room_for(pool, load, waiter.options())
}

/// The waiter whose turn it is for a place in the queue. `None` if each is held up by its tenant's share.
fn next_for_a_place<'a>(pool: &'a PoolGuard<'_>) -> Option<(WaiterId, &'a Waiter)> {
    let (load, settings) = (pool.load(), &pool.head.settings);
    let (id, first) = pool.head.waiters.first()?;
    let has_share = |waiter: &Waiter| {
        let (options, mut load) = (waiter.options(), load);
        let share = share_of(pool, options.tenant_hash());
        load.bytes = load.bytes.saturating_sub(waiter.weight());
        share.places == 0 || load.queue_takes(settings, options.bytes, share)
    };
    if !load.queue_takes(settings, 0, Share::default()) || has_share(first) {
        return Some((id, first));
    }
    pool.head.waiters.first_leader(has_share, |_| true)
}

/// The first waiter who could start on a free thread.
fn next_for_a_thread<'a>(pool: &'a PoolGuard<'_>) -> Option<(WaiterId, &'a Waiter)> {
    let is_free = |key: Key| pool.head.tasks.queue().holder_of(Some(key)).is_none();
    pool.head.waiters.first_leader(|it| !is_at_limit(pool, it.options().tenant_hash()), is_free)
}

/// Queues a task. For `NewThread`, the caller must add the thread that claims it.
pub(super) fn place(pool: &mut PoolGuard<'_>, mut offer: Offer, room: Room) -> Seq {
    let terms = &mut offer.entry.terms;
    terms.weightless = room != Room::Queue;
    terms.standing = if room == Room::NewThread { Standing::Claimed } else { Standing::Ready };
    pool.head.tasks.enqueue(offer, &mut pool.tail.inbox)
}

/// Admits or turns away one waiter. False if none can be.
pub(super) fn serve_a_waiter(pool: &mut PoolGuard<'_>) -> bool {
    let Some((id, first)) = pool.head.waiters.first() else { return false };
    if pool.head.state != State::Running {
        return turn_away(pool, id, ErrorKind::ShutDown);
    }
    if first.options().bytes > pool.head.settings.queue_bytes {
        return turn_away(pool, id, ErrorKind::Full);
    }
    let in_turn =
        next_for_a_place(pool).and_then(|(id, next)| Some((id, room_for_waiter(pool, next)?)));
    let Some((id, room)) = in_turn.or_else(|| thread_for_a_later_waiter(pool)) else {
        return false;
    };
    admit_waiter(pool, id, room);
    true
}

fn thread_for_a_later_waiter(pool: &PoolGuard<'_>) -> Option<(WaiterId, Room)> {
    let (load, settings) = (pool.load(), &pool.head.settings);
    let has_idle_worker = load.idle_workers(settings) > load.runnable + load.reserved;
    if load.paused || (!has_idle_worker && load.threads >= load.most_threads(settings)) {
        return None;
    }
    let (id, waiter) = next_for_a_thread(pool)?;
    Some((id, room_for_waiter(pool, waiter).filter(|room| *room != Room::Queue)?))
}

fn admit_waiter(pool: &mut PoolGuard<'_>, id: WaiterId, room: Room) {
    let claim = match pool.head.waiters.remove(id) {
        Some(Waiter::Task { mut offer, caller, .. }) => {
            offer.entry.tag.since = pool.shared.clock().stamp();
            if let Some(caller) = caller {
                pool.effects().call(move || caller.settle(Ok(())));
            }
            Some(place(pool, offer, room))
        }
        Some(Waiter::Slot { options, request, .. }) if request.claim() => {
            pool.head.reserved.add(room, &options);
            pool.effects().answers_slot = true;
            pool.effects().call(move || request.answer(Ok(room)));
            None
        }
        _ => return,
    };
    if room == Room::NewThread {
        pool.add_thread(Assignment { claim, loan: None });
    }
}

/// Ends a wait without room. False if there is no such waiter.
pub(super) fn turn_away(pool: &mut PoolGuard<'_>, id: WaiterId, why: ErrorKind) -> bool {
    let Some(waiter) = pool.head.waiters.remove(id) else { return false };
    let shared = pool.shared.arc();
    let error = move || match why {
        ErrorKind::ShutDown => Refusal::ShutDown.into_error(&shared),
        _ => Error::new(why, format!("pool {:?} had no room: {}", shared.name(), Error::from(why))),
    };
    match waiter {
        Waiter::Task { offer, caller, .. } => {
            let ending = pool.head.tasks.end_offer(offer, why);
            pool.effects().endings.push(ending);
            if let Some(caller) = caller {
                pool.effects().call(move || caller.settle(Err(error())));
            }
        }
        Waiter::Slot { kind, request, .. } if request.claim() => {
            pool.head.tasks.count_refusal(kind, Counted::No);
            pool.effects().answers_slot = true;
            pool.effects().call(move || request.answer(Err(error())));
        }
        Waiter::Slot { .. } => {}
    }
    true
}
