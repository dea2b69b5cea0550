//! Makes new connections to one origin.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use sealift_core::{Error, ErrorKind, Result};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Origin;
use super::dns::Resolver;
use super::proxy::Proxy;
use super::socket::{ReadAhead, Socket};
use super::tls::Tls;

/// Long enough for a lost SYN to be sent twice more.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(5);
/// For the lookup, every address, the tunnel and the handshake together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Connector {
    pub origin: Origin,
    proxy: Option<Proxy>,
    resolver: Resolver,
    tls: Arc<Tls>,
}

impl Connector {
    pub fn new(origin: Origin, proxy: Option<Proxy>, tls: Arc<Tls>) -> Self {
        Self { origin, proxy, resolver: Resolver::default(), tls }
    }

    /// The proxy, if it reads the requests instead of tunnelling them.
    pub fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|_| !self.origin.secure)
    }

    pub async fn connect(&self) -> Result<Socket> {
        let timed_out = |_| self.unreachable(&io::ErrorKind::TimedOut.into());
        timeout(CONNECT_TIMEOUT, self.establish()).await.map_err(timed_out)?
    }

    async fn establish(&self) -> Result<Socket> {
        let encrypted = self.origin.secure || self.first_hop().secure;
        if encrypted {
            // Loading roots opens files, so it goes before a burst of sockets can use them all up.
            self.tls.connector().await?;
        }
        let stream = self.dial().await.map_err(|error| self.unreachable(&error))?;
        if !encrypted {
            return Ok(Box::new(stream));
        }
        let mut socket: Socket = Box::new(ReadAhead::new(stream));
        if self.first_hop().secure {
            socket = self.tls.secure(socket, self.first_hop()).await?;
        }
        if let Some(proxy) = self.proxy.as_ref().filter(|_| self.origin.secure) {
            proxy.tunnel(&mut socket, &self.origin).await?;
            socket = self.tls.secure(socket, &self.origin).await?;
        }
        Ok(socket)
    }

    async fn dial(&self) -> io::Result<TcpStream> {
        let mut failure = io::Error::other("the name has no address");
        for address in self.resolver.addresses(self.first_hop()).await? {
            match timeout(ADDRESS_TIMEOUT, TcpStream::connect(address)).await {
                Ok(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = io::ErrorKind::TimedOut.into(),
            }
            self.resolver.avoid(address).await;
        }
        Err(failure)
    }

    fn first_hop(&self) -> &Origin {
        self.proxy.as_ref().map_or(&self.origin, |proxy| &proxy.origin)
    }

    fn unreachable(&self, error: &io::Error) -> Error {
        let kind = match Errno::from_io_error(error) {
            // Out of descriptors: fewer requests at once will fit.
            Some(Errno::MFILE | Errno::NFILE) => ErrorKind::Throttled,
            _ => ErrorKind::Unreachable,
        };
        let role = if self.proxy.is_some() { "the proxy " } else { "" };
        kind.because(format!("cannot connect to {role}{}: {error}", self.first_hop()))
    }
}
