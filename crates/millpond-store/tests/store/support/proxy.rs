//! A network that can fail, between a test and a server of its own on loopback.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

/// Forwards a port of its own until it is dropped.
pub(crate) struct Proxy {
    port: u16,
    server_port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    mode: Mode,
    sockets: Vec<TcpStream>,
    accepted: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Open,
    Cut,
    Stalled,
    RepliesStalled,
    RefusingLogins(&'static str),
    Dropped,
}

impl Proxy {
    pub(crate) fn start(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, shared) = (listener.local_addr().unwrap().port(), Arc::<Shared>::default());
        let accepting = Arc::clone(&shared);
        thread::spawn(move || accept(&listener, server_port, &accepting));
        Self { port, server_port, shared }
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// Turns a URL of the server into one that goes through here.
    pub(crate) fn url(&self, direct: &str) -> String {
        let url = direct.replace(&format!(":{}/", self.server_port), &format!(":{}/", self.port));
        assert_ne!(url, direct, "the URL is of another server");
        url
    }

    /// Closes every connection, and each new one at once. Whatever was held back is lost.
    pub(crate) fn cut(&self) {
        self.set(Mode::Cut);
    }

    /// Holds back all traffic, and closings too, so that neither side learns anything.
    pub(crate) fn stall(&self) {
        self.set(Mode::Stalled);
    }

    /// Holds back only what the server says: a write is done, and the client does not hear of it.
    pub(crate) fn stall_replies(&self) {
        self.set(Mode::RepliesStalled);
    }

    /// Closes every connection, and answers each new login with this SQLSTATE, as a hosted
    /// database's proxy does when it cannot reach the server.
    pub(crate) fn refuse_logins(&self, code: &'static str) {
        self.set(Mode::RefusingLogins(code));
    }

    /// Forwards again, first what was held back.
    pub(crate) fn restore(&self) {
        self.set(Mode::Open);
    }

    /// How many connections have been made to it, in any state.
    pub(crate) fn accepted(&self) -> usize {
        self.shared.state.lock().unwrap().accepted
    }

    fn set(&self, mode: Mode) {
        let mut state = self.shared.state.lock().unwrap();
        state.mode = mode;
        if matches!(mode, Mode::Cut | Mode::RefusingLogins(_) | Mode::Dropped) {
            state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        }
        self.shared.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Mode::Dropped);
        let _wakes_the_listener = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn accept(listener: &TcpListener, server_port: u16, shared: &Arc<Shared>) {
    for client in listener.incoming().flatten() {
        let mut state = shared.state.lock().unwrap();
        state.accepted += 1;
        match state.mode {
            Mode::Dropped => return,
            Mode::Cut => continue,
            Mode::RefusingLogins(code) => {
                thread::spawn(move || refuse_login(client, code));
                continue;
            }
            _ => {}
        }
        let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
        for (from, to, is_reply) in [(&client, &server, false), (&server, &client, true)] {
            let _ = to.set_nodelay(true);
            let (from, to, shared) =
                (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(shared));
            thread::spawn(move || forward(from, to, is_reply, &shared));
        }
        state.sockets.extend([client, server]);
    }
}

fn refuse_login(mut client: TcpStream, code: &str) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut request = vec![0; u32::from_be_bytes(length) as usize - 4];
        client.read_exact(&mut request)?;
        // Only a request for encryption is this short.
        if request.len() > 4 {
            break;
        }
        client.write_all(b"N")?;
    }
    let fields = format!("SFATAL\0C{code}\0Mthe server is waking up\0\0");
    let length = (fields.len() as u32 + 4).to_be_bytes();
    client.write_all(&[b"E", &length[..], fields.as_bytes()].concat())
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_reply: bool, shared: &Shared) {
    let is_held = |state: &mut State| {
        state.mode == Mode::Stalled || (is_reply && state.mode == Mode::RepliesStalled)
    };
    let mut buffer = [0; 16 << 10];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        drop(shared.changed.wait_while(shared.state.lock().unwrap(), is_held));
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            let _ = to.shutdown(Shutdown::Write);
            return;
        }
    }
}
