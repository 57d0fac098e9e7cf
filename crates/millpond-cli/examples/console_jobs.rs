//! The service with real job stores that the console's browser tests drive:
//! `console_jobs CONFIG TOKEN PORT`.
//!
//! It prints its addresses as one line of JSON, and runs until its input ends. Each line of input
//! is a number of jobs to add to the queue `imports`, which has no worker.

use std::io::stdin;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use millpond::{BoxError, Pool, current};
use millpond_ops::{Admin, Registry};
use millpond_store::{Attempt, Cron, Job, Jobs, NewJob, Permanent};
use serde::{Deserialize, Serialize};
use serde_json::json;

const MARKUP: &str = "<img src=x onerror=alert(1)> &amp; \"50%\"/#?+é";
/// More than one page of the console's list.
const RECEIPTS: u64 = 30;
const DAY: Duration = Duration::from_secs(86_400);

/// It comes back once every receipt is dead, so a receipt that is retried succeeds.
static MAIL_IS_DOWN: AtomicBool = AtomicBool::new(true);

#[derive(Serialize, Deserialize)]
struct Receipt {
    order: u64,
    to: String,
}

impl Job for Receipt {
    const KIND: &'static str = "send-receipt";
    type Output = String;
}

#[derive(Serialize, Deserialize)]
struct Hostile(String, u64);

impl Job for Hostile {
    const KIND: &'static str = MARKUP;
    type Output = ();
}

#[derive(Serialize, Deserialize)]
struct Export;

impl Job for Export {
    const KIND: &'static str = "export";
    type Output = ();
}

#[derive(Serialize, Deserialize)]
struct Sweep;

impl Job for Sweep {
    const KIND: &'static str = "sweep";
    type Output = ();
}

fn send(receipt: Receipt, _: &Attempt) -> Result<String, BoxError> {
    if MAIL_IS_DOWN.load(Ordering::SeqCst) {
        return Err(
            Permanent::new(format!("the mail server refused order {}", receipt.order)).into()
        );
    }
    Ok(format!("sent to {}", receipt.to))
}

fn fail(_: Hostile, _: &Attempt) -> Result<(), BoxError> {
    Err(Permanent::new("</pre><a href=x>forged</a>\u{202e}\u{1b}[2J").into())
}

/// It runs until it is cancelled.
fn export(_: Export, attempt: &Attempt) -> Result<(), BoxError> {
    attempt.progress(1200, 5000);
    Ok(current::sleep(DAY)?)
}

fn main() -> Result<(), BoxError> {
    let [_, config, token, port] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: console_jobs CONFIG TOKEN PORT".into());
    };
    let outbox = Jobs::open(Path::new(config).with_file_name("outbox.db"))?;
    let imports = Jobs::open(Path::new(config).with_file_name("imports.db"))?;

    for order in 1..=RECEIPTS {
        outbox.enqueue(&Receipt { order, to: format!("customer-{order}@example.com") })?;
    }
    let hostile = Hostile(format!("</pre><script>alert(2)</script>{}", "x".repeat(300)), u64::MAX);
    outbox.enqueue(NewJob::new(&hostile).unique_key("<a href=x>key</a>"))?;
    outbox.enqueue(&Export)?;
    outbox
        .enqueue(NewJob::new(&Receipt { order: 0, to: "later@example.com".into() }).after(DAY))?;

    let pool = Pool::builder("workers").threads(4).build()?;
    let _worker = outbox
        .worker(&pool)
        .handle(send)
        .handle(fail)
        .handle(export)
        .handle(|_: Sweep, _| Ok(()))
        .schedule("often", Cron::new("*/2 * * * * *", "UTC")?, &Sweep)
        .schedule("leap-day", Cron::new("0 3 29 2 *", "Europe/Berlin")?, &Sweep)
        .start()?;
    while outbox.stats()?.iter().map(|kind| kind.dead).sum::<u64>() <= RECEIPTS {
        thread::sleep(Duration::from_millis(20));
    }
    MAIL_IS_DOWN.store(false, Ordering::SeqCst);

    let registry = Registry::from_file(config)?;
    registry.watch_jobs("outbox", outbox.clone())?;
    registry.watch_jobs("imports", imports.clone())?;
    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    let own = SocketAddr::from(([127, 0, 0, 1], port.parse()?));
    let url = format!("http://{}", Admin::new(&registry).token(token).listen(own)?);
    let read_only = format!("http://{}", Admin::new(&registry).listen(any_port)?);
    println!("{}", json!({ "url": url, "readOnly": read_only, "markup": MARKUP }));

    for line in stdin().lines() {
        imports.enqueue_all((0..line?.trim().parse()?).map(|_: u32| &Export))?;
    }
    Ok(())
}
