//! The axum service that docs/getting-started.md builds. It needs Unix, for `SIGTERM`.
//!
//! ```sh
//! export MILLPOND_TOKEN=example-token-for-loopback
//! export CONFIG=crates/millpond-store/examples/getting_started.toml
//! cargo run -p millpond-store --features ops --example getting_started
//!
//! # In another shell:
//! curl 127.0.0.1:3000/quote/7
//! curl -X POST 127.0.0.1:3000/receipt/7
//! ```
//!
//! Set `PORT` to listen on another port than 3000.

use std::net::Ipv4Addr;
use std::time::Duration;
use std::{env, io, thread};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use millpond::{BoxError, Pool};
use millpond_ops::{CloseReport, Registry};
use millpond_store::{Attempt, Job, Jobs, Worker};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

// This is `pub(crate)` so that a test can run it.
#[tokio::main]
pub(crate) async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();

    let config: String = env::var("CONFIG").unwrap_or("millpond.toml".into());
    let registry: Registry = Registry::from_file(config)?;
    let quotes: Pool = registry.pool("quotes")?;

    let jobs: Jobs = Jobs::open(env::var("MILLPOND_JOBS").unwrap_or("jobs.db".into()))?;
    let worker: Worker = jobs.worker(&registry.pool("receipts")?).handle(send_receipt).start()?;
    registry.watch_jobs("mail", jobs.clone())?;

    let app: Router = Router::new()
        .route("/quote/{item}", get(quote).with_state(quotes))
        .route("/receipt/{order}", post(receipt).with_state(jobs));
    let port: u16 = env::var("PORT").map_or(Ok(3000), |port| port.parse())?;
    let listener: TcpListener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    if let Some(address) = registry.admin_address() {
        eprintln!("The admin API is at http://{address}");
    }
    eprintln!("The service is at http://{}", listener.local_addr()?);

    let mut sigterm: Signal = signal(SignalKind::terminate())?;
    let stop = async move { sigterm.recv().await.unwrap_or_default() };
    axum::serve(listener, app).with_graceful_shutdown(stop).await?;

    let (grace, force) = (Duration::from_secs(10), Duration::from_secs(2));
    worker.close_async(grace, force).await;
    let report: CloseReport =
        tokio::task::spawn_blocking(move || registry.close(&[], grace, force)).await??;
    if !report.is_clean() {
        eprintln!("Work was left: {report:?}");
    }
    Ok(())
}

async fn quote(State(pool): State<Pool>, Path(item): Path<u32>) -> Result<String, StatusCode> {
    match pool.task("quote").run(move || look_up_price(item)).await {
        Ok(price) => Ok(price),
        Err(error) if error.is_overload() => Err(StatusCode::SERVICE_UNAVAILABLE),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}

/// Stands in for a blocking call, such as a query.
fn look_up_price(item: u32) -> String {
    thread::sleep(Duration::from_millis(20));
    format!("item {item} costs 12.50\n")
}

#[derive(serde::Serialize, serde::Deserialize)]
struct SendReceipt {
    order: u64,
}

impl Job for SendReceipt {
    const KIND: &'static str = "send-receipt";
    type Output = ();
}

fn send_receipt(job: SendReceipt, _: &Attempt) -> Result<(), BoxError> {
    println!("Sending the receipt for order {}", job.order);
    Ok(())
}

async fn receipt(State(jobs): State<Jobs>, Path(order): Path<u64>) -> StatusCode {
    match jobs.enqueue_async(&SendReceipt { order }).await {
        Ok(_) => StatusCode::ACCEPTED,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}
