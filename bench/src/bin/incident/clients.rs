//! HTTP clients that arrive at random, and stop caring after half a second.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

const PATIENCE: Duration = Duration::from_millis(500);
const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";

/// What a client does when its time is up.
#[derive(Clone, Copy, Debug)]
pub enum Leaving {
    /// The server sees that, and drops the handler.
    Closes,
    /// As behind a proxy that keeps its connection, the server never learns of it.
    StaysConnected,
}

pub struct Clients {
    rate: watch::Sender<f64>,
    in_time: Arc<AtomicU64>,
    _runtime: Runtime,
}

impl Clients {
    pub fn start(address: SocketAddr, leaving: Leaving, rate: f64) -> io::Result<Self> {
        let runtime: Runtime =
            Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let ((rate, present_rate), in_time) = (watch::channel(rate), Arc::<AtomicU64>::default());
        let count: Arc<AtomicU64> = Arc::clone(&in_time);
        runtime.spawn(async move {
            let mut due: Instant = Instant::now();
            loop {
                due +=
                    Duration::from_secs_f64(-(1.0 - fastrand::f64()).ln() / *present_rate.borrow());
                sleep_until(due).await;
                let count: Arc<AtomicU64> = Arc::clone(&count);
                tokio::spawn(async move {
                    count.fetch_add(u64::from(is_answered_in_time(address, leaving).await), Relaxed)
                });
            }
        });
        Ok(Self { rate, in_time, _runtime: runtime })
    }

    pub fn set_rate(&self, rate: f64) {
        self.rate.send_replace(rate);
    }

    /// The good replies a second while `wait` runs, and what it returns.
    pub fn goodput_during<T>(&self, wait: impl FnOnce() -> T) -> (f64, T) {
        let (start, before) = (Instant::now(), self.in_time.load(Relaxed));
        let result: T = wait();
        ((self.in_time.load(Relaxed) - before) as f64 / start.elapsed().as_secs_f64(), result)
    }
}

async fn is_answered_in_time(address: SocketAddr, leaving: Leaving) -> bool {
    let start: Instant = Instant::now();
    let reply: Option<io::Result<Vec<u8>>> = match leaving {
        Leaving::Closes => timeout(PATIENCE, get(address)).await.ok(),
        Leaving::StaysConnected => Some(get(address).await),
    };
    let is_good = matches!(reply, Some(Ok(reply)) if reply.starts_with(b"HTTP/1.1 200"));
    is_good && start.elapsed() <= PATIENCE
}

async fn get(address: SocketAddr) -> io::Result<Vec<u8>> {
    let (mut stream, mut reply) = (TcpStream::connect(address).await?, Vec::new());
    stream.write_all(REQUEST).await?;
    stream.read_to_end(&mut reply).await?;
    Ok(reply)
}
