//! What a write's headers say about the new object.

use hyper::header::{self, HeaderName, HeaderValue};

use super::Call;
use crate::reply::{Refusal, Result};
use crate::{Algorithm, Encryption, Object, Request, Storage};

const MAX_USER_METADATA: usize = 2048;

/// The new object, without its data and digests.
pub(super) fn template(call: &Call) -> Result<Object> {
    let request = call.request;
    let tags = request.header("x-amz-tagging").unwrap_or_default();
    Ok(Object {
        headers: stored_headers(request)?,
        tags: form_urlencoded::parse(tags.as_bytes()).into_owned().collect(),
        encryption: match request.header("x-amz-server-side-encryption") {
            None => call.config.encryption,
            Some("AES256") => Encryption::S3,
            Some(_) => Encryption::Kms,
        },
        storage: match request.header("x-amz-storage-class") {
            None | Some("STANDARD") => Storage::Standard,
            Some("GLACIER") => Storage::Archived,
            Some(class) => Storage::Other(class.into()),
        },
        ..Object::blank(call.config.now())
    })
}

/// The checksum that a copy or a multipart upload asks the store to keep.
pub(super) fn requested_algorithm(call: &Call) -> Result<Option<Algorithm>> {
    let parse = |name: &str| {
        let known =
            Algorithm::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Refusal::invalid_request("the checksum algorithm is unknown"))
    };
    call.optional_header("x-amz-checksum-algorithm", call.config.checksums)?.map(parse).transpose()
}

fn stored_headers(request: &Request) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let mut headers = Vec::new();
    let mut user_len = 0;
    for (name, value) in &request.headers {
        let value = match *name {
            header::CONTENT_ENCODING => {
                let codings = request.headers.get_all(name).iter().flat_map(codings);
                let kept: Vec<_> = codings.filter(|coding| *coding != b"aws-chunked").collect();
                if kept.is_empty() {
                    continue;
                }
                kept.join(&b',')
            }
            header::CONTENT_TYPE
            | header::CONTENT_DISPOSITION
            | header::CONTENT_LANGUAGE
            | header::CACHE_CONTROL
            | header::EXPIRES => value.as_bytes().into(),
            _ => {
                let Some(user) = name.as_str().strip_prefix("x-amz-meta-") else { continue };
                user_len += user.len() + value.len();
                value.as_bytes().into()
            }
        };
        // A copy, as the request's value shares the connection's whole buffer.
        headers.extend(HeaderValue::try_from(value).map(|value| (name.clone(), value)));
    }
    if user_len > MAX_USER_METADATA {
        return Err(Refusal::new(400, "MetadataTooLarge", "user metadata is over 2 KB"));
    }
    Ok(headers)
}

fn codings(value: &HeaderValue) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
}
