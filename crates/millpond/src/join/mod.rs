//! An untimed wait. Inside a task it runs what it waits for, and gives up if nothing ever could.

mod deadlock;
pub(crate) mod wait;

use std::sync::Arc;
use std::time::Duration;

use crate::task::{Needs, Node, OwnerId, cascade, frame};
use crate::time::NEVER;
use crate::{Error, ErrorKind};
use deadlock::{Blocked, Verdict};

/// A blocked task looks again after this long, then ever more rarely: what it waits for may have
/// become runnable, or hopeless, without settling. Most joins end before the first look.
const FIRST_LOOK: Duration = Duration::from_millis(1);
const RAREST_LOOK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Follow {
    /// Only tasks that the outcome cannot do without.
    Needed,
    /// Also the inputs of `any`, although running one keeps the joiner from seeing another win.
    Alternatives,
}

/// Returns once `node` has settled, or with `Deadlock`.
pub(crate) fn until_settled(node: &Arc<dyn Node>) -> Result<(), Error> {
    cascade::drain();
    if frame::employer().is_none() && frame::depth() == 0 {
        wait::until_settled(node.latch(), NEVER);
        return Ok(());
    }
    check_own_end(&**node)?;
    let mut pause = FIRST_LOOK;
    loop {
        if help(node, Follow::Needed)? {
            pause = FIRST_LOOK;
        }
        let blocked = (pause > FIRST_LOOK).then(|| Blocked::on(node));
        if wait::until_settled(node.latch(), wait::deadline(pause)) {
            return Ok(());
        }
        pause = RAREST_LOOK.min(pause * 2);
        match blocked.map_or(Verdict::Alive, Blocked::examine) {
            Verdict::Alive => {}
            Verdict::NeedsThread(pool) => pool.grow(),
            Verdict::NeedsHelp => {
                if help(node, Follow::Alternatives)? {
                    pause = FIRST_LOOK;
                }
            }
            Verdict::Dead(story) => return Err(deadlock(&story)),
        }
    }
}

fn deadlock(story: &str) -> Error {
    Error::new(ErrorKind::Deadlock, format!("this wait could never end: {story}"))
}

/// Fails if `node` is the end of a pool that the calling thread is keeping alive.
pub(crate) fn check_own_end(node: &dyn Node) -> Result<(), Error> {
    match node.needs() {
        Needs::End(name, pool) if frame::is_inside(pool) && !node.latch().is_settled() => {
            Err(deadlock(&format!("pool {name:?} cannot end while its own task waits for that")))
        }
        _ => Ok(()),
    }
}

/// Runs in place each task behind `root` that is queued in this worker's pool. True if any ran.
fn help(root: &Arc<dyn Node>, follow: Follow) -> Result<bool, Error> {
    let (mut stack, mut ran) = (vec![Arc::clone(root)], false);
    while let Some(node) = stack.pop().filter(|_| !root.latch().is_settled()) {
        if node.latch().is_settled() {
            continue;
        }
        match node.needs() {
            Needs::Task(task) => {
                let pool = task.owner();
                ran |= frame::employer() == Some(OwnerId::of(&*pool))
                    && frame::depth() < pool.max_depth()
                    && pool.run_in_place(task);
                if ran && follow == Follow::Alternatives {
                    break;
                }
            }
            Needs::Sequence(inputs) | Needs::All(inputs) => stack.extend(inputs.into_iter().rev()),
            Needs::Any(inputs) if follow == Follow::Alternatives => {
                stack.extend(inputs.into_iter().rev());
            }
            Needs::End(..) if follow == Follow::Needed => check_own_end(&*node)?,
            Needs::Any(_) | Needs::End(..) | Needs::Outside => {}
        }
    }
    Ok(ran)
}
