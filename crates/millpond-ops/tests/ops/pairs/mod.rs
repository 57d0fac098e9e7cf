//! What happens where two features meet. `.ci/pairs.md` lists every pair, and the test for each.

mod guard;
mod incidents;
mod settings;
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(millpond_portable)))]
mod stacks;

use std::sync::mpsc::{self, Sender};

use millpond::{Handle, Pool, Submitter};
use millpond_ops::Change;

use crate::support::{DEADLINE, Service};

fn set(key: &str, value: impl std::fmt::Display) -> Change {
    Change::to("orders").set(key, value)
}

/// Starts a task that ignores its signal, and blocks until the sender is dropped.
fn start_blocked(on: &Submitter) -> (Handle<()>, Sender<()>) {
    let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let task = on.submit(move || {
        started.send(()).unwrap();
        _ = released.recv();
    });
    has_started.recv_timeout(DEADLINE).unwrap();
    (task.unwrap(), release)
}

/// A service whose pool `orders` is built in code, and steals work on two threads.
fn with_work_stealing() -> (Service, Pool) {
    let service = Service::new("[pools.other]");
    let pool = Pool::builder("orders").work_stealing(2).build().unwrap();
    service.register(&pool).unwrap();
    (service, pool)
}
