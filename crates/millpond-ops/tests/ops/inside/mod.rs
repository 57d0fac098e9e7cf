//! Stacks, holders, blocked executors and incident files.

mod executors;
mod holders;
mod incidents;
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(millpond_portable)))]
mod stacks;

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};

use millpond::{Handle, Pool};
use millpond_ops::{Alert, Registry};

use crate::support::{DEADLINE, eventually};

const ORDERS: &str = "[pools.orders]\nthreads = 8\nqueue_capacity = 100\n";
const SECRET: &[u8; 16] = b"hunter2-password";

/// One task reads a silent socket while it holds a mutex that seven others need.
struct Jam {
    server: TcpStream,
    reader: Handle<io::Result<u8>>,
    pool: Pool,
}

#[inline(never)]
fn read_reply(socket: &mut TcpStream) -> io::Result<u8> {
    let (on_the_stack, mut reply) = (black_box(*SECRET), [0]);
    // Unlike `read_exact`, this does not hide an interruption.
    assert_eq!(socket.read(&mut reply)?, 1);
    black_box(on_the_stack);
    Ok(reply[0])
}

#[inline(never)]
fn use_connection(connection: &Mutex<TcpStream>) {
    drop(black_box(connection.lock()));
}

impl Jam {
    fn start(pool: &Pool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        // A signal would end a read that has a timeout.
        client.set_read_timeout(Some(10 * DEADLINE)).unwrap();
        let (connection, (locked, is_locked)) = (Arc::new(Mutex::new(client)), mpsc::channel());
        // The waiters are the older tasks, so that age cannot put the holder first.
        let (go, may_go) = (Arc::new(Mutex::new(())), Arc::clone(&connection));
        let held_back = go.lock().unwrap();
        for _ in 0..7 {
            let (go, connection) = (Arc::clone(&go), Arc::clone(&may_go));
            let wait = move || {
                drop(go.lock());
                use_connection(&connection);
            };
            pool.task("checkout").execute(wait).unwrap();
        }
        eventually(|| pool.running().len() == 7);
        let read = move || {
            let mut socket = connection.lock().unwrap();
            locked.send(()).unwrap();
            read_reply(&mut socket)
        };
        let reader = pool.task("sync").id("order-7").submit(read).unwrap();
        is_locked.recv_timeout(DEADLINE).unwrap();
        drop(held_back);
        Self { server: listener.accept().unwrap().0, reader, pool: pool.clone() }
    }

    /// Fails if the read was disturbed.
    fn end(mut self) {
        self.server.write_all(&[42]).unwrap();
        assert_eq!(self.reader.join().unwrap().unwrap(), 42);
        assert!(self.pool.wait_idle(DEADLINE));
    }
}

fn inbox(registry: &Registry) -> mpsc::Receiver<Alert> {
    let (outbox, inbox) = mpsc::channel();
    registry.add_notifier("test", move |alert: &Alert| Ok(outbox.send(alert.clone())?)).unwrap();
    inbox
}
