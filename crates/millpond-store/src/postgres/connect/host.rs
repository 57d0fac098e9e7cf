//! The hosts that the options list, and the sockets that lead to them.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{self, TcpStream};

use super::stream::Socket;
use crate::Error;
use crate::postgres::options::Options;

/// Where the packages of Linux distributions put the server's socket. PostgreSQL's own is `/tmp`.
const PACKAGED_SOCKETS: &str = "/var/run/postgresql";

pub(in crate::postgres) struct Host {
    /// A name, an address, or the folder of a Unix socket. It is empty if only `hostaddr` is given.
    pub(in crate::postgres) name: String,
    /// From `hostaddr`. It takes the place of looking up the name.
    address: Option<IpAddr>,
    pub(super) port: u16,
}

#[derive(Clone)]
pub(super) enum Address {
    Tcp(SocketAddr),
    #[cfg(unix)]
    Unix(String),
}

impl Host {
    /// Pairs up the lists `host`, `hostaddr` and `port`.
    pub(in crate::postgres) fn all(options: &Options) -> Result<Vec<Self>, Error> {
        let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|key| options.list(key));
        let count: usize = names.len().max(addresses.len()).max(1);
        if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
            return Err(options.invalid("hostaddr", "give one address for each host"));
        }
        if ports.len() > 1 && ports.len() != count {
            return Err(options.invalid("port", "give one port, or one for each host"));
        }
        let host = |index: usize| {
            let address: Option<IpAddr> = match addresses.get(index).map(String::as_str) {
                None | Some("") => None,
                Some(text) => Some(
                    text.parse()
                        .map_err(|_| options.invalid("hostaddr", "it must be an IP address"))?,
                ),
            };
            let port: u16 = match ports.get(index).or(ports.first()).map(|port| port.trim()) {
                None | Some("") => 5432,
                Some(text) => text.parse().ok().filter(|&port| port > 0).ok_or_else(|| {
                    options.invalid("port", "it must be a number from 1 to 65535")
                })?,
            };
            let name: &str = match names.get(index).map_or("", String::as_str) {
                "" if address.is_none() => default_name(),
                name => name,
            };
            Ok(Self { name: name.to_owned(), address, port })
        };
        (0..count).map(host).collect()
    }

    pub(in crate::postgres) fn is_socket(&self) -> bool {
        cfg!(unix) && self.address.is_none() && self.name.starts_with(['/', '@'])
    }

    pub(in crate::postgres) fn name_in_password_file(&self) -> String {
        match self.address {
            Some(address) if self.name.is_empty() => address.to_string(),
            _ if self.name == default_name() => "localhost".to_owned(),
            _ => self.name.clone(),
        }
    }

    pub(super) async fn resolve(&self) -> io::Result<Vec<Address>> {
        #[cfg(unix)]
        if self.is_socket() {
            let path = format!("{}/.s.PGSQL.{}", self.name, self.port);
            // libpq writes a name in Linux's abstract namespace with `@`, and the system with NUL.
            let abstract_name: Option<String> = path.strip_prefix('@').map(|at| format!("\0{at}"));
            return Ok(vec![Address::Unix(abstract_name.unwrap_or(path))]);
        }
        if let Some(address) = self.address {
            return Ok(vec![Address::Tcp(SocketAddr::new(address, self.port))]);
        }
        Ok(net::lookup_host((self.name.as_str(), self.port)).await?.map(Address::Tcp).collect())
    }
}

fn default_name() -> &'static str {
    match cfg!(unix) {
        true if Path::new(PACKAGED_SOCKETS).is_dir() => PACKAGED_SOCKETS,
        true => "/tmp",
        false => "localhost",
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, .. } = self;
        match self.address {
            Some(address) if name.is_empty() => SocketAddr::new(address, *port).fmt(f),
            _ if self.is_socket() => write!(f, "{name:?}, port {port}"),
            _ if name.contains(':') => write!(f, "[{}]:{port}", name.escape_debug()),
            _ => write!(f, "{}:{port}", name.escape_debug()),
        }
    }
}

impl Address {
    pub(super) async fn open(&self, settings: &TcpSettings) -> io::Result<Box<dyn Socket>> {
        match self {
            Self::Tcp(address) => {
                let socket = TcpStream::connect(address).await?;
                settings.apply(&socket)?;
                Ok(Box::new(socket))
            }
            #[cfg(unix)]
            Self::Unix(path) => Ok(Box::new(net::UnixStream::connect(path).await?)),
        }
    }
}

/// How the system finds out that a connection has gone silent. By default it takes a minute.
pub(in crate::postgres) struct TcpSettings {
    keepalive: Option<TcpKeepalive>,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has the setting"))]
    user_timeout: Option<Duration>,
}

impl TcpSettings {
    pub(in crate::postgres) fn new(options: &Options) -> Result<Self, Error> {
        // To libpq, 0 means the default.
        let positive = |key: &str| Ok::<_, Error>(options.number(key)?.filter(|&value| value > 0));
        let seconds = |count: u32| Duration::from_secs(count.into());
        let keepalive = TcpKeepalive::new()
            .with_time(seconds(positive("keepalives_idle")?.unwrap_or(30)))
            .with_interval(seconds(positive("keepalives_interval")?.unwrap_or(10)))
            .with_retries(positive("keepalives_count")?.unwrap_or(3));
        Ok(Self {
            keepalive: (options.number("keepalives")? != Some(0)).then_some(keepalive),
            user_timeout: positive("tcp_user_timeout")?.map(|ms| Duration::from_millis(ms.into())),
        })
    }

    fn apply(&self, socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let socket = SockRef::from(socket);
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(self.user_timeout)?;
        self.keepalive.as_ref().map_or(Ok(()), |keepalive| socket.set_tcp_keepalive(keepalive))
    }
}
