//! The admin API: JSON over HTTP, on a thread of its own or in the program's router.
//!
//! A request passes `access`, then `routes`. Reads are answered in place, because none of them waits
//! for a pool or a change; a change goes to the `change_queue`, which may have to. The routes for `jobs`
//! wait for a database, so they too run on other threads.

mod access;
mod api;
mod body;
mod change;
mod change_queue;
mod connection;
mod console;
mod inspect;
mod job_store;
mod jobs;
mod offload;
mod refusal;
mod routes;
mod server;
mod service;
#[cfg(all(test, feature = "fleet"))]
mod typescript;

use std::fmt;
use std::net::SocketAddr;

use access::{Access, Token, Tokens};
pub(crate) use server::Server;
pub use service::{AdminBody, AdminService};

use crate::{Error, ErrorKind, Registry};

/// Describes an admin API from code. A config's `[admin]` section starts one without this.
///
/// Only a caller with the [`token`](Self::token) can change anything, or read the content of durable
/// jobs.
///
/// ```
/// use millpond_ops::{Admin, Registry};
///
/// let registry = Registry::builder().build()?;
/// # let token = "for this example";
///
/// // On a port of its own,
/// let address = Admin::new(&registry).token(token).listen("127.0.0.1:0".parse()?)?;
/// println!("http://{address}/api/overview");
///
/// // or beside the program's routes.
/// let admin = Admin::new(&registry).token(token).host("orders.internal").into_service()?;
/// let app: axum::Router = axum::Router::new().nest_service("/millpond", admin);
/// # Ok::<(), millpond::BoxError>(())
/// ```
#[must_use]
pub struct Admin {
    registry: Registry,
    token: Option<Result<Token, Error>>,
    read_token: Option<Result<Token, Error>>,
    allows_anonymous: bool,
    hosts: Vec<String>,
}

impl Admin {
    /// Starts describing the API of `registry`.
    pub fn new(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
            token: None,
            read_token: None,
            allows_anonymous: false,
            hosts: Vec::new(),
        }
    }

    /// Allows changes, and asks `Authorization: Bearer <token>` for all data but `/healthz`.
    ///
    /// It is printable ASCII. White space around it is dropped.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(Token::new(token.as_ref(), "the admin token")), ..self }
    }

    /// Adds a second token, which can read but not change, as for a scraper of metrics.
    pub fn read_token(self, token: impl AsRef<str>) -> Self {
        Self { read_token: Some(Token::new(token.as_ref(), "the admin read token")), ..self }
    }

    /// Lets everybody who can reach the API read it with no token: the settings and figures, who
    /// changed what and why, and the names of tasks, keys and tenants.
    pub fn allow_anonymous_reads(self) -> Self {
        Self { allows_anonymous: true, ..self }
    }

    /// Accepts this name, with any port, in `Host` and `Origin`.
    ///
    /// Otherwise the API answers only to `localhost` and IP addresses, and only to its own pages.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// Serves on a thread of its own until the registry is dropped, and says where.
    ///
    /// It needs no runtime. An address beyond loopback needs a token, or
    /// [`allow_anonymous_reads`](Self::allow_anonymous_reads).
    pub fn listen(self, address: SocketAddr) -> Result<SocketAddr, Error> {
        let (registry, access) = self.into_parts()?;
        let (address, stop) = Server::bind(address, access)?.start(registry.weak_parts())?;
        registry.attach(stop);
        Ok(address)
    }

    /// Gives a service to mount under any prefix. It keeps the registry alive.
    ///
    /// It needs a token, or [`allow_anonymous_reads`](Self::allow_anonymous_reads), because it cannot
    /// tell who reaches the program's server. It must run on a Tokio runtime with timers, and limits
    /// on connections and headers are up to that server.
    pub fn into_service(self) -> Result<AdminService, Error> {
        let (registry, access) = self.into_parts()?;
        if access.is_open_by_omission() {
            let message = "a mounted admin API could be read by everybody who reaches the service; \
                           call Admin::token or Admin::read_token, or Admin::allow_anonymous_reads \
                           if that is meant";
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(AdminService::new(registry, access))
    }

    fn into_parts(self) -> Result<(Registry, Access), Error> {
        let tokens = Tokens {
            full: self.token.transpose()?,
            read: self.read_token.transpose()?,
            allows_anonymous: self.allows_anonymous,
        };
        Ok((self.registry, Access::new(tokens, &self.hosts)?))
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}
