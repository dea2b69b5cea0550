//! Reading an object, its headers and its tags.

use std::ops::Range;

use super::Call;
use crate::reply::{Refusal, Reply, Result};
use crate::xml::Xml;
use crate::{Checksum, Object, Operation, Request, Storage};

/// The bytes that a read asks for.
struct Selection<'a> {
    /// `None` for a plain read of the whole.
    range: Option<Range<usize>>,
    checksum: Option<&'a Checksum>,
}

/// Serves HEAD too: the HTTP layer leaves the body out.
pub(super) fn object(call: &Call) -> Result {
    let request = call.request;
    let wants_checksum = call.optional_header("x-amz-checksum-mode", call.config.checksums)?;
    let bucket = call.bucket()?;
    let object = bucket.get(&request.key).ok_or_else(Refusal::no_such_key)?;
    if request.header("if-match").is_some_and(|condition| !object.matches(condition)) {
        return Err(Refusal::precondition_failed());
    }
    if request.header("if-none-match").is_some_and(|condition| object.matches(condition)) {
        return Ok(Reply::empty(304).with_etag(&object.etag));
    }
    if request.operation == Operation::GetObject {
        ensure_readable(object)?;
    }
    let selection = select(request, object)?;
    let mut reply = match selection.range {
        None => Reply::new(200, object.body.clone()),
        Some(range) => {
            let text = format!("bytes {}-{}/{}", range.start, range.end - 1, object.body.len());
            Reply::new(206, object.body.slice(range)).with("content-range", &text)
        }
    };
    if let (Some(_), Some(whole), Some(_)) = (wants_checksum, &object.checksum, selection.checksum)
    {
        reply = reply.with_checksum(selection.checksum).with("x-amz-checksum-type", whole.kind());
    }
    if request.param("partNumber").is_some() && !object.parts.is_empty() {
        reply.headers.insert("x-amz-mp-parts-count", object.parts.len().into());
    }
    Ok(describe(reply, object))
}

pub(super) fn tags(call: &Call) -> Result {
    let bucket = call.bucket()?;
    let object = bucket.get(&call.request.key).ok_or_else(Refusal::no_such_key)?;
    let mut xml = Xml::new("Tagging");
    xml.open("TagSet");
    for (key, value) in &object.tags {
        xml.open("Tag").text("Key", key).text("Value", value).close("Tag");
    }
    xml.close("TagSet");
    Ok(Reply::xml(xml))
}

pub(super) fn ensure_readable(object: &Object) -> Result<()> {
    if matches!(object.storage, Storage::Archived | Storage::Restoring) {
        let refusal = Refusal::new(403, "InvalidObjectState", "the object is archived");
        return Err(refusal.detail("StorageClass", object.storage.class()));
    }
    Ok(())
}

fn describe(reply: Reply, object: &Object) -> Reply {
    let mut reply = reply
        .with_etag(&object.etag)
        .with_date("last-modified", object.modified)
        .with_encryption(object.encryption)
        .with("accept-ranges", "bytes")
        .with("content-type", "binary/octet-stream");
    reply.headers.extend(object.headers.iter().cloned());
    if !object.tags.is_empty() {
        reply.headers.insert("x-amz-tagging-count", object.tags.len().into());
    }
    let restore = match object.storage {
        Storage::Standard => return reply,
        Storage::Other(_) | Storage::Archived => None,
        Storage::Restoring => Some(r#"ongoing-request="true""#),
        Storage::Restored => {
            Some(r#"ongoing-request="false", expiry-date="Fri, 01 Jan 2100 00:00:00 GMT""#)
        }
    };
    let reply = reply.with("x-amz-storage-class", object.storage.class());
    restore.into_iter().fold(reply, |reply, state| reply.with("x-amz-restore", state))
}

fn select<'a>(request: &Request, object: &'a Object) -> Result<Selection<'a>> {
    let len = object.body.len();
    match (request.number("partNumber")?, request.header("range")) {
        (Some(_), Some(_)) => {
            Err(Refusal::invalid_request("Range and partNumber exclude each other"))
        }
        (Some(number), None) => select_part(object, number),
        (None, header) => {
            let range = header.and_then(|header| parse_range(header, len));
            if range.as_ref().is_some_and(Range::is_empty) {
                let refusal = Refusal::new(416, "InvalidRange", "the range is past the end");
                return Err(refusal.detail("ActualObjectSize", len));
            }
            let is_whole = range.as_ref().is_none_or(|range| range.len() == len);
            Ok(Selection { range, checksum: object.checksum.as_ref().filter(|_| is_whole) })
        }
    }
}

fn select_part(object: &Object, number: usize) -> Result<Selection<'_>> {
    let (range, checksum) = match number.checked_sub(1).and_then(|index| object.parts.get(index)) {
        Some(part) => {
            let start: usize = object.parts[..number - 1].iter().map(|part| part.size).sum();
            (start..start + part.size, &part.checksum)
        }
        None if number == 1 => (0..object.body.len(), &object.checksum),
        None => return Err(Refusal::new(416, "InvalidPartNumber", "there is no such part")),
    };
    Ok(Selection {
        range: Some(range).filter(|range| !range.is_empty()),
        checksum: checksum.as_ref(),
    })
}

/// `None` for a header that S3 ignores as malformed; an empty range if it cannot be satisfied.
fn parse_range(header: &str, len: usize) -> Option<Range<usize>> {
    match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", suffix) => Some(len.saturating_sub(suffix.parse().ok()?)..len),
        (first, "") => Some(first.parse().ok()?..len),
        (first, last) => {
            let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last).then(|| first..len.min(last.saturating_add(1)))
        }
    }
}
