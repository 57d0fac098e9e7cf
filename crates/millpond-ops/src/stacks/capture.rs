//! Looks at every running task of a pool once, and groups those that are in the same place.

use std::collections::HashMap;
use std::time::SystemTime;

use millpond::{Pool, TaskInfo};

use super::frames;
use super::thread::{PEER, Sight, Wait};
use super::unwind::{Trace, Unwinder};
use crate::{RunningTask, StackGroup, StackThread, Stacks};

const MAX_TASKS: usize = 1000;
/// How often a thread that moves while it is read is tried.
const TRIES: usize = 3;

const ON_A_CORE: &str = "it is computing or waiting for a core, and only a blocked thread has a \
    stack that can be read without a signal; `perf top -t ID` shows more";
const MOVED: &str = "the thread moved each time that its stack was read";
const ENDED: &str = "the task ended while its stack was read";
const NO_PROC: &str = "the state of a thread is known only on Linux, with /proc mounted";
const FAILED: &str = "the unwinder failed on this program";

/// What was seen of one task's thread.
struct Finding {
    sight: Option<Sight>,
    trace: Result<Trace, String>,
}

/// Without an unwinder, it gives all but the frames.
pub(super) fn capture(
    pool: &Pool,
    time: SystemTime,
    mut unwinder: Option<&mut Unwinder>,
) -> Stacks {
    if let Some(unwinder) = &mut unwinder {
        unwinder.refresh();
    }
    let mut tasks = pool.running();
    let left_out = tasks.len().saturating_sub(MAX_TASKS);
    tasks.truncate(MAX_TASKS);
    let findings: Vec<Finding> =
        tasks.iter().map(|task| look(task, unwinder.as_deref_mut())).collect();

    let afterwards = pool.running();
    let mut groups: Vec<StackGroup> = Vec::new();
    let mut places: HashMap<(Result<Trace, String>, Option<String>), usize> = HashMap::new();
    for (task, mut finding) in tasks.iter().zip(findings) {
        if finding.trace.is_ok() && !afterwards.iter().any(|later| is_same_run(task, later)) {
            finding.trace = Err(ENDED.to_owned());
        }
        let activity = finding.sight.as_ref().and_then(Sight::activity);
        let index =
            *places.entry((finding.trace, activity)).or_insert_with_key(|(trace, doing)| {
                groups.push(match (trace, &unwinder) {
                    (Ok(trace), Some(unwinder)) => {
                        frames::group(unwinder.name(trace), trace.is_guess, doing.as_deref())
                    }
                    _ => frames::group_without(trace.as_ref().err().cloned(), doing.as_deref()),
                });
                groups.len() - 1
            });
        let mut thread = describe(task, finding.sight);
        if groups[index].waits_for_lock {
            thread.waits_on = Some(frames::LOCK_WAIT.to_owned());
        }
        groups[index].threads.push(thread);
    }
    let mut groups = merge_alike(groups);
    groups.iter_mut().for_each(name_the_peer);
    // The sort is stable, so the group with the oldest task wins a tie.
    groups.sort_by_key(|group| (group.waits_for_lock, group.threads.len()));
    Stacks { name: pool.name().to_owned(), time, groups, left_out }
}

/// Stacks that differ only below their tasks, as when one is on a borrowed thread, are the same.
fn merge_alike(groups: Vec<StackGroup>) -> Vec<StackGroup> {
    let mut merged: Vec<StackGroup> = Vec::new();
    for group in groups {
        let is_alike = |other: &&mut StackGroup| {
            (&other.place, &other.note, &other.frames) == (&group.place, &group.note, &group.frames)
        };
        let Some(earlier) = merged.iter_mut().find(is_alike) else {
            merged.push(group);
            continue;
        };
        earlier.is_guess |= group.is_guess;
        earlier.threads.extend(group.threads);
        earlier.threads.sort_by(|a, b| b.task.run_time_seconds.total_cmp(&a.task.run_time_seconds));
    }
    merged
}

/// Adds the other end of the socket to a group's place, if it is the same for all its threads.
fn name_the_peer(group: &mut StackGroup) {
    let mut waits = group.threads.iter().map(|thread| thread.waits_on.as_deref());
    let Some(first) = waits.next().flatten() else { return };
    if let Some((activity, _)) = first.split_once(PEER)
        && waits.all(|other| other == Some(first))
    {
        group.place = group.place.replacen(activity, first, 1);
    }
}

fn look(task: &TaskInfo, mut unwinder: Option<&mut Unwinder>) -> Finding {
    let without = |sight, why: &str| Finding { sight, trace: Err(why.to_owned()) };
    let mut last = None;
    for _ in 0..TRIES {
        let Some(sight) = task.thread_id().and_then(Sight::of) else {
            return without(None, NO_PROC);
        };
        let registers = match sight.wait {
            Wait::None => return without(Some(sight), ON_A_CORE),
            Wait::Hidden(why) => return without(Some(sight), why),
            Wait::Blocked { registers, .. } => registers,
        };
        let Some(unwinder) = &mut unwinder else { return without(Some(sight), FAILED) };
        let copy = unwinder.copy_stack(registers);
        if sight.is_still_true() {
            return Finding { trace: copy.map(|copy| unwinder.walk(&copy)), sight: Some(sight) };
        }
        last = Some(sight);
    }
    without(last, MOVED)
}

/// A task's wait in the queue, to the nanosecond, is as good as a serial number.
fn is_same_run(earlier: &TaskInfo, later: &TaskInfo) -> bool {
    earlier.thread_id() == later.thread_id()
        && earlier.queue_wait() == later.queue_wait()
        && (earlier.kind(), earlier.id()) == (later.kind(), later.id())
        && earlier.location() == later.location()
}

fn describe(task: &TaskInfo, sight: Option<Sight>) -> StackThread {
    let sight = sight.as_ref();
    StackThread {
        task: RunningTask::of(task),
        name: task.thread_name().map(str::to_owned),
        id: task.thread_id(),
        state: sight.map(|sight| sight.state.clone()),
        waits_on: sight.and_then(Sight::waits_on),
        kernel_function: sight.and_then(|sight| sight.kernel_function.clone()),
        core_wait_seconds: sight.and_then(|sight| sight.core_wait).map(|wait| wait.as_secs_f64()),
    }
}
