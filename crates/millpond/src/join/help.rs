//! Follows a handle to the tasks behind it, and asks the joiner's own pool to get each a thread.
//! `pool/joins.rs` says how. No unrelated task is ever run.

use std::sync::Arc;

use super::{deadlock, wait};
use crate::error::Error;
use crate::task::{Help, Needs, Node, OwnerId, Stop, frame};

/// What becomes of the awaited work if the joiner is signalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnSignal {
    /// It goes on.
    Leave,
    /// Its handle will be dropped, which cancels. A joiner that is running it in place cannot get to
    /// that, so the signal does it.
    Drop,
}

pub(crate) enum Progress {
    /// At least one task ran in place.
    Ran,
    /// A thread is on its way to this task. Those after it have not been looked at.
    Soon(Arc<dyn Node>),
    None,
}

/// Helps the tasks that the outcome of `root` cannot do without.
pub(crate) fn help(root: &Arc<dyn Node>, on_signal: OnSignal) -> Result<Progress, Error> {
    match frame::signal().filter(|_| on_signal == OnSignal::Drop) {
        Some(signal) => {
            let unwanted = Arc::clone(root);
            signal.with_hook(move || _ = unwanted.stop(Stop::Drop), || walk(root, false))
        }
        None => walk(root, false),
    }
}

/// Helps one task, which may be an input of `any`. That keeps the joiner from seeing another input
/// win, so it is only for a wait that is provably stuck.
pub(super) fn help_alternatives(root: &Arc<dyn Node>) -> Result<Progress, Error> {
    walk(root, true)
}

fn walk(root: &Arc<dyn Node>, is_stuck: bool) -> Result<Progress, Error> {
    let mut progress = Progress::None;
    // Each node, and whether there is a timeout on the way to it.
    let mut stack: Vec<(Arc<dyn Node>, bool)> = vec![(Arc::clone(root), false)];
    while let Some((node, is_timed)) = stack.pop() {
        if root.latch().is_settled() || wait::is_signalled() {
            break;
        }
        if node.latch().is_settled() {
            continue;
        }
        let inputs = match node.needs() {
            Needs::Task(task) => {
                let pool = task.owner();
                let joiner =
                    frame::as_joiner(is_timed).filter(|(home, _)| *home == OwnerId::of(&*pool));
                match joiner.map_or(Help::None, |(_, joiner)| pool.help(task, joiner)) {
                    Help::Ran if is_stuck => return Ok(Progress::Ran),
                    Help::Ran => progress = Progress::Ran,
                    Help::Soon => return Ok(Progress::Soon(Arc::clone(&node))),
                    Help::None => {}
                }
                continue;
            }
            Needs::Timed(input) => {
                stack.push((input, true));
                continue;
            }
            Needs::Sequence(inputs) | Needs::All(inputs) | Needs::Each(inputs) => inputs,
            // Under a timeout nothing runs in place, so helping an alternative costs nothing.
            Needs::Any(inputs) if is_stuck || is_timed => inputs,
            Needs::End(..) if !is_stuck && !is_timed => {
                check_own_end(&*node)?;
                continue;
            }
            Needs::Any(_) | Needs::End(..) | Needs::Outside => continue,
        };
        stack.extend(inputs.into_iter().rev().map(|input| (input, is_timed)));
    }
    Ok(progress)
}

/// Fails if `node` is the end of a pool that the calling thread is keeping alive.
pub(crate) fn check_own_end(node: &dyn Node) -> Result<(), Error> {
    match node.needs() {
        Needs::End(name, pool) if frame::is_inside(pool) && !node.latch().is_settled() => Err(
            deadlock::error(&format!("pool {name:?} cannot end while its own task waits for that")),
        ),
        _ => Ok(()),
    }
}
