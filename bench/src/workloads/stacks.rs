//! What stacks cost, and whether a real stall is named, in a release build.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use millpond::{Handle, Pool};
use millpond_ops::{Alert, Registry};

use crate::workload::{Contender, Measure, Scale, Workload};

/// With this set to a folder, the incident file of `stuck-read` is kept there.
const KEEP: &str = "MILLPOND_BENCH_INCIDENTS";

pub fn capture() -> Workload {
    let cost = |label| Measure::new(label, Scale::Cost);
    Workload {
        name: "stacks",
        title: "The stacks of 100 blocked threads",
        contenders: vec![Contender::rust("millpond", capture_round)],
        measures: vec![
            cost("A capture, ms").below(100.0),
            cost("The first, with symbols, ms"),
            cost("Resident memory added, MiB"),
            Measure::new("Threads not named, or guessed", Scale::Count).below(1.0),
        ],
    }
}

pub fn stuck_read() -> Workload {
    let count = |label| Measure::new(label, Scale::Count).below(1.0);
    Workload {
        name: "stuck-read",
        title: "One task reads a silent socket, with a mutex that seven others need",
        contenders: vec![Contender::rust("millpond", stall_round)],
        measures: vec![
            Measure::new("Until the first alert, s", Scale::Cost),
            count("That alert does not name the function"),
            count("The incident does not"),
            count("The read was disturbed"),
        ],
    }
}

#[inline(never)]
fn read_reply(socket: &mut TcpStream) -> io::Result<usize> {
    black_box(socket.read(&mut [0]))
}

#[inline(never)]
fn use_connection(connection: &Mutex<TcpStream>) {
    drop(black_box(connection.lock()));
}

/// Fills a pool, and gives the other end of the socket and the task that reads it.
fn jam(registry: &Registry, threads: usize) -> (TcpStream, Handle<io::Result<usize>>) {
    let pool = Pool::builder("orders").threads(threads).build().unwrap();
    registry.register(&pool).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_read_timeout(Some(Duration::from_secs(600))).unwrap();
    let (connection, (locked, is_locked)) = (Arc::new(Mutex::new(client)), mpsc::channel());
    let own = Arc::clone(&connection);
    let read = move || {
        let mut socket = own.lock().unwrap();
        locked.send(()).unwrap();
        read_reply(&mut socket)
    };
    let reader = pool.task("sync").id("order-7").submit(read).unwrap();
    is_locked.recv().unwrap();
    for connection in vec![connection; threads - 1] {
        pool.task("checkout").execute(move || use_connection(&connection)).unwrap();
    }
    (listener.accept().unwrap().0, reader)
}

fn resident_mib() -> f64 {
    let pages = fs::read_to_string("/proc/self/statm").unwrap();
    pages.split(' ').nth(1).unwrap().parse::<f64>().unwrap() / 256.0
}

fn capture_round() -> Vec<f64> {
    let registry = Registry::builder().build().unwrap();
    let _jam = jam(&registry, 100);
    let timed = || {
        // Sooner than this, it would get the last answer again.
        thread::sleep(Duration::from_secs(1));
        let began = Instant::now();
        let stacks = registry.stacks("orders").unwrap();
        (began.elapsed().as_secs_f64() * 1e3, stacks)
    };
    let before = resident_mib();
    let (first, _) = timed();
    let (millis, stacks) = timed();
    let named = stacks.groups.iter().filter(|group| {
        let function = group.function.as_deref().unwrap_or_default();
        !group.is_guess
            && (function.ends_with("read_reply") || function.ends_with("use_connection"))
    });
    let unnamed = 100 - named.map(|group| group.threads.len()).sum::<usize>();
    vec![millis, first, resident_mib() - before, unnamed as f64]
}

fn stall_round() -> Vec<f64> {
    let scratch = tempfile::tempdir().unwrap();
    let folder = env::var_os(KEEP).map_or_else(|| scratch.path().to_owned(), Into::into);
    let registry = Registry::builder().incident_dir(folder).build().unwrap();
    let (outbox, inbox) = mpsc::channel();
    registry.add_notifier("bench", move |alert: &Alert| Ok(outbox.send(alert.clone())?)).unwrap();
    let (began, (mut server, reader)) = (Instant::now(), jam(&registry, 8));
    let alert: Alert = inbox.recv().unwrap();
    let seconds = began.elapsed().as_secs_f64();
    thread::sleep(Duration::from_secs(1));
    let incidents = registry.incidents().unwrap().incidents;
    server.write_all(&[1]).unwrap();
    let faults = [
        !alert.summary.contains("read_reply"),
        !incidents.iter().any(|incident| incident.headline.contains("read_reply")),
        reader.join().unwrap().ok() != Some(1),
    ];
    [seconds].into_iter().chain(faults.map(f64::from)).collect()
}
