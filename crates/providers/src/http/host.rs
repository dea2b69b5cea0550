//! Requests to one origin, over a pool of connections.

use std::collections::VecDeque;
use std::error::Error as _;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hyper::header::{CONTENT_LENGTH, HOST, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request, StatusCode};
use parking_lot::Mutex;
use sealift_core::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

use super::connect::Connector;
use super::connection::Connection;
use super::reply::{LARGE_DOCUMENTS, Reuse};
use super::socket::Socket;
use super::{Body, Origin, Reply, ReplyBody};

/// Stores hang up on idle connections after about 20 seconds.
const MAX_IDLE: Duration = Duration::from_secs(15);
/// A connection that fails after resting this long is taken to have been closed meanwhile.
const MAY_BE_STALE: Duration = Duration::from_millis(500);
const AGENT: HeaderValue = HeaderValue::from_static(concat!("sealift/", env!("CARGO_PKG_VERSION")));

pub(crate) struct Host {
    connector: Connector,
    authority: HeaderValue,
    pool: Mutex<Pool>,
    pub(super) large_documents: [Semaphore; LARGE_DOCUMENTS.len()],
}

#[derive(Default)]
struct Pool {
    /// Each with the time it came back, the oldest first.
    idle: VecDeque<(Instant, Socket)>,
    has_sweeper: bool,
}

impl Host {
    pub(super) fn new(connector: Connector) -> Result<Self> {
        let authority = HeaderValue::try_from(connector.origin.authority())
            .map_err(|_| ErrorKind::InvalidInput.because("the host name is not valid"))?;
        let large_documents = LARGE_DOCUMENTS.map(|(_, at_once)| Semaphore::new(at_once));
        Ok(Self { connector, authority, pool: Mutex::default(), large_documents })
    }

    pub fn origin(&self) -> &Origin {
        &self.connector.origin
    }

    /// The `Host` header that requests go out with.
    pub fn authority(&self) -> &HeaderValue {
        &self.authority
    }

    /// `request` has only a path and a query. Any status is a reply, not an error.
    pub async fn send(self: &Arc<Self>, mut request: Request<Body>) -> Result<Reply> {
        self.address(&mut request)?;
        let (idle_since, mut connection) = match self.take_idle() {
            Some(idle) => idle,
            // Boxed, or the handshake's state would swell the future of every request.
            None => Box::pin(self.connect()).await.map(|fresh| (Instant::now(), fresh))?,
        };
        let has_body = request.body().unsent() > 0;
        let rested = idle_since.elapsed() >= MAY_BE_STALE;
        let reply = connection.exchange(request).await.map_err(|error| {
            match error.source().and_then(|cause| cause.downcast_ref::<Error>()) {
                Some(of_the_body) => of_the_body.clone(),
                None if rested && !error.is_parse() => {
                    self.close_idle_since(idle_since);
                    ErrorKind::Adjusted.because("the server had closed an idle connection")
                }
                None => self.broken(&error),
            }
        })?;
        if let Some(proxy) = self.connector.forwarding_proxy()
            && reply.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        {
            return Err(proxy.refusal(reply.status().as_u16(), self.origin()));
        }
        // A server that refuses a body unread may hang up without saying so.
        let reuse =
            if has_body && reply.status().is_client_error() { Reuse::Never } else { Reuse::IfOpen };
        Ok(reply.map(|incoming| ReplyBody::new(incoming, connection, self.clone(), reuse)))
    }

    pub(super) fn broken(&self, error: &hyper::Error) -> Error {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        ErrorKind::Transient.because(format!("the connection to {} broke: {cause}", self.origin()))
    }

    pub(super) fn give_back(self: &Arc<Self>, socket: Socket) {
        let mut pool = self.pool.lock();
        pool.idle.push_back((Instant::now(), socket));
        if !std::mem::replace(&mut pool.has_sweeper, true) {
            tokio::spawn(Self::sweep(Arc::downgrade(self)));
        }
    }

    fn address(&self, request: &mut Request<Body>) -> Result<()> {
        if matches!(*request.method(), Method::PUT | Method::POST) {
            let len = request.body().unsent();
            request.headers_mut().insert(CONTENT_LENGTH, len.into());
        }
        request.headers_mut().insert(HOST, self.authority.clone());
        request.headers_mut().insert(USER_AGENT, AGENT);
        if let Some(proxy) = self.connector.forwarding_proxy() {
            *request.uri_mut() = format!("{}{}", self.origin(), request.uri())
                .try_into()
                .map_err(|_| ErrorKind::InvalidName.because("the address is too long"))?;
            if let Some(authorization) = &proxy.authorization {
                request.headers_mut().insert(PROXY_AUTHORIZATION, authorization.clone());
            }
        }
        Ok(())
    }

    async fn connect(&self) -> Result<Connection> {
        Connection::over(self.connector.connect().await?).await.map_err(|error| self.broken(&error))
    }

    /// The newest first, so that connections beyond the need age and go.
    fn take_idle(&self) -> Option<(Instant, Connection)> {
        loop {
            let (since, socket) = self.pool.lock().idle.pop_back()?;
            if since.elapsed() < MAX_IDLE
                && let Some(connection) = Connection::from_idle(socket)
            {
                return Some((since, connection));
            }
        }
    }

    fn close_idle_since(&self, limit: Instant) {
        let mut pool = self.pool.lock();
        let count = pool.idle.partition_point(|(since, _)| *since <= limit);
        let closing: Vec<_> = pool.idle.drain(..count).collect();
        drop(pool);
        drop(closing);
    }

    async fn sweep(host: Weak<Self>) {
        loop {
            let began = Instant::now();
            tokio::time::sleep(MAX_IDLE).await;
            let Some(host) = host.upgrade() else { return };
            host.close_idle_since(began);
        }
    }
}
