//! An object's bytes, held to the range and the length that were asked for.

use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use hyper::header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderValue, RANGE};
use hyper::{HeaderMap, StatusCode};
use sealift_core::{Chunk, Chunks, Error, ErrorKind, Result};

use super::{ReplyBody, header_text};

const MAX_CHUNK: usize = 1 << 20;

/// The bytes to read of an object of known size.
pub(crate) struct Wanted {
    size: u64,
    len: u64,
    /// As HTTP writes a range.
    span: Option<String>,
}

impl Wanted {
    pub fn new(size: u64, range: Option<&Range<u64>>) -> Result<Self> {
        if range.is_some_and(|range| range.is_empty() || range.end > size) {
            return Err(ErrorKind::InvalidInput.because("the range is not within the object"));
        }
        let len = range.map_or(size, |range| range.end - range.start);
        Ok(Self {
            size,
            len,
            span: range.map(|range| format!("{}-{}", range.start, range.end - 1)),
        })
    }

    pub fn ask(&self, headers: &mut HeaderMap) {
        let range =
            self.span.iter().flat_map(|span| HeaderValue::try_from(format!("bytes={span}")));
        headers.extend(range.map(|range| (RANGE, range)));
    }

    pub fn receive(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        body: ReplyBody,
    ) -> Result<Chunks> {
        let sent = header_text(headers, CONTENT_RANGE);
        let sent = sent.and_then(|sent| sent.strip_prefix("bytes ")?.split_once('/'));
        match (status, sent) {
            (StatusCode::OK, _) if self.len == self.size => {}
            (StatusCode::PARTIAL_CONTENT, Some((sent, size)))
                if Some(sent) == self.span.as_deref() =>
            {
                if size.parse().is_ok_and(|size: u64| size != self.size) {
                    return Err(changed());
                }
            }
            _ => {
                return Err(
                    ErrorKind::Other.because("the store did not send the range that was asked for")
                );
            }
        }
        if content_length(headers).is_some_and(|sent| sent != self.len) {
            return Err(
                ErrorKind::Changed.because("the object does not have the size that was listed")
            );
        }
        Ok(Download { body, owed: self.len, rest: Bytes::new() }.boxed())
    }
}

pub(crate) fn changed() -> Error {
    ErrorKind::Changed.because("the object has changed since it was listed")
}

pub(crate) fn content_length(headers: &HeaderMap) -> Option<u64> {
    header_text(headers, CONTENT_LENGTH)?.parse().ok()
}

/// Holds a body to its length, which HTTP does not do for one that announces none.
struct Download {
    body: ReplyBody,
    owed: u64,
    rest: Bytes,
}

impl Stream for Download {
    type Item = Result<Chunk>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while self.rest.is_empty() {
            match ready!(self.body.poll_next_unpin(cx)).transpose()? {
                Some(bytes) if bytes.len() as u64 <= self.owed => {
                    self.owed -= bytes.len() as u64;
                    self.rest = bytes;
                }
                None if self.owed == 0 => return Poll::Ready(None),
                _ => {
                    let message = "the store sent another number of bytes than the object has";
                    return Poll::Ready(Some(Err(ErrorKind::Transient.because(message))));
                }
            }
        }
        let len = self.rest.len().min(MAX_CHUNK);
        Poll::Ready(Some(Ok(Chunk::Data(self.rest.split_to(len)))))
    }
}
