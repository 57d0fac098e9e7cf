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
mod job_store;
mod jobs;
mod offload;
mod refusal;
mod routes;
mod server;
mod service;

use std::fmt;
use std::net::SocketAddr;

use access::{Access, Token};
pub(crate) use server::Server;
pub use service::{AdminBody, AdminService};

use crate::{Error, Registry};

/// Describes an admin API from code. A config's `[admin]` section starts one without this.
///
/// With no [`token`](Self::token) it is read-only, and withholds the content of durable jobs.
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
    hosts: Vec<String>,
}

impl Admin {
    /// Starts describing the API of `registry`.
    pub fn new(registry: &Registry) -> Self {
        Self { registry: registry.clone(), token: None, hosts: Vec::new() }
    }

    /// Allows changes, and asks `Authorization: Bearer <token>` for all data but `/healthz`.
    ///
    /// It is printable ASCII. White space around it is dropped.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(Token::new(token.as_ref(), "the admin token")), ..self }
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
    /// It needs no runtime. An address beyond loopback needs a token.
    pub fn listen(self, address: SocketAddr) -> Result<SocketAddr, Error> {
        let access = Access::new(self.token.transpose()?, &self.hosts)?;
        Server::bind(address, access)?.start(&self.registry)
    }

    /// Gives a service to mount under any prefix. It keeps the registry alive.
    ///
    /// It must run on a Tokio runtime with timers. Limits on connections and headers are then up to
    /// the program's server, and with no token whoever can reach that server can read.
    pub fn into_service(self) -> Result<AdminService, Error> {
        let access = Access::new(self.token.transpose()?, &self.hosts)?;
        Ok(AdminService::new(self.registry, access))
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}
