//! What a hook can make go wrong, and how a faulty reply is delivered.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use http_body_util::{Either, Full, StreamBody};
use hyper::Response;
use hyper::body::Frame;
use hyper::header::CONTENT_LENGTH;
use tokio::time::sleep;

use crate::reply::Reply;

/// Lets the bytes before a cut reach the socket.
const FLUSH_TIME: Duration = Duration::from_millis(10);

pub(crate) type Body =
    Either<Full<Bytes>, StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>>;

#[derive(Clone, Debug)]
pub enum Fault {
    /// An S3 error; the request has no effect. With status 200, an error inside a success.
    Error { status: u16, code: &'static str },
    /// An S3 error, after the request took effect.
    ErrorAfter { status: u16, code: &'static str },
    /// Exactly this reply; the request has no effect.
    Reply { status: u16, headers: Vec<(&'static str, String)>, body: Bytes },
    /// The request takes effect, and its reply has this body instead.
    ReplaceBody(Bytes),
    /// The connection closes without a reply; the request has no effect.
    DropBefore,
    /// The request takes effect, and the connection closes without a reply.
    DropAfter,
    /// Flips a bit in the middle of the request's data, before checksums are checked.
    CorruptRequest,
    /// Flips a bit in the middle of the reply's body.
    CorruptResponse,
    /// Closes the connection after this many bytes of the reply's body.
    CutResponse { after: usize },
    /// Sends this many bytes of the reply's body, then nothing more.
    StallResponse { after: usize },
    /// Sends the reply's body a few bytes at a time.
    TrickleResponse { bytes: usize, every: Duration },
    /// Waits, then handles the request as usual.
    Delay(Duration),
    /// In a batch delete, these keys stay and are reported with this code.
    FailKeys { keys: Vec<String>, code: &'static str },
    /// A listing page with no entries, and a token that continues from the same place.
    EmptyPage,
}

impl Fault {
    pub fn error(status: u16, code: &'static str) -> Self {
        Self::Error { status, code }
    }

    pub fn error_in_200(code: &'static str) -> Self {
        Self::error(200, code)
    }

    pub fn reply(status: u16, body: impl Into<Bytes>) -> Self {
        Self::Reply { status, headers: Vec::new(), body: body.into() }
    }
}

pub(crate) fn corrupted(bytes: &[u8]) -> Bytes {
    let mut copy = bytes.to_vec();
    if let Some(byte) = copy.get_mut(bytes.len() / 2) {
        *byte ^= 1;
    }
    copy.into()
}

pub(crate) fn deliver(reply: Reply, fault: Option<&Fault>) -> Response<Body> {
    let Reply { status, mut headers, body } = reply;
    let body = match fault {
        Some(Fault::ReplaceBody(other)) => other.clone(),
        Some(Fault::CorruptResponse) => corrupted(&body),
        _ => body,
    };
    headers.entry(CONTENT_LENGTH).or_insert(body.len().into());
    let start = |len: usize| stream::iter([Ok(body.slice(..len.min(body.len())))]);
    let streamed = |chunks: BoxStream<'static, io::Result<Bytes>>| {
        Either::Right(StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data)).boxed()))
    };
    let mut response = Response::new(match fault {
        Some(&Fault::CutResponse { after }) => {
            let cut = stream::once(async {
                sleep(FLUSH_TIME).await;
                Err(io::ErrorKind::ConnectionAborted.into())
            });
            streamed(start(after).chain(cut).boxed())
        }
        Some(&Fault::StallResponse { after }) => {
            streamed(start(after).chain(stream::pending()).boxed())
        }
        Some(&Fault::TrickleResponse { bytes, every }) => {
            let next = move |mut rest: Bytes| async move {
                sleep(every).await;
                (!rest.is_empty()).then(|| (Ok(rest.split_to(bytes.min(rest.len()))), rest))
            };
            streamed(stream::unfold(body, next).boxed())
        }
        _ => Either::Left(Full::new(body)),
    });
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}
