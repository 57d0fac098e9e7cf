//! An HTTP service that hashes passwords on a pool, and answers 503 when the pool is full.
//!
//! ```text
//! cargo run --release --example password_service -- [PORT]
//! curl --data-raw 'correct horse' http://127.0.0.1:3000/hash
//! curl -sZ --parallel-immediate -d hunter2 -o /dev/null -w '%{http_code}\n' \
//!     'http://127.0.0.1:3000/hash?[1-50]' | sort | uniq -c
//! curl http://127.0.0.1:3000/stats
//! ```
//!
//! Argon2 is slow and hungry for memory by design, so it must neither run on Tokio's threads nor get
//! a thread for every request. Here the pool bounds both the hashes under way and those that wait.

use std::net::Ipv4Addr;
use std::time::Duration;

use argon2::{Argon2, PasswordHasher};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use millpond::{BoxError, Pool, Submitter};
use tokio::net::TcpListener;

const DEFAULT_PORT: u16 = 3000;
const MAX_PASSWORD_BYTES: usize = 1024;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let port = match std::env::args().nth(1) {
        Some(port) => port.parse().map_err(|_| format!("{port} is not a port number"))?,
        None => DEFAULT_PORT,
    };
    let pool = Pool::builder("passwords")
        .threads(2)
        .queue_capacity(8)
        .deadline(Duration::from_secs(2))
        .build()?;
    let app = Router::new()
        .route("/hash", post(hash).with_state(pool.task("argon2")))
        .route("/stats", get(stats).with_state(pool.clone()))
        .layer(DefaultBodyLimit::max(MAX_PASSWORD_BYTES));

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    println!("listening on http://{}; Ctrl-C stops", listener.local_addr()?);
    let interrupted = async { tokio::signal::ctrl_c().await.expect("cannot listen for Ctrl-C") };
    axum::serve(listener, app).with_graceful_shutdown(interrupted).await?;

    let report = pool.close(Duration::from_secs(5), Duration::from_secs(1)).await?;
    println!("stopped with {} hashes still running", report.still_running.len());
    Ok(())
}

/// If the client hangs up, axum drops this future, which takes a waiting hash out of the queue.
async fn hash(State(hashing): State<Submitter>, password: Bytes) -> Response {
    if password.is_empty() {
        return (StatusCode::BAD_REQUEST, "send the password as the body\n").into_response();
    }
    match hashing.run_fallible(move || Argon2::default().hash_password(&password)).await {
        Ok(hash) => format!("{hash}\n").into_response(),
        Err(error) if error.is_overload() => {
            let retry = [(header::RETRY_AFTER, "1")];
            (StatusCode::SERVICE_UNAVAILABLE, retry, "busy; try again\n").into_response()
        }
        Err(error) => {
            eprintln!("{error}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

async fn stats(State(pool): State<Pool>) -> String {
    let now = pool.snapshot();
    let tasks = &now.tasks;
    let p99_wait = tasks.queue_wait.quantile(0.99).unwrap_or_default();
    format!(
        "running {}, queued {}, hashed {}, rejected {}, expired {}, cancelled {}, \
         p99 wait {p99_wait:.1?}\n",
        now.running, now.queued, tasks.succeeded, tasks.rejected, tasks.expired, tasks.cancelled,
    )
}
