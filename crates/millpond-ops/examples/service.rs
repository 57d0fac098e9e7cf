//! A synchronous service under steady, made-up load, to point the `millpond` command at.
//!
//! ```sh
//! export MILLPOND_TOKEN=example-token-for-loopback
//! cargo run --example service            # or: -- PATH, for another config
//!
//! # In another shell, with the same token:
//! millpond status
//! millpond set orders threads=1 --guard 10s    # too few, so the guard reverts it
//! millpond history orders
//! ```
//!
//! Enter closes the pools and ends it.

use std::time::Duration;
use std::{env, io, thread};

use millpond::{BoxError, ErrorKind, Limiter, Pool};
use millpond_ops::Registry;

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/millpond.toml");

fn main() -> Result<(), BoxError> {
    let registry = Registry::from_file(env::args_os().nth(1).unwrap_or(CONFIG.into()))?;
    let (orders, receipts) = (registry.pool("orders")?, registry.pool("receipts")?);
    let db = registry.limiter("orders-db")?;
    let customers = thread::spawn(move || take_orders(&orders, &receipts, &db));
    if let Some(address) = registry.admin_address() {
        println!("The admin API is at http://{address}.");
    }
    println!("Taking about 100 orders a second. Press Enter to stop.");
    if io::stdin().read_line(&mut String::new())? == 0 {
        // With no input to wait for, it runs until it is killed.
        return customers.join().map_err(|_| "the customers' thread panicked".into());
    }

    // Orders feed receipts, so they close first.
    let report = registry.close(&["orders"], Duration::from_secs(5), Duration::from_secs(1))?;
    for (name, left) in &report.pools {
        let done = registry.status(name)?.totals.succeeded;
        let (unstarted, running) = (left.unstarted.len(), left.still_running.len());
        let interrupted = left.interrupted.len();
        println!(
            "{name}: {done} done, {unstarted} never started, {interrupted} interrupted, \
             {running} still running"
        );
    }
    Ok(())
}

/// Submits until the pool shuts down. What a full pool refuses shows in its figures.
fn take_orders(orders: &Pool, receipts: &Pool, db: &Limiter) {
    for number in 0_u64.. {
        let (receipts, db) = (receipts.clone(), db.clone());
        let order = move || place_order(number, &receipts, &db);
        match orders.task("place-order").id(number).submit_fallible(order) {
            Err(error) if error.kind() == ErrorKind::ShutDown => return,
            _ => thread::sleep(Duration::from_millis(10)),
        }
    }
}

fn place_order(number: u64, receipts: &Pool, db: &Limiter) -> Result<(), millpond::Error> {
    let connection = db.acquire().join()?;
    thread::sleep(Duration::from_millis(20 + number * 7 % 30));
    drop(connection);
    receipts.task("send-receipt").id(number).execute(|| thread::sleep(Duration::from_millis(8)))
}
