//! What a pool does for one of its own threads that waits for one of its tasks.
//!
//! If nothing were done, parents that fill the pool would wait for ever for their children. So the
//! child gets the first of these that is possible:
//!
//! 1. An idle worker.
//! 2. A new worker, below `max_threads` and the limit of an adaptive pool.
//! 3. The joiner's own stack. This is the last resort, because the joiner cannot then leave until the
//!    child returns.
//! 4. A borrowed thread, in place of 3, if the child, the wait or the joiner can time out, or if the
//!    joiner has no stack to spare. The joiner is blocked meanwhile, so no more tasks work at once.

use super::runners::Run;
use super::state::{Head, PoolGuard, Shared};
use super::threads::{Assignment, Loan};
use super::{deadlines, execute, release, worker};
use crate::metrics::State;
use crate::overload::Moment;
use crate::sync::thread::{self, ThreadId};
use crate::task::{Blockers, Header, Help, Joiner, Key, Seq, Standing, TaskState};
use crate::time::NEVER;

/// How deep joins may nest for each of a pool's threads. Deeper is taken to be endless recursion.
const DEPTH_PER_THREAD: usize = 128;

enum Plan {
    Nothing(Help),
    StartWorker(Seq),
    RunInPlace(Seq),
    Borrow(Seq),
}

pub(super) fn help(shared: &Shared, task: &Header, joiner: Joiner) -> Help {
    let mut pool = shared.lock_all();
    if deadlines::may_be_due(&pool.head, shared.clock().stamp()) {
        pool = worker::fire_deadlines(pool);
    }
    let (seq, loan) = match plan(&pool, task, joiner) {
        Plan::Nothing(help) => {
            release::unlock(pool);
            return help;
        }
        Plan::RunInPlace(seq) => {
            execute::run_queued_here(pool, seq);
            return Help::Ran;
        }
        Plan::StartWorker(seq) => (seq, None),
        Plan::Borrow(seq) => {
            (seq, Some(Loan { joiner: thread::current().id(), depth: joiner.depth }))
        }
    };
    pool.head.tasks.set_claimed(seq, true);
    pool.add_thread(Assignment { claim: Some(seq), loan });
    release::unlock(pool);
    Help::Soon
}

fn plan(pool: &PoolGuard<'_>, task: &Header, joiner: Joiner) -> Plan {
    let (shared, head, queue) = (pool.shared, &*pool.head, pool.head.tasks.queue());
    let Some(TaskState::Queued(seq)) = task.state_in(shared.id()) else {
        return Plan::Nothing(Help::None);
    };
    let Some((_, terms)) = queue.get(seq) else { return Plan::Nothing(Help::None) };
    if terms.standing == Standing::Blocked || !head.may_start_tasks() || shared.config.shape.serial
    {
        return Plan::Nothing(Help::None);
    }

    let (load, me) = (pool.load(), thread::current().id());
    // Where threads are shared, all of them may be blocked although workers are idle.
    // A tenant at its limit gets no worker. The joiner's own thread adds nothing to what works at once.
    let is_held_back = terms.standing == Standing::Ready
        && terms.account.is_some_and(|id| queue.tenants().get(id).held_back() > 0);
    if !shared.config.backend.shares_threads() && !is_held_back {
        let idle = load.idle_workers(&head.settings);
        let idle = idle - usize::from(idle > 0 && head.tasks.runners().is_idle_worker(me));
        let is_next = queue.next().is_some_and(|(_, next)| queue.at(next).0.seq() == seq);
        if terms.standing == Standing::Claimed || (idle > 0 && (is_next || load.runnable <= idle)) {
            return Plan::Nothing(Help::Soon);
        }
        if load.threads < load.most_threads(&head.settings) && load.may_start_thread {
            return Plan::StartWorker(seq);
        }
    }

    let mut own_runs = head.tasks.runners().runs().filter(|(_, runner, _)| runner.thread() == me);
    let joiner_has_timeout = own_runs.any(|(.., run)| run.terms().deadline != NEVER);
    let pool_has_limit = head.settings.run_timeout.or(head.settings.deadline).is_some();
    let can_time_out =
        joiner.is_timed || joiner_has_timeout || terms.deadline != NEVER || pool_has_limit;
    if joiner.depth >= max_depth(head) {
        Plan::Nothing(Help::None)
    } else if joiner.has_stack && !can_time_out {
        Plan::RunInPlace(seq)
    } else if can_borrow(head) && load.may_start_thread && !has_lent_its_place(head, me) {
        Plan::Borrow(seq)
    } else {
        Plan::Nothing(Help::Soon)
    }
}

/// A joiner has one place to lend. It gets that back from a child that has timed out or been
/// cancelled, although the child keeps its thread.
fn has_lent_its_place(head: &Head, joiner: ThreadId) -> bool {
    let is_lingering = |seq: Seq| {
        let mut runs = head.tasks.runners().runs();
        runs.any(|(_, runner, run)| run.tag.seq() == seq && runner.is_lingering())
    };
    head.threads.loans_to(joiner).any(|child| !is_lingering(child))
}

fn max_depth(head: &Head) -> usize {
    head.settings.max_threads.saturating_mul(DEPTH_PER_THREAD)
}

/// A child that has timed out may keep its borrowed thread for good, so their number needs a limit
/// of its own: one for each worker, and enough beyond that for one deep chain of joins.
fn can_borrow(head: &Head) -> bool {
    head.threads.borrowed() < head.settings.max_threads.saturating_add(DEPTH_PER_THREAD)
}

/// Starts one more worker, or one more task of `tenant`, for a join that is provably stuck without it.
pub(super) fn grow(shared: &Shared, tenant: Option<Key>) {
    release::update(shared, |pool| {
        if let Some(tenant) = tenant {
            return pool.head.tasks.let_one_past_limit(tenant);
        }
        if pool.head.is_gate_shut() {
            let running = pool.head.tasks.runners().busy_workers();
            return pool.head.tasks.gate_mut().make_room(running, Moment::on(shared.clock()));
        }
        let load = pool.load();
        let has_room = load.threads < load.most_threads(&pool.head.settings);
        if has_room && load.runnable > 0 && load.may_start_thread && !load.paused {
            pool.add_thread(Assignment::default());
        }
    });
}

/// The pool's part in the deadlock proof: what keeps `task` from settling, if that is only threads
/// for which `is_blocked` holds.
pub(super) fn blockers(
    shared: &Shared,
    task: &Header,
    is_blocked: &dyn Fn(ThreadId) -> bool,
) -> Option<Blockers> {
    // Shared threads move and nest tasks out of the pool's sight.
    if shared.config.backend.shares_threads() {
        return None;
    }
    shared.inspect(|head, _| {
        let state = task.state_in(shared.id())?;
        let mut blockers = find_blockers(shared, head, state)?;
        blockers.threads.iter().copied().all(is_blocked).then_some(())?;
        blockers.story = story(shared, head, state, &blockers.threads)?;
        Some(blockers)
    })
}

/// The threads that must move before a task can settle, or `None` if it has another way than to
/// run out of time.
fn find_blockers(shared: &Shared, head: &Head, state: TaskState) -> Option<Blockers> {
    let (queue, runners) = (head.tasks.queue(), head.tasks.runners());
    let held_by = |threads: Vec<ThreadId>, can_time_out: bool| Blockers {
        threads,
        can_time_out,
        helped_below_depth: 0,
        can_borrow: can_borrow(head),
        can_grow: false,
        tenant: None,
        story: String::new(),
    };
    let seq = match state {
        TaskState::Queued(seq) => seq,
        TaskState::Running(id) => {
            let is_timed =
                deadlines::run_limit(head, runners.latest_run(id), shared.clock()) != NEVER;
            return Some(held_by(vec![runners.get(id).thread()], is_timed));
        }
        _ => return None,
    };

    // A queued task goes on if it expires, or if a thread is on its way to it. So does one whose key
    // is held by such a task.
    let holder = queue.holder_of(queue.get(seq)?.1.options.key);
    let ahead = || [Some(seq), holder].into_iter().filter_map(|seq| queue.get(seq?));
    if ahead().any(|(_, terms)| terms.standing == Standing::Claimed) {
        return None;
    }
    let can_expire =
        head.settings.longest_wait() != NEVER || ahead().any(|(_, terms)| terms.deadline != NEVER);
    if let Some((_, runner, _)) = runners.runs().find(|(.., run)| Some(run.tag.seq()) == holder) {
        return Some(held_by(vec![runner.thread()], can_expire));
    }

    // Idle workers are no use to a tenant at its limit. Only its own tasks can free a thread for it.
    let (_, first) = queue.get(holder.unwrap_or(seq))?;
    if first.account.is_some_and(|id| queue.tenants().get(id).waits_for_itself()) {
        let own = runners.runs().filter(|(.., run)| run.terms().account == first.account);
        let threads = own.map(|(_, runner, _)| runner.thread()).collect();
        return Some(Blockers {
            can_grow: true,
            tenant: first.options.tenant_hash(),
            ..held_by(threads, can_expire)
        });
    }

    // Behind a shut gate, idle workers are of no use.
    let threads: Vec<ThreadId> = if head.is_gate_shut() {
        runners.busy_worker_threads().collect()
    } else {
        runners.worker_threads().collect()
    };
    let all_have_begun =
        !threads.is_empty() && runners.worker_threads().count() == head.threads.workers();
    let can_be_helped = holder.is_none_or(|holder| holder == seq) && !shared.config.shape.serial;
    (all_have_begun && !head.paused && head.state != State::Stopping).then(|| Blockers {
        helped_below_depth: if can_be_helped { max_depth(head) } else { 0 },
        can_grow: threads.len() < head.settings.max_threads,
        ..held_by(threads, can_expire)
    })
}

/// The task and what it is stuck behind, in words.
fn story(shared: &Shared, head: &Head, state: TaskState, threads: &[ThreadId]) -> Option<String> {
    /// The most tasks named as holding up one other.
    const NAMED: usize = 4;

    let (runners, pool) = (head.tasks.runners(), shared.name());
    let name = |run: &Run| shared.describe(run, 0).to_string();
    match state {
        TaskState::Running(id) => {
            Some(format!("{} in pool {pool:?} is itself in a join", name(runners.latest_run(id))))
        }
        TaskState::Queued(seq) => {
            let (tag, terms) = head.tasks.queue().get(seq)?;
            let holders =
                runners.runs().filter(|(_, runner, _)| threads.contains(&runner.thread()));
            let holders: Vec<String> = holders.take(NAMED).map(|(.., run)| name(run)).collect();
            Some(format!(
                "{} in pool {pool:?} waits for {} behind {}, in a join",
                shared.reporter.describe(tag, terms, None, 0),
                if terms.standing == Standing::Blocked { "its key" } else { "a thread" },
                holders.join(" and "),
            ))
        }
        _ => None,
    }
}
