//! An untimed wait. Inside a task it helps what it waits for, ends when the task is signalled, and
//! gives up if nothing could ever end it.

use std::sync::Arc;
use std::time::Duration;

use super::deadlock::{self, Blocked, Verdict};
use super::help::{self, OnSignal, Progress};
use super::wait;
use crate::error::Error;
use crate::task::{Latch, Node, cascade, frame};
use crate::time::NEVER;

/// A blocked task looks again after this long, then ever more rarely: what it waits for may have
/// become runnable, or hopeless, without settling.
const FIRST_LOOK: Duration = Duration::from_micros(250);
const RAREST_LOOK: Duration = Duration::from_millis(50);
/// Most joins end before their looks are this rare, and so never pay for a deadlock proof.
const PROOF_FROM: Duration = Duration::from_millis(2);

/// Returns once `node` has settled, or with `Cancelled` or `Deadlock`.
pub(crate) fn until_settled(node: &Arc<dyn Node>, on_signal: OnSignal) -> Result<(), Error> {
    cascade::drain();
    if !frame::is_in_task() {
        wait::until_settled(node.latch(), NEVER);
        return Ok(());
    }
    help::check_own_end(&**node)?;
    let mut result = Ok(());
    frame::occupied(|| result = in_task(node, on_signal));
    result
}

fn in_task(node: &Arc<dyn Node>, on_signal: OnSignal) -> Result<(), Error> {
    let mut pause = FIRST_LOOK;
    let mut is_stuck = false;
    // The task behind `node` that a thread is on its way to. Others may need help once it is over.
    let mut awaited: Option<Arc<dyn Node>> = None;
    loop {
        wait::check_signal()?;
        let progress =
            if is_stuck { help::help_alternatives(node)? } else { help::help(node, on_signal)? };
        match progress {
            Progress::Ran => pause = FIRST_LOOK,
            Progress::Soon(task)
                if !awaited.as_ref().is_some_and(|last| Arc::ptr_eq(last, &task)) =>
            {
                pause = FIRST_LOOK;
                awaited = Some(task);
            }
            Progress::Soon(_) | Progress::None => {}
        }

        let blocked = (pause >= PROOF_FROM).then(|| Blocked::on(node));
        let latches: &[&Latch] = match awaited.as_ref().filter(|task| !Arc::ptr_eq(task, node)) {
            Some(task) => &[node.latch(), task.latch()],
            None => &[node.latch()],
        };
        wait::until_settled_or_signalled(latches, wait::deadline(pause));
        wait::check_signal()?;
        if node.latch().is_settled() {
            return Ok(());
        }
        awaited.take_if(|task| task.latch().is_settled());

        pause = RAREST_LOOK.min(pause * 2);
        is_stuck = false;
        match blocked.map_or(Verdict::Alive, Blocked::examine) {
            Verdict::Alive => {}
            Verdict::NeedsThread(pool, tenant) => pool.grow(tenant),
            Verdict::NeedsHelp => is_stuck = true,
            Verdict::Dead(story) => return Err(deadlock::error(&story)),
        }
    }
}
