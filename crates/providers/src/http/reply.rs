//! A reply, and its bytes as they arrive.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use hyper::body::{Body as _, Incoming};
use hyper::header::AsHeaderName;
use hyper::{HeaderMap, Response, StatusCode};
use sealift_core::{ErrorKind, Result};

use super::Host;
use super::connection::Connection;

const MAX_MESSAGE_CHARS: usize = 400;
/// Above each of these lengths, only so many documents are received from one host at once.
/// Hundreds of requests may each be answered with a page of long metadata, or a whole bucket.
pub(super) const LARGE_DOCUMENTS: [(usize, usize); 2] = [(2 << 20, 16), (16 << 20, 2)];

pub(crate) type Reply = Response<ReplyBody>;

pub(crate) fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A server's words, made safe to show.
pub(crate) fn printable(text: &str) -> String {
    let shown = text.trim_matches('"').chars().take(MAX_MESSAGE_CHARS);
    shown.map(|character| if character.is_control() { ' ' } else { character }).collect()
}

#[derive(PartialEq, Eq)]
pub(super) enum Reuse {
    IfOpen,
    Never,
}

/// Read to its end, it gives its connection back to the pool. Dropped earlier, it closes it.
pub(crate) struct ReplyBody {
    incoming: Incoming,
    connection: Option<Connection>,
    host: Arc<Host>,
    reuse: Reuse,
}

impl ReplyBody {
    pub(super) fn new(
        incoming: Incoming,
        connection: Connection,
        host: Arc<Host>,
        reuse: Reuse,
    ) -> Self {
        let mut body = Self { incoming, connection: Some(connection), host, reuse };
        if body.incoming.is_end_stream() {
            body.release();
        }
        body
    }

    /// The whole body, which may be at most `limit` bytes long.
    pub async fn collect_up_to(mut self, limit: usize) -> Result<Vec<u8>> {
        let announced = self.incoming.size_hint().lower().min(limit as u64) as usize;
        let (host, mut whole, mut turns) = (self.host.clone(), Vec::new(), Vec::new());
        while let Some(bytes) = self.try_next().await? {
            if whole.len() + bytes.len() > limit {
                return Err(ErrorKind::Other.because(format!(
                    "{} sent a reply of over {limit} bytes; check that it is the right server",
                    self.host.origin()
                )));
            }
            let len = announced.max(whole.len() + bytes.len());
            while LARGE_DOCUMENTS.get(turns.len()).is_some_and(|(least, _)| len > *least) {
                turns.push(Box::pin(host.large_documents[turns.len()].acquire()).await);
            }
            whole.reserve(len - whole.len());
            whole.extend_from_slice(&bytes);
        }
        Ok(whole)
    }

    /// The body of a refusal, or nothing if it is lost and the status says enough. A 400 does not:
    /// only its body tells damaged bytes, which are worth sending again, from a wrong request.
    pub async fn collect_refusal(self, status: StatusCode, limit: usize) -> Result<Vec<u8>> {
        match self.collect_up_to(limit).await {
            Err(_) if status != StatusCode::BAD_REQUEST => Ok(Vec::new()),
            body => body,
        }
    }

    fn release(&mut self) {
        let connection = self.connection.take().filter(|_| self.reuse == Reuse::IfOpen);
        if let Some(socket) = connection.and_then(Connection::into_idle) {
            self.host.give_back(socket);
        }
    }
}

impl Stream for ReplyBody {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while let Some(connection) = &mut self.connection {
            connection.drive(cx);
            let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx)).transpose();
            let Some(frame) = frame.map_err(|error| self.host.broken(&error))? else {
                self.release();
                break;
            };
            if let Ok(bytes) = frame.into_data() {
                if self.incoming.is_end_stream() {
                    self.release();
                }
                return Poll::Ready(Some(Ok(bytes)));
            }
        }
        Poll::Ready(None)
    }
}
