//! Gives out a pool's room, to newcomers and to the callers that wait for it.
//!
//! Whoever frees room admits the first waiter on the spot, so no wake-up can be lost or stolen.
//! Places in the queue go strictly in turn. A free thread goes to the first who can use it, since it
//! would otherwise idle while those ahead wait for a key.

use super::admission::{Load, Need, Room};
use super::refusal::Refusal;
use super::state::PoolGuard;
use super::threads::Assignment;
use super::transition::{Counted, Offer};
use super::waiters::Waiter;
use crate::error::{Error, ErrorKind};
use crate::metrics::State;
use crate::task::{Options, Seq, Standing, WaiterId};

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
        Some(room) if room != Room::Queue && first_unblocked(pool).is_none() => Ok(room),
        _ => Err(Refusal::no_room(pool)),
    }
}

fn room_for(pool: &PoolGuard<'_>, load: Load, options: &Options) -> Option<Room> {
    let key_is_held = pool.head.tasks.queue().holder_of(options.key).is_some();
    load.room(&pool.head.settings, Need { bytes: options.bytes, key_is_held })
}

fn room_for_waiter(pool: &PoolGuard<'_>, waiter: &Waiter) -> Option<Room> {
    let mut load = pool.load();
    load.bytes = load.bytes.saturating_sub(waiter.weight());
    room_for(pool, load, waiter.options())
}

fn first_unblocked<'a>(pool: &'a PoolGuard<'_>) -> Option<(WaiterId, &'a Waiter)> {
    let queue = pool.head.tasks.queue();
    pool.head.waiters.first_unblocked(|key| queue.holder_of(Some(key)).is_some())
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
    let in_turn = room_for_waiter(pool, first).map(|room| (id, room));
    let Some((id, room)) = in_turn.or_else(|| thread_for_a_later_waiter(pool)) else {
        return false;
    };
    admit_waiter(pool, id, room);
    true
}

fn thread_for_a_later_waiter(pool: &PoolGuard<'_>) -> Option<(WaiterId, Room)> {
    let (load, settings) = (pool.load(), &pool.head.settings);
    if load.paused || (load.idle_workers(settings) == 0 && load.threads >= settings.max_threads) {
        return None;
    }
    let (id, waiter) = first_unblocked(pool)?;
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
            pool.head.reserved.add(room, options.bytes);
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
