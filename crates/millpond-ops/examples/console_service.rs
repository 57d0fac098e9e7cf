//! The service that the console's browser tests drive: `console_service CONFIG TOKEN PORT`.
//!
//! It prints its addresses as one line of JSON, and runs until its input ends. Each line of input
//! sets how many orders arrive a second.

use std::collections::BTreeMap;
use std::io::stdin;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use axum::Router;
use millpond::{BoxError, ManualClock, Pool};
use millpond_ops::{Admin, JobCounts, JobQueue, Registry};
use serde_json::json;

const QUERY_TIME: Duration = Duration::from_millis(100);
const MARKUP: &str = "<img src=x onerror=alert(1)> &amp; \"50%\"/#?+é";

fn main() -> Result<(), BoxError> {
    let [_, config, token, port] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: console_service CONFIG TOKEN PORT".into());
    };
    let registry = Registry::from_file(config)?;
    let (orders, rate) = (registry.pool("orders")?, Arc::new(AtomicU32::new(5)));
    let wanted = Arc::clone(&rate);
    thread::spawn(move || send_orders(&orders, &wanted));

    let markup = Pool::builder(MARKUP).core_threads(8).build()?;
    registry.register(&markup)?;
    markup.task("<b>kind</b>").id("</td><script>alert(2)</script>").execute(|| {
        loop {
            thread::park();
        }
    })?;

    registry.watch_jobs("mail", Bounced)?;

    // On a clock that never moves, it never has a sample.
    let unsampled = Registry::builder().clock(&ManualClock::default()).build()?;
    unsampled.register(&Pool::builder("new").build()?)?;
    let empty = Registry::builder().build()?;

    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    let own = Admin::new(&registry).token(token).listen(([127, 0, 0, 1], port.parse()?).into())?;
    let no_token = format!("http://{}", Admin::new(&registry).listen(any_port)?);
    let app = Router::new()
        .nest_service("/ops/millpond", Admin::new(&registry).token(token).into_service()?)
        .nest_service(
            "/internal/read-only",
            Admin::new(&registry).allow_anonymous_reads().into_service()?,
        )
        .nest_service("/unsampled", Admin::new(&unsampled).allow_anonymous_reads().into_service()?)
        .nest_service("/empty", Admin::new(&empty).allow_anonymous_reads().into_service()?);
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind(any_port))?;
    let mounts = listener.local_addr()?;
    runtime.spawn(axum::serve(listener, app).into_future());
    let (url, mounts) = (format!("http://{own}"), format!("http://{mounts}"));
    println!("{}", json!({ "url": url, "mounts": mounts, "noToken": no_token, "markup": MARKUP }));

    for line in stdin().lines() {
        rate.store(line?.trim().parse()?, Ordering::Relaxed);
    }
    Ok(())
}

struct Bounced;

impl JobQueue for Bounced {
    fn read(&self) -> Result<BTreeMap<String, JobCounts>, BoxError> {
        let mut counts = JobCounts::default();
        (counts.waiting, counts.oldest_wait) = (17, Duration::from_secs(2));
        Ok([(MARKUP.to_owned(), counts)].into())
    }
}

/// Keeps to the rate on a loaded machine too, by catching up.
fn send_orders(pool: &Pool, rate: &AtomicU32) {
    let mut due = Instant::now();
    for order in 1_u64.. {
        // The pool counts a refusal, which is all that the console needs of it.
        let _ = pool.task("find-order").id(order).execute(|| thread::sleep(QUERY_TIME));
        due += Duration::from_secs(1) / rate.load(Ordering::Relaxed).max(1);
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}
