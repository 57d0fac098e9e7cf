//! The one thread that captures stacks. It exists, and holds the program's symbols, only while
//! stacks are being asked for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{process, thread};

use millpond::Pool;

use super::capture::capture;
use super::unwind::Unwinder;
use crate::lock::Lock;
use crate::{Stacks, background};

/// The thread ends when nobody has asked for this long.
const IDLE: Duration = Duration::from_secs(600);
/// It rests this many times as long as it has worked, so that it never takes much of a core.
const REST: u32 = 4;
/// Loading the symbols may take seconds, and is no reason to rest for longer.
const LONGEST_REST: Duration = Duration::from_millis(200);

struct Order {
    pool: Pool,
    time: SystemTime,
    deliver: Box<dyn FnOnce(Stacks) + Send>,
}

/// With the id of the process that has the thread, since a fork leaves it behind.
type Inbox = (u32, Sender<Order>);

static INBOX: LazyLock<Lock<Option<Inbox>>> = LazyLock::new(Lock::default);

/// Has `deliver` called with the pool's stacks. False if the thread could not start.
pub(super) fn order(
    pool: Pool,
    time: SystemTime,
    deliver: impl FnOnce(Stacks) + Send + 'static,
) -> bool {
    let mut inbox = INBOX.lock();
    if inbox.as_ref().is_none_or(|(owner, _)| *owner != process::id()) {
        let (sender, orders) = mpsc::channel();
        let started = background::spawn("millpond-stacks", move || serve(&orders));
        *inbox = started.ok().map(|()| (process::id(), sender));
    }
    let order = Order { pool, time, deliver: Box::new(deliver) };
    inbox.as_ref().is_some_and(|(_, sender)| sender.send(order).is_ok())
}

fn serve(orders: &Receiver<Order>) {
    let mut unwinder = Unwinder::new();
    while let Some(Order { pool, time, deliver }) = next(orders) {
        let began = Instant::now();
        // The unwinder reads binaries that it has never seen, so a panic in it costs only the frames.
        let stacks = catch_unwind(AssertUnwindSafe(|| capture(&pool, time, Some(&mut unwinder))));
        let stacks = stacks.unwrap_or_else(|_| {
            unwinder = Unwinder::new();
            capture(&pool, time, None)
        });
        drop(pool);
        deliver(stacks);
        thread::sleep((began.elapsed() * REST).min(LONGEST_REST));
    }
}

fn next(orders: &Receiver<Order>) -> Option<Order> {
    orders.recv_timeout(IDLE).ok().or_else(|| {
        // Orders are sent under this lock, so none can come between the last look and the end.
        let mut inbox = INBOX.lock();
        let last = orders.try_recv().ok();
        if last.is_none() {
            *inbox = None;
        }
        last
    })
}
