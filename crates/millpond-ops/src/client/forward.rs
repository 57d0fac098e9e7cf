//! Plain HTTP through a proxy: the request goes to the proxy, and names its whole URL.
//!
//! ureq itself only knows tunnels, so this gives it the proxy's address and rewrites its first line.

use http::Uri;
use ureq::config::{Config, ConfigBuilder};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, NextTimeout, TcpConnector, Transport,
};
use ureq::{Agent, Error, Proxy};

pub(super) fn agent(config: ConfigBuilder<AgentScope>, url: &Uri, proxy: &Proxy) -> Agent {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let origin = format!("http://{}{port}", url.host().unwrap_or_default());
    // Only the first request on a connection is rewritten, so none is used again.
    let config = config.max_idle_connections(0).build();
    let connector = TcpConnector::default().chain(WholeUrls { origin });
    Agent::with_parts(config, connector, ToProxy(proxy.clone()))
}

#[derive(Debug)]
struct ToProxy(Proxy);

impl Resolver for ToProxy {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        DefaultResolver::default().resolve(self.0.uri(), config, timeout)
    }
}

#[derive(Debug)]
struct WholeUrls {
    origin: String,
}

impl<T: Transport> Connector<T> for WholeUrls {
    type Out = Forwarded<T>;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        inner: Option<T>,
    ) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| Forwarded { inner, origin: Some(self.origin.clone()) }))
    }
}

#[derive(Debug)]
struct Forwarded<T> {
    inner: T,
    /// It is there until the first line has been sent.
    origin: Option<String>,
}

impl<T: Transport> Transport for Forwarded<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some(origin) = self.origin.take() else {
            return self.inner.transmit_output(amount, timeout);
        };
        let output = self.inner.buffers().output();
        let head: Vec<u8> = output[..amount].to_vec();
        let (method, rest) = head.split_at(head.iter().position(|&byte| byte == b'/').unwrap_or(0));
        let whole: Vec<u8> = [method, origin.as_bytes(), rest].concat();
        for part in whole.chunks(output.len()) {
            self.inner.buffers().output()[..part.len()].copy_from_slice(part);
            self.inner.transmit_output(part.len(), timeout)?;
        }
        Ok(())
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }
}
