//! The service that gets stuck on request, for the console's browser tests:
//! `console_incident CONFIG TOKEN PORT`.
//!
//! It prints its address as one line of JSON, and runs until its input ends. A line of input is one
//! of these numbers.
//!
//! | Line | Does |
//! |---|---|
//! | 1 | Jams `reports`: one task reads a silent socket with a lock and a permit that others need |
//! | 2 | Blocks the Tokio runtime `web` |
//! | 0 | Ends both |

use std::io::{Read, stdin};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Mutex, mpsc};

use millpond::{BoxError, Limiter, Pool};
use millpond_ops::{Admin, Registry};
use serde_json::json;

static LEDGER: Mutex<()> = Mutex::new(());

fn main() -> Result<(), BoxError> {
    let [_, config, token, port] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: console_incident CONFIG TOKEN PORT".into());
    };
    let registry = Registry::from_file(config)?;
    let (reports, db) = (registry.pool("reports")?, registry.limiter("db")?);
    let web = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build()?;
    registry.watch_executor("web", web.handle().clone())?;
    let address = SocketAddr::from(([127, 0, 0, 1], port.parse()?));
    let address = Admin::new(&registry).token(token).listen(address)?;
    println!("{}", json!({ "url": format!("http://{address}") }));

    // Each read ends when its peer is dropped.
    let mut peers = Vec::new();
    for line in stdin().lines() {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let socket = TcpStream::connect(listener.local_addr()?)?;
        peers.push(listener.accept()?.0);
        match line?.trim() {
            "1" => jam(&reports, &db, socket)?,
            "2" => drop(web.spawn(async move { read_ledger(socket) })),
            _ => peers.clear(),
        }
    }
    drop(peers);
    Ok(())
}

#[inline(never)]
fn read_ledger(mut socket: TcpStream) {
    // However the read ends, the jam is over.
    let _ = socket.read_to_end(&mut Vec::new());
}

fn jam(reports: &Pool, db: &Limiter, socket: TcpStream) -> Result<(), BoxError> {
    let (holding, held) = mpsc::channel();
    let limiter = db.clone();
    reports.task("export").id("<b>march</b>").execute(move || {
        let _permit = limiter.acquire().join();
        let _ledger = LEDGER.lock();
        holding.send(()).expect("the jam waits for this");
        read_ledger(socket);
    })?;
    held.recv()?;
    for _ in 0..2 {
        reports.task("total").execute(|| drop(LEDGER.lock()))?;
    }
    // One of these takes the last thread, and the others fill the queue.
    for _ in 0..10 {
        let limiter = db.clone();
        reports.task("query").execute(move || drop(limiter.acquire().join()))?;
    }
    Ok(())
}
