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
///
/// # Requests
///
/// `docs/admin-api.md` lists the routes. These are the finer points.
///
/// - `Origin`, if sent, must be the request's own host and port, or a name given to
///   [`host`](Self::host).
/// - A repeated field in a body is refused. Malformed HTTP (400) and oversized headers (431) get a
///   status with no body.
/// - `/healthz` says `false` while the config source, the history file, the fleet or another part
///   of the registry fails.
/// - `/api/fleet` is at most a second old, and gives 503 while the fleet's database cannot be read.
/// - `series` also takes an executor's name. `stacks` gives 400 for a limiter.
/// - A rollback gives 409 if it would redo a change without `to`, or bring back only what has
///   expired.
/// - A job's payload and result are strings of JSON, as stored. A list of jobs leaves both out, and
///   has only the first 300 characters of the last error.
///
/// # Limits
///
/// | What | Limit |
/// |---|---|
/// | Body | 64 KiB, within 10 s |
/// | Changes to pools | One at a time. Up to 63 more wait 5 s for their turn. One that is blocked for 20 s gives 504. Reads never wait for them. |
/// | Calls to a job store | For each queue, 1 count, 4 reads and 2 changes at a time, with up to 16 requests of each sort. They wait 5 s for their turn. One that takes 20 s gives 504, and goes on. |
/// | Counts of a queue's kinds | Reused for 9 times as long as they took, from 1 s to a minute, or until this API changes a job |
/// | Headers | 100 and 32 KiB, within 10 s; an idle connection is closed after the same time |
/// | A request and its answer | 60 s |
/// | Connections | 128. A new one replaces the one that has been quiet for longest, unless that awaits a change. |
///
/// For a mounted API, the last three are up to your server.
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
