//! Where a pool's tasks are, and who has a limiter's permits.

use millpond_ops::{CallerGroup, Permits, StackGroup, Stacks};

use super::figures::{MISSING, count, optional, seconds};
use super::{Page, Table};

/// The most threads that are listed for one stack, unless all are asked for.
const THREADS: usize = 8;

/// With `all`, it shows every thread, and the frames of the standard library and the system.
pub(crate) fn stacks(stacks: &Stacks, all: bool) -> Page {
    let mut page = Page::default();
    for group in &stacks.groups {
        page.section(stack(group, all));
    }
    if stacks.left_out > 0 {
        page.section(vec![format!("{} left out.", count(stacks.left_out, "younger task"))]);
    }
    page
}

fn stack(group: &StackGroup, all: bool) -> Page {
    let mut page = Page::default();
    page.line(format!("{} {}", count(group.threads.len(), "task"), group.place));
    // Of each run of plumbing, the call that the program made says the most.
    let frames = &group.frames;
    let is_entry = |index: usize| frames.get(index + 1).is_none_or(|caller| !caller.is_plumbing);
    let has_own = frames.iter().any(|frame| !frame.is_plumbing);
    for (index, frame) in frames.iter().enumerate() {
        if all || !has_own || !frame.is_plumbing || is_entry(index) {
            page.line(format!("    #{index:<2} {frame}"));
        }
    }
    if group.is_guess {
        page.line("  This stack is a guess: frames may be missing, or left from earlier calls.");
    }
    let heading = if frames.is_empty() { "  No stack: " } else { "  Note: " };
    page.lines(heading, group.note.iter().map(|note| format!("{note}.")));

    let shown = if all { usize::MAX } else { THREADS };
    let mut table = Table::new(&[
        "TASK",
        "ID",
        ">FOR",
        "THREAD",
        ">TID",
        "STATE",
        "WAITS ON",
        "IN KERNEL",
        ">CORE WAIT",
        "SUBMITTED FROM",
    ]);
    let known = |text: &Option<String>| text.clone().unwrap_or_else(|| MISSING.to_owned());
    for thread in group.threads.iter().take(shown) {
        table.row([
            thread.task.kind.clone(),
            thread.task.id.clone().unwrap_or_default(),
            seconds(thread.task.run_time_seconds),
            known(&thread.name),
            known(&thread.id.map(|id| id.to_string())),
            known(&thread.state),
            known(&thread.waits_on),
            thread.kernel_function.clone().unwrap_or_default(),
            optional(thread.core_wait_seconds, seconds),
            thread.task.location.clone(),
        ]);
    }
    page.lines("  ", table.lines());
    let rest = group.threads.len().saturating_sub(shown);
    page.lines("  and ", (rest > 0).then(|| count(rest, "younger task")));
    page
}

pub(crate) fn permits(permits: &Permits) -> Page {
    let mut page = Page::from(callers(">HOLDERS", &permits.holders));
    page.section(callers(">WAITERS", &permits.waiters));
    page
}

fn callers(heading: &'static str, groups: &[CallerGroup]) -> Table {
    let mut table = Table::new(&[heading, "POOL", "KIND", ">OLDEST", ">NEWEST", "ASKED FROM"]);
    for group in groups {
        table.row([
            &group.count.to_string(),
            group.pool.as_deref().unwrap_or(MISSING),
            group.kind.as_deref().unwrap_or(MISSING),
            &seconds(group.oldest_seconds),
            &seconds(group.newest_seconds),
            &group.location,
        ]);
    }
    table
}
