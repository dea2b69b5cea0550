//! A request's data: unframed, and checked against every digest that came with it.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;

use super::{Call, supported};
use crate::checksum::md5;
use crate::fault::corrupted;
use crate::reply::{Refusal, Result};
use crate::{Algorithm, Checksum, Encryption, Fault, Request};

pub(super) struct Payload {
    pub data: Bytes,
    pub md5: [u8; 16],
    /// The `x-amz-checksum-*` that was sent and matched.
    pub checksum: Option<Checksum>,
}

type Trailers<'a> = Vec<(&'a str, &'a str)>;

impl Payload {
    pub fn of(call: &Call) -> Result<Self> {
        let request = call.request;
        let content_sha256 = request.header("x-amz-content-sha256").unwrap_or_default();
        let (mut data, trailers) = if content_sha256.starts_with("STREAMING-") {
            unframe(request)?
        } else if request.headers.contains_key("content-length") {
            (request.body.clone(), Trailers::new())
        } else {
            return Err(Refusal::new(411, "MissingContentLength", "Content-Length is required"));
        };
        if matches!(call.fault, Some(Fault::CorruptRequest)) {
            data = corrupted(&data);
        }
        let checksum = verified_checksum(call, &trailers, &data)?;
        let md5 = md5(&data);
        if request.header("content-md5").is_some_and(|sent| sent != BASE64_STANDARD.encode(md5)) {
            return Err(Refusal::bad_digest("Content-MD5"));
        }
        if let Ok(signed) = const_hex::decode(content_sha256)
            && !signed.is_empty()
            && signed != Algorithm::Sha256.checksum(&data).digest
        {
            let message = "the signed SHA-256 does not match the data";
            return Err(Refusal::new(400, "XAmzContentSHA256Mismatch", message));
        }
        Ok(Self { data, md5, checksum })
    }
}

pub(super) fn etag(md5: [u8; 16], encryption: Encryption) -> [u8; 16] {
    match encryption {
        Encryption::S3 => md5,
        Encryption::Kms => fastrand::u128(..).to_be_bytes(),
    }
}

fn verified_checksum(call: &Call, trailers: &Trailers, data: &[u8]) -> Result<Option<Checksum>> {
    let mut sent = Algorithm::ALL.into_iter().filter_map(|algorithm| {
        let name = algorithm.header();
        let trailer = || trailers.iter().find(|(trailer, _)| trailer.eq_ignore_ascii_case(name));
        Some((algorithm, call.request.header(name).or_else(|| Some(trailer()?.1))?))
    });
    let first = sent.next();
    let name = first.map_or("", |(algorithm, _)| algorithm.header());
    let Some((algorithm, value)) = supported(name, first, call.config.checksums)? else {
        return Ok(None);
    };
    if sent.next().is_some() {
        return Err(Refusal::invalid_request("only one x-amz-checksum header is allowed"));
    }
    let checksum = algorithm.checksum(data);
    if checksum.text() != value {
        return Err(Refusal::bad_digest(algorithm.name()));
    }
    Ok(Some(checksum))
}

fn unframe(request: &Request) -> Result<(Bytes, Trailers<'_>)> {
    let declared = request.header("x-amz-decoded-content-length").and_then(|len| len.parse().ok());
    let (data, trailers) =
        decode_chunks(&request.body).filter(|(data, _)| Some(data.len()) == declared).ok_or_else(
            || Refusal::new(400, "IncompleteBody", "the chunks lack the declared length"),
        )?;
    if let Some(promised) = request.header("x-amz-trailer")
        && !trailers.iter().any(|(name, _)| name.eq_ignore_ascii_case(promised))
    {
        return Err(Refusal::new(400, "MalformedTrailerError", "the declared trailer is missing"));
    }
    Ok((data.into(), trailers))
}

/// Chunks are `HEX-LENGTH[;signature]\r\nDATA\r\n`; trailers follow the one of length zero.
fn decode_chunks(mut rest: &[u8]) -> Option<(Vec<u8>, Trailers<'_>)> {
    let mut data = Vec::with_capacity(rest.len());
    loop {
        let line_len = rest.windows(2).position(|pair| pair == b"\r\n")?;
        let line = std::str::from_utf8(&rest[..line_len]).ok()?;
        let len = usize::from_str_radix(line.split(';').next()?, 16).ok()?;
        rest = &rest[line_len + 2..];
        if len == 0 {
            let lines = std::str::from_utf8(rest).ok()?.lines();
            let trailers = lines.filter_map(|line| line.split_once(':'));
            return Some((data, trailers.map(|(name, value)| (name, value.trim())).collect()));
        }
        let (chunk, after) = rest.split_at_checked(len)?;
        data.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
}
