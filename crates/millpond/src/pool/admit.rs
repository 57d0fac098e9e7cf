//! The full admission, under both locks, for a task whose submitter has no credit for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::admission::{self, Fallback, Latecomer, Room};
use super::refusal::Refusal;
use super::room::{self, Grow};
use super::state::{PoolGuard, Shared};
use super::threads::Assignment;
use super::transition::Offer;
use super::waiters::Waiter;
use super::{execute, launch, release, tuning};
use crate::error::{Error, ErrorKind};
use crate::join::{self, OnSignal, wait};
use crate::task::{Entry, Node, Promise, Role, Source, Tag, Terms, Unstarted, frame};
use crate::time::NEVER;
use crate::{log, time};

/// How long a caller that has to wait for room sleeps before it asks to be woken.
///
/// Its task is still admitted the moment that there is room. But a caller that was woken at once
/// would fill that one place and wait again, so that every task cost a wake-up and both locks.
/// After a nap it finds room for many.
const NAP: Duration = Duration::from_micros(50);

/// Whether the submitting thread may be held up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    Blocking,
    Async,
}

/// A task that has not got in, with the pool still locked.
struct Refused<'a> {
    pool: PoolGuard<'a>,
    offer: Offer,
    why: Refusal,
}

/// Tries the pool's room, then `overflow`, then `when_full`. A refused task's handle is settled
/// with the same error.
#[inline(never)]
pub(super) fn admit(shared: &Shared, entry: Entry, caller: Caller) -> Result<(), Error> {
    let options = &entry.terms.options;
    let may_leave = options.role != Role::Scoped && options.key.is_none();
    let Some(mut refused) = try_admit(shared.lock_all(), Offer::new(entry)) else { return Ok(()) };

    if may_leave && matches!(refused.why, Refusal::NoRoom(_)) && shared.config.overflow.is_some() {
        let Some((pool, offer)) = forward(refused.pool, refused.offer) else { return Ok(()) };
        let Some(again) = try_admit(pool, offer) else { return Ok(()) };
        refused = again;
    }
    match refused.why {
        Refusal::NoRoom(_) => when_full(refused, caller),
        why => Err(refuse(refused.pool, refused.offer, why)),
    }
}

/// Admits a task if there is room now, and starts its thread if it gets one. `None` if it is in.
fn try_admit(mut pool: PoolGuard<'_>, mut offer: Offer) -> Option<Refused<'_>> {
    let (shared, mut grow) = (pool.shared, Grow::IfAllowed);
    loop {
        let room = match room::find(&pool, &offer.entry.terms.options, grow) {
            Ok(room) => room,
            Err(why) => {
                tuning::note_refusal(&mut pool);
                return Some(Refused { pool, offer, why });
            }
        };
        // A queue that has no thread, because starts have been failing, keeps its order.
        let is_behind = pool.head.threads.workers() == 0 && pool.head.tasks.queue().ready() > 0;
        let seq = room::place(&mut pool, offer, room);
        if room != Room::NewThread {
            release::unlock(pool);
            return None;
        }

        // The submitter starts the thread itself, so that it can be told if there is none.
        let claim = if is_behind { None } else { Some(seq) };
        pool.head.tasks.set_claimed(seq, claim.is_some());
        let id = pool.head.threads.add(Assignment { claim, loan: None });
        release::unlock(pool);
        let failure;
        (pool, failure) = launch::start(shared, id);
        let recalled = failure.as_ref().and_then(|_| pool.head.tasks.recall(seq));
        match (recalled, failure) {
            (Some(offer), Some(cause)) if pool.head.threads.workers() == 0 => {
                return Some(Refused { pool, offer, why: Refusal::NoThread(cause) });
            }
            (Some(recalled), cause) => {
                pool.effects().call(move || drop(cause));
                offer = recalled;
                grow = Grow::No;
            }
            (None, cause) => {
                release::unlock(pool);
                drop(cause);
                return None;
            }
        }
    }
}

/// Offers a task to `overflow`. If a task comes back, so does the pool, locked again.
fn forward(pool: PoolGuard<'_>, offer: Offer) -> Option<(PoolGuard<'_>, Offer)> {
    let (shared, kind, counted) = (pool.shared, offer.entry.tag.kind(), offer.counted);
    let task = Unstarted::new(offer.entry, &shared.reporter);
    release::unlock(pool);

    let answer = task.offer_to(|task| {
        let overflow = shared.config.overflow.as_ref()?;
        let panicked = |payload| {
            let handler = format!("the overflow handler of pool {:?}", shared.name());
            log::warn(&Error::panicked(handler, payload).to_string());
        };
        catch_unwind(AssertUnwindSafe(|| overflow(task))).map_err(panicked).ok()
    });

    let mut pool = shared.lock_all();
    match answer.as_ref().err().and_then(|task| take_over(shared, task)) {
        Some((entry, _)) => Some((pool, Offer { entry, counted })),
        None => {
            pool.head.tasks.count_forwarded(kind, counted);
            release::unlock(pool);
            None
        }
    }
}

/// Makes a task this pool's, whose locks are held, unless it was cancelled. It is due at once, and
/// its timeout starts again. Its old tag is for giving it back.
fn take_over(shared: &Shared, task: &Unstarted) -> Option<(Entry, Tag)> {
    let mut entry = task.move_to(shared.arc())?;
    let (old, now) = (entry.tag, shared.clock().stamp());
    entry.tag = Tag::new(shared.reporter.kinds.row(task.info().kind()), old.site, now);
    entry.terms = Terms::new(entry.terms.options, now, shared.clock());
    Some((entry, old))
}

pub(super) fn adopt(shared: &Shared, task: Unstarted) -> Result<(), Unstarted> {
    let pool = shared.lock_all();
    let Some((entry, tag)) = take_over(shared, &task) else {
        release::unlock(pool);
        return Ok(());
    };
    let Some(Refused { mut pool, offer, why }) = try_admit(pool, Offer::new(entry)) else {
        return Ok(());
    };
    pool.head.tasks.count_refusal(offer.entry.tag.kind(), offer.counted);
    task.take_back(Entry { tag, ..offer.entry });
    release::unlock(pool);
    drop(why);
    Err(task)
}

fn when_full(refused: Refused<'_>, caller: Caller) -> Result<(), Error> {
    let Refused { mut pool, offer, why } = refused;
    let (shared, options) = (pool.shared, &offer.entry.terms.options);
    let (load, settings) = (pool.load(), &pool.head.settings);
    let own_thread = frame::as_joiner(false).filter(|(home, _)| *home == shared.id());
    let tenant = options.tenant_hash();
    // The pool's own thread does one thing at a time, so running the task there takes no further one.
    let is_at_limit = own_thread.is_none() && room::is_at_limit(&pool, tenant);
    let own_bytes =
        room::share_of(&pool, tenant).bytes.saturating_add(pool.head.waiters.bytes_of(tenant));
    let task = Latecomer {
        is_scoped: options.role == Role::Scoped,
        must_take_turn: options.key.is_some() || is_at_limit,
        may_block: caller == Caller::Blocking,
        is_from_pool: own_thread.is_some(),
        has_stack: own_thread.is_some_and(|(_, joiner)| joiner.has_stack),
        bytes_fit: load.bytes_over(settings, options.bytes, own_bytes) == 0,
    };
    let can_wait = pool.head.waiters.len() < settings.max_waiters;

    match admission::fallback(settings, &load, task, !shared.config.shape.serial, can_wait) {
        Fallback::Refuse => return Err(refuse(pool, offer, why)),
        Fallback::Wait(limit) => return wait_for_room(pool, offer, limit, caller),
        Fallback::RunInCaller => execute::run_in_caller(pool, offer),
        Fallback::QueueAndJoin => queue_and_join(pool, offer),
        Fallback::Evict if evict_for(&mut pool, &offer.entry.terms) => {
            // The victims' observers and destructors are other people's code, which `run` must not wait for.
            pool.effects().use_helpers = caller == Caller::Async;
            room::place(&mut pool, offer, Room::Queue);
            release::unlock(pool);
        }
        Fallback::Evict | Fallback::Discard => {
            let ending = pool.head.tasks.end_offer(offer, ErrorKind::Discarded);
            release::unlock(pool);
            ending.carry_out(&shared.reporter);
        }
    }
    Ok(())
}

/// Discards what it takes to fit a newcomer in, from the tasks of its own tenant. False if that is
/// the newcomer itself.
fn evict_for(pool: &mut PoolGuard<'_>, newcomer: &Terms) -> bool {
    pool.head.tasks.prepare_to_discard();
    let (priority, tenant) = (newcomer.options.priority, newcomer.options.tenant_hash());
    let own_bytes = room::share_of(pool, tenant).bytes;
    let over = pool.load().bytes_over(&pool.head.settings, newcomer.options.bytes, own_bytes);
    if !pool.head.tasks.queue().can_free(tenant, over, priority) {
        return false;
    }
    let goal = pool.head.tasks.queue().bytes().saturating_sub(over);
    while let Some((_, seq)) =
        pool.head.tasks.queue().victim(tenant).filter(|(own, _)| *own <= priority)
    {
        pool.end_queued(seq, ErrorKind::Discarded);
        if pool.head.tasks.queue().bytes() <= goal {
            return true;
        }
    }
    false
}

/// As running it in the caller would, this returns when the task is over, so it cannot pile up.
fn queue_and_join(mut pool: PoolGuard<'_>, offer: Offer) {
    let record = offer.entry.record().cloned();
    room::place(&mut pool, offer, Room::Queue);
    release::unlock(pool);
    if let Some(record) = record {
        // A wait that ends early is for the task's own handle to report.
        drop(join::until_settled(&(record as Arc<dyn Node>), OnSignal::Leave));
    }
}

fn wait_for_room(
    mut pool: PoolGuard<'_>,
    mut offer: Offer,
    limit: Duration,
    caller: Caller,
) -> Result<(), Error> {
    // The pool's deadline counts from admission, and this wait has to count too. So it becomes the
    // task's own timeout.
    let (shared, Entry { tag, terms, .. }) = (pool.shared, &mut offer.entry);
    terms.options.timeout = terms.options.timeout.min(pool.head.tasks.deadline());
    terms.deadline = shared.clock().surely_after(tag.since, terms.options.timeout);
    let deadline = terms.deadline;
    if caller == Caller::Async {
        let gives_up = deadline.min(time::after(shared.clock().now(), limit));
        pool.head.waiters.push(Waiter::Task { offer, caller: None, gives_up });
        release::unlock(pool);
        return Ok(());
    }

    // A blocked caller keeps real time, and so sees to its own limit.
    let (answer, gives_up) = (Promise::new(()), wait::deadline(limit));
    let caller = Some(Arc::clone(&answer));
    let id = pool.head.waiters.push(Waiter::Task { offer, caller, gives_up: deadline });
    let may_nap = limit > NAP && has_long_backlog(&pool);
    release::unlock(pool);
    if may_nap {
        std::thread::sleep(NAP);
    }
    if !wait::until_settled_or_signalled(&[answer.latch()], gives_up) {
        let mut pool = shared.lock_all();
        if wait::is_signalled() {
            room::turn_away(&mut pool, id, ErrorKind::Cancelled);
        } else if let Some(Waiter::Task { offer, .. }) = pool.head.waiters.remove(id) {
            let why = room::refusal(&pool, &offer.entry.terms.options);
            return Err(refuse(pool, offer, why));
        }
        release::unlock(pool);
        wait::until_settled(answer.latch(), NEVER);
    }
    answer.take().unwrap_or(Ok(())).inspect_err(|error| {
        if error.kind() == ErrorKind::Cancelled {
            // The caller learns of its own signal through this error.
            let _ = wait::check_signal();
        }
    })
}

/// Whether the workers have far more than a [`NAP`] of work, so that they cannot run dry during one.
fn has_long_backlog(pool: &PoolGuard<'_>) -> bool {
    let clock = pool.shared.clock();
    let oldest = pool.head.tasks.queue().oldest().filter(|_| clock.is_real());
    oldest.is_some_and(|tag| time::between(tag.since, clock.stamp()) > 10 * NAP)
}

/// Counts a refusal, releases the locks, settles the task and says why.
pub(super) fn refuse(mut pool: PoolGuard<'_>, offer: Offer, why: Refusal) -> Error {
    let shared = pool.shared;
    let ending = pool.head.tasks.end_offer(offer, why.kind());
    release::unlock(pool);
    let error = why.into_error(shared);
    ending.carry_out_refusal(&error, &shared.reporter);
    error
}
