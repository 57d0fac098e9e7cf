//! Opens a connection as libpq would: it picks a host, an address and a kind of encryption.
//!
//! Within this module an error's message has no subject, as in "cannot be reached", and
//! [`Connector::connect`] puts the database's name before it.

pub(super) mod auth;
pub(super) mod host;
mod login;
mod race;
pub(super) mod session_kind;
mod stream;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{self, Instant};

use self::host::Address;
pub(super) use self::login::{Login, Route};
use self::race::first_success;
use self::session_kind::SessionKind;
use super::Connection;
use super::errors::{of_login, unreachable};
use super::target::Target;
use crate::{Error, ErrorKind};

/// How long a host or an address is tried alone, before the next is tried beside it.
const HEAD_START: Duration = Duration::from_secs(2);

pub(super) struct Connector {
    target: Rc<Target>,
    /// The host that took writes last. It is tried first, so a dead one costs time only once.
    last_writable: Cell<Option<usize>>,
}

impl Connector {
    pub(super) fn new(target: Rc<Target>) -> Self {
        Self { target, last_writable: Cell::new(None) }
    }

    /// It ends by `deadline`, and then says what became of each host.
    pub(super) async fn connect(&self, deadline: Instant) -> Result<Connection, Error> {
        let kind: SessionKind = self.target.session_kind;
        if kind != SessionKind::PreferStandby {
            return self.try_hosts(kind, deadline).await;
        }
        let halfway: Instant = deadline - deadline.duration_since(Instant::now()) / 2;
        match self.try_hosts(kind, halfway).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                self.try_hosts(SessionKind::Any, deadline).await
            }
            outcome => outcome,
        }
    }

    async fn try_hosts(&self, kind: SessionKind, deadline: Instant) -> Result<Connection, Error> {
        let Target { hosts, place, shuffles_hosts, .. } = &*self.target;
        let mut order: Vec<usize> = (0..hosts.len()).collect();
        if *shuffles_hosts {
            fastrand::shuffle(&mut order);
        } else if let Some(last) = self.last_writable.get() {
            order[..=last].rotate_right(1);
        }
        // If any host will do, only their order keeps us from a standby, so none is hurried.
        let head_start: Duration =
            if kind == SessionKind::Any { Duration::MAX } else { HEAD_START };
        let attempt = async |host: usize| Ok((host, self.try_host(host, kind, deadline).await?));
        let outcome =
            first_success(order.iter().copied().map(&attempt), head_start, deadline).await;

        let failures: Vec<(usize, Error)> = match outcome {
            Ok((host, connection)) => {
                self.last_writable.set((!connection.defaults().is_read_only).then_some(host));
                return Ok(connection);
            }
            Err(failures) => failures,
        };
        self.last_writable.set(None);
        let first: &Error = &failures[0].1;
        if hosts.len() == 1 {
            return Err(Error::new(first.kind(), format!("{place} {first}")));
        }
        let describe = |(turn, error): &(usize, Error)| format!("{} {error}", hosts[order[*turn]]);
        let problems: Vec<String> = failures.iter().map(describe).collect();
        Err(Error::new(first.kind(), format!("{place} cannot be used: {}", problems.join("; "))))
    }

    async fn try_host(
        &self,
        host: usize,
        kind: SessionKind,
        deadline: Instant,
    ) -> Result<Connection, Error> {
        let lookup = time::timeout_at(deadline, self.target.hosts[host].resolve()).await;
        let lookup = lookup.map_err(|_| unavailable("has a name that did not resolve in time"))?;
        let mut addresses: Vec<Address> = lookup.map_err(unreachable)?;
        if self.target.shuffles_hosts {
            fastrand::shuffle(&mut addresses);
        }
        let attempts =
            addresses.into_iter().map(|address| self.try_address(host, address, kind, deadline));
        first_success(attempts, HEAD_START, deadline).await.map_err(|failures| {
            let mut problems: Vec<String> = failures.iter().map(|(_, e)| e.to_string()).collect();
            problems.dedup();
            match failures.first() {
                Some((_, first)) => Error::new(first.kind(), problems.join(", or ")),
                None => unavailable("has a name with no address"),
            }
        })
    }

    async fn try_address(
        &self,
        host: usize,
        address: Address,
        kind: SessionKind,
        deadline: Instant,
    ) -> Result<Connection, Error> {
        let open = async {
            let login: Login = login::log_in(&self.target, host, address).await?;
            let connection = Connection::start(login, self.target.through_pgbouncer).await;
            let connection: Connection = connection.map_err(|error| of_login(&error))?;
            if let Err(error) = kind.check(connection.defaults()) {
                connection.close().await;
                return Err(error);
            }
            Ok(connection)
        };
        let left: Duration = deadline.duration_since(Instant::now());
        let (limit, source): (Duration, &str) = match self.target.connect_timeout {
            Some(timeout) if timeout < left => (timeout, "the connect_timeout of "),
            _ => (left, ""),
        };
        let late = |_| Err(unavailable(&format!("did not answer within {source}{limit:.1?}")));
        time::timeout(limit, open).await.unwrap_or_else(late)
    }
}

fn unavailable(problem: &str) -> Error {
    Error::new(ErrorKind::Unavailable, problem)
}
