//! The self-hosted server: one thread and one small runtime, which share nothing with any pool.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::{Arc, Weak, mpsc};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{io, thread};

use axum::Router;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use super::access::{Access, Token, Tokens};
use super::connection::Connections;
use super::routes::router;
use crate::config::AdminConfig;
use crate::lock::Lock;
use crate::loopback::is_loopback;
use crate::parts::Parts;
use crate::{Error, ErrorKind};

/// After a failed accept, which mostly means that the process is out of file descriptors.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A server that has its port and its token, so that little can still go wrong.
pub(crate) struct Server {
    listener: std::net::TcpListener,
    access: Access,
}

impl Server {
    pub(crate) fn from_config(config: &AdminConfig) -> Result<Self, Error> {
        let token = |key: &str, variable: &Option<String>| {
            variable.as_deref().map(|variable| Token::from_env(key, variable)).transpose()
        };
        let tokens = Tokens {
            full: token("token_env", &config.token_env)?,
            read: token("read_token_env", &config.read_token_env)?,
            allows_anonymous: false,
        };
        Self::bind(config.listen, Access::new(tokens, &config.hosts)?)
    }

    pub(super) fn bind(address: SocketAddr, access: Access) -> Result<Self, Error> {
        if access.is_open_by_omission() && !is_loopback(&address.ip().to_string()) {
            let message =
                format!("the admin server needs a token to listen on {address}, beyond loopback");
            return Err(Error::new(ErrorKind::Config, message));
        }
        let listener = std::net::TcpListener::bind(address).map_err(|error| {
            let message = format!("the admin server cannot listen on {address}: {error}");
            Error::new(ErrorKind::Io, message)
        })?;
        Ok(Self { listener, access })
    }

    /// Says where it serves, which it does until the `Stop` is dropped.
    pub(crate) fn start(self, parts: Weak<Parts>) -> Result<(SocketAddr, Stop), Error> {
        let (address, stop) =
            spawn(self.listener, router(parts, self.access)).map_err(|error| {
                Error::new(ErrorKind::Io, format!("the admin server could not start: {error}"))
            })?;
        tracing::info!(%address, "the admin server is listening");
        Ok((address, stop))
    }
}

/// The runtime is made and dropped on the new thread, because async code may not drop one.
fn spawn(listener: std::net::TcpListener, router: Router) -> io::Result<(SocketAddr, Stop)> {
    let (address, (report, reported)) = (listener.local_addr()?, mpsc::channel());
    let life = move || match open(listener) {
        Ok((runtime, port)) => {
            let _ = report.send(Ok(Stop(Arc::clone(&port))));
            runtime.block_on(serve(&port, router));
        }
        Err(error) => drop(report.send(Err(error))),
    };
    thread::Builder::new().name("millpond-admin".into()).spawn(life)?;
    Ok((address, reported.recv().map_err(io::Error::other)??))
}

fn open(listener: std::net::TcpListener) -> io::Result<(Runtime, Arc<Port>)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    Ok((runtime, Arc::new(Port(Lock::new(Some((listener, Waker::noop().clone())))))))
}

async fn serve(port: &Port, router: Router) {
    let (mut connections, mut failing) = (Connections::default(), false);
    while let Some(accepted) = port.accept().await {
        let was_failing = std::mem::replace(&mut failing, accepted.is_err());
        match accepted {
            Ok(stream) => connections.admit(stream, router.clone()).await,
            Err(error) => {
                if !was_failing {
                    millpond::report!(warn, %error, "the admin server cannot accept a connection");
                }
                tokio::time::sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

/// The listener and who waits on it, until [`Stop`] takes them.
struct Port(Lock<Option<(TcpListener, Waker)>>);

impl Port {
    /// `None` once stopped.
    async fn accept(&self) -> Option<io::Result<TcpStream>> {
        poll_fn(|cx| {
            let Some((listener, waker)) = &mut *self.0.lock() else { return Poll::Ready(None) };
            waker.clone_from(cx.waker());
            listener.poll_accept(cx).map(|accepted| Some(accepted.map(|(stream, _)| stream)))
        })
        .await
    }
}

/// Closes the listener itself when dropped, so that the port is free without a wait for the thread.
pub(crate) struct Stop(Arc<Port>);

impl Drop for Stop {
    fn drop(&mut self) {
        let open = self.0.0.lock().take();
        if let Some((_listener, waker)) = open {
            waker.wake();
        }
    }
}
