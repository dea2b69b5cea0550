//! What a reply's headers say about an object.

use hyper::StatusCode;
use hyper::header::{CONTENT_LENGTH, CONTENT_RANGE, ETAG, LAST_MODIFIED};
use sealift_core::{Algorithm, ContentHeader, Digest, ErrorKind, FileAttributes, Metadata, Result};

use super::row::Row;
use crate::clock::http_date;
use crate::http::{Reply, header_text};

/// The size of the whole object, whichever part of it the reply holds.
pub fn whole_size(reply: &Reply) -> Option<u64> {
    let size = match reply.status() {
        StatusCode::OK => header_text(reply.headers(), CONTENT_LENGTH)?,
        _ => content_range(reply)?.1,
    };
    size.parse().ok()
}

/// The span, such as `0-99`, and the size.
pub fn content_range(reply: &Reply) -> Option<(&str, &str)> {
    header_text(reply.headers(), CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')
}

pub fn check_listed_size(row: &Row, reply: &Reply) -> Result<()> {
    match row.size.zip(whole_size(reply)) {
        Some((listed, served)) if listed != served => Err(ErrorKind::Other
            .because(format!("the list says {listed} bytes, but the server has {served}"))),
        _ => Ok(()),
    }
}

/// Stands for the URL with its strong ETag, or else with its Last-Modified.
pub fn validator(row: &Row, reply: &Reply) -> Option<Digest> {
    let strong = reply.headers().get(ETAG).filter(|etag| !etag.as_bytes().starts_with(b"W/"));
    let value = strong.or_else(|| reply.headers().get(LAST_MODIFIED))?;
    // A weak ETag cannot stand for the bytes, but a new one shows a change.
    let etag = reply.headers().get(ETAG).map_or(&[][..], |etag| etag.as_bytes());
    Some(Algorithm::Md5.digest(&[row.url.as_str().as_bytes(), value.as_bytes(), etag].join(&b'\n')))
}

pub fn metadata(reply: &Reply) -> Metadata {
    let header = |name: ContentHeader| {
        Some((name, reply.headers().get(name.http_name())?.as_bytes().to_vec()))
    };
    let modified = http_date(reply.headers(), LAST_MODIFIED);
    Metadata {
        headers: ContentHeader::ALL.into_iter().filter_map(header).collect(),
        file: FileAttributes { modified, ..FileAttributes::default() },
        ..Metadata::default()
    }
}
