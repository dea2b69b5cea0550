//! Downloads and ACLs.

use serde_json::{Value, json};

use super::resource::{md5_hash, stored_crc};
use super::{Gcs, document};
use crate::reply::{Refusal, Reply, Result};

/// As in the JSON API, the reply carries no user metadata.
pub(super) fn media(gcs: Gcs) -> Result {
    let stored = gcs.addressed()?;
    let (object, size) = (&stored.object, stored.object.body.len());
    let field = |name| object.gcs.get(name).and_then(Value::as_str);
    let encoding = field("contentEncoding");
    let takes_gzip = gcs.request.header("accept-encoding").is_some_and(|it| it.contains("gzip"));
    if encoding == Some("gzip") && !takes_gzip {
        return Err(Refusal::not_implemented("unpacking a gzip-encoded object"));
    }
    let range =
        gcs.request.header("range").and_then(|it| it.strip_prefix("bytes=")?.split_once('-'));
    let mut reply = match range.and_then(|(first, last)| Some((first.parse::<usize>().ok()?, last)))
    {
        Some((first, _)) if first >= size => {
            return Err(Refusal::new(416, "requestedRangeNotSatisfiable", "Bad range."));
        }
        Some((first, last)) => {
            let last = last.parse().unwrap_or(usize::MAX).clamp(first, size - 1);
            Reply::new(206, object.body.slice(first..=last))
                .with("content-range", &format!("bytes {first}-{last}/{size}"))
        }
        None => Reply::new(200, object.body.clone()),
    };
    if let Some(encoding) = encoding {
        reply = reply.with("content-encoding", encoding);
    }
    let md5 = md5_hash(object).map(|md5| format!(",md5={md5}")).unwrap_or_default();
    Ok(reply
        .with("content-type", field("contentType").unwrap_or("application/octet-stream"))
        .with("x-goog-hash", &format!("crc32c={}{md5}", stored_crc(object)))
        .with("x-goog-generation", &stored.generation.to_string())
        .with("x-goog-stored-content-encoding", encoding.unwrap_or("identity"))
        .with("x-goog-stored-content-length", &size.to_string()))
}

pub(super) fn acl(gcs: Gcs) -> Result {
    let grants = gcs.addressed()?.object.gcs.get("acl").cloned().unwrap_or(json!([]));
    Ok(document(&json!({ "kind": "storage#objectAccessControls", "items": grants })))
}
