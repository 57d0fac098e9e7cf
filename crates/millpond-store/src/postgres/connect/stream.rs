//! Hands the driver a socket that is already open, and encrypted if it is to be.

use std::convert::Infallible;
use std::future::{self, Ready};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

use super::auth::AuthCheck;

pub(in crate::postgres) trait Socket: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

pub(in crate::postgres) struct Stream {
    pub(super) socket: Box<dyn Socket>,
    pub(super) is_encrypted: bool,
    /// The hash of the server's certificate, to which SCRAM binds a login.
    pub(super) certificate_hash: Option<Vec<u8>>,
    /// It is there until the server has said how it wants us to log in.
    pub(super) auth_check: Option<AuthCheck>,
}

impl Stream {
    pub(super) fn plain(socket: Box<dyn Socket>) -> Self {
        Self { socket, is_encrypted: false, certificate_hash: None, auth_check: None }
    }
}

/// The driver's TLS step, with nothing left to do.
pub(super) struct Negotiated;

impl Negotiated {
    /// Settings under which the driver negotiates nothing, and still asks for a channel binding.
    pub(super) fn config() -> Config {
        let mut config = Config::new();
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        config
    }
}

impl TlsConnect<Stream> for Negotiated {
    type Stream = Stream;
    type Error = Infallible;
    type Future = Ready<Result<Stream, Infallible>>;

    fn connect(self, stream: Stream) -> Self::Future {
        future::ready(Ok(stream))
    }
}

impl TlsStream for Stream {
    fn channel_binding(&self) -> ChannelBinding {
        let hash: Option<Vec<u8>> = self.certificate_hash.clone();
        hash.map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before: usize = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
        if let Some(check) = &mut self.auth_check
            && check.inspect(&buffer.filled()[before..]).map_err(io::Error::other)?
        {
            self.auth_check = None;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
