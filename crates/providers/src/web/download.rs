//! Reads one version of a URL, and picks up where a reply broke off.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hyper::StatusCode;
use sealift_core::{Chunk, Entry, ErrorKind, Head, Reading, Result};

use super::answer::{check_listed_size, content_range, metadata, validator, whole_size};
use super::fetch::Fetcher;
use super::probe::{is_identified, is_version};
use super::row::Row;
use crate::http::{Reply, ReplyBody};

const MAX_CHUNK: usize = 1 << 20;

struct Object {
    fetcher: Arc<Fetcher>,
    row: Row,
    entry: Entry,
}

struct Download {
    object: Object,
    body: ReplyBody,
    /// The bytes that have not arrived yet.
    owed: Range<u64>,
    /// Where `body` began.
    resumed_at: u64,
    arrived: Bytes,
}

pub async fn start(
    fetcher: Arc<Fetcher>,
    row: Row,
    entry: &Entry,
    range: Range<u64>,
) -> Result<Reading> {
    if range.end > entry.size || range.is_empty() && entry.size > 0 {
        return Err(ErrorKind::InvalidInput.because("the range is not within the object"));
    }
    let object = Object { fetcher, row, entry: entry.clone() };
    let reply = object.request(&range).await?;
    let head = Head { entry: entry.clone(), metadata: metadata(&reply), ..Head::default() };
    let (body, resumed_at) = (reply.into_body(), range.start);
    let download = Download { object, body, owed: range, resumed_at, arrived: Bytes::new() };
    let step = |mut download: Download| async move {
        Ok(download.next().await?.map(|bytes| (Chunk::Data(bytes), download)))
    };
    Ok(Reading { head, chunks: stream::try_unfold(download, step).boxed() })
}

impl Object {
    /// A reply that holds exactly `range` of the entry's version.
    async fn request(&self, range: &Range<u64>) -> Result<Reply> {
        let Self { fetcher, row, entry } = self;
        let part = Some(range).filter(|range| **range != (0..entry.size));
        if part.is_some() && !is_identified(entry) {
            return Err(ErrorKind::Unsupported.because(
                "the server sends no ETag or Last-Modified, so the parts of a large object could \
                 be of different versions; give its MD5 in the list",
            ));
        }
        let reply = fetcher.get(&row.url, part).await?;
        check_listed_size(row, &reply)?;
        // With an MD5, the engine's check of the whole does the pinning.
        if whole_size(&reply).is_some_and(|size| size != entry.size)
            || row.md5.is_none() && !is_version(entry, validator(row, &reply))
        {
            return Err(ErrorKind::Changed.because("it has changed on the server"));
        }
        let wanted = part.map(|range| format!("{}-{}", range.start, range.end - 1));
        let sent = content_range(&reply).map(|(span, _)| span);
        match (reply.status(), wanted.as_deref()) {
            (StatusCode::OK, None) => Ok(reply),
            (StatusCode::PARTIAL_CONTENT, Some(wanted)) if sent == Some(wanted) => Ok(reply),
            (StatusCode::OK, Some(_)) => Err(ErrorKind::Unsupported
                .because("the server ignores Range, which an object this large needs")),
            _ => {
                Err(ErrorKind::Other
                    .because("the server did not send the range that was asked for"))
            }
        }
    }
}

impl Download {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        while self.arrived.is_empty() {
            let broke = match self.body.try_next().await {
                Ok(Some(bytes)) if bytes.len() as u64 > self.owed.end - self.owed.start => {
                    let cause = "the server sent more bytes than the object's size";
                    return Err(ErrorKind::Other.because(cause));
                }
                Ok(Some(bytes)) => {
                    self.owed.start += bytes.len() as u64;
                    self.arrived = bytes;
                    continue;
                }
                Ok(None) if self.owed.is_empty() => return Ok(None),
                Ok(None) => ErrorKind::Transient
                    .because("the server sent fewer bytes than the object's size"),
                Err(error) => error,
            };
            // If it cannot go on from here, the engine starts again and meets any lasting cause.
            if self.owed.is_empty() || self.owed.start == self.resumed_at {
                return Err(broke);
            }
            self.body = self.object.request(&self.owed).await.map_err(|_| broke)?.into_body();
            self.resumed_at = self.owed.start;
        }
        Ok(Some(self.arrived.split_to(self.arrived.len().min(MAX_CHUNK))))
    }
}
