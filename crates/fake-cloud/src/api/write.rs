//! Writing an object in one request: put and copy.

use super::payload::{Payload, etag};
use super::{Call, metadata, read};
use crate::checksum::md5;
use crate::reply::{Refusal, Reply, Result};
use crate::request::decode;
use crate::store::Bucket;
use crate::xml::Xml;
use crate::{Algorithm, Object};

/// AWS gives this checksum to an object that arrives without one.
pub(super) const DEFAULT_ALGORITHM: Algorithm = Algorithm::Crc64Nvme;

pub(super) fn put(call: &Call) -> Result {
    let mut bucket = call.bucket()?;
    let Payload { data, md5, checksum } = Payload::of(call)?;
    let template = metadata::template(call)?;
    check_conditions(call, &bucket)?;
    let default = || call.keeps_checksums().then(|| DEFAULT_ALGORITHM.checksum(&data));
    let object = Object {
        etag: const_hex::encode(etag(md5, template.encryption)),
        checksum: checksum.or_else(default),
        body: data,
        ..template
    };
    let reply = Reply::empty(200)
        .with_etag(&object.etag)
        .with_checksum(object.checksum.as_ref())
        .with_encryption(object.encryption);
    bucket.insert(&call.request.key, object);
    Ok(reply)
}

pub(super) fn copy(call: &Call) -> Result {
    let source = copy_source(call)?;
    let mut object = metadata::template(call)?;
    let replaces = |directive| call.request.header(directive) == Some("REPLACE");
    if !replaces("x-amz-metadata-directive") {
        object.headers = source.headers;
    }
    if !replaces("x-amz-tagging-directive") {
        object.tags = source.tags;
    }
    let algorithm = metadata::requested_algorithm(call)?
        .or(source.checksum.map(|checksum| checksum.algorithm))
        .unwrap_or(DEFAULT_ALGORITHM);
    object.checksum = call.keeps_checksums().then(|| algorithm.checksum(&source.body));
    object.etag = const_hex::encode(etag(md5(&source.body), object.encryption));
    object.body = source.body;

    let mut bucket = call.bucket()?;
    check_conditions(call, &bucket)?;
    let mut xml = Xml::new("CopyObjectResult");
    xml.time("LastModified", object.modified).etag(&object.etag);
    if let Some(checksum) = &object.checksum {
        xml.checksum(Some(checksum)).text("ChecksumType", checksum.kind());
    }
    let reply = Reply::xml(xml).with_encryption(object.encryption);
    bucket.insert(&call.request.key, object);
    Ok(reply)
}

pub(super) fn copy_source(call: &Call) -> Result<Object> {
    let request = call.request;
    let header = request.header("x-amz-copy-source").unwrap_or_default();
    // S3 reads this header as a form value, so an unescaped `+` is a space.
    let path = decode(&header.split('?').next().unwrap_or_default().replace('+', " "))?;
    let invalid = || Refusal::invalid_argument("the copy source must be bucket/key");
    let (bucket, key) =
        path.strip_prefix('/').unwrap_or(&path).split_once('/').ok_or_else(invalid)?;
    let source = call.bucket_named(bucket)?.get(key).cloned().ok_or_else(Refusal::no_such_key)?;
    let matches = |name| request.header(name).map(|condition| source.matches(condition));
    if matches("x-amz-copy-source-if-match") == Some(false)
        || matches("x-amz-copy-source-if-none-match") == Some(true)
    {
        return Err(Refusal::precondition_failed());
    }
    read::ensure_readable(&source)?;
    Ok(source)
}

pub(super) fn check_conditions(call: &Call, bucket: &Bucket) -> Result<()> {
    let condition = |name| call.optional_header(name, call.config.write_conditions);
    let current = || bucket.get(&call.request.key);
    match condition("if-none-match")? {
        Some("*") if current().is_some() => return Err(Refusal::precondition_failed()),
        Some("*") | None => {}
        Some(_) => return Err(Refusal::not_implemented("If-None-Match with an ETag")),
    }
    condition("if-match")?.map_or(Ok(()), |etag| require_match(current(), etag))
}

pub(super) fn require_match(current: Option<&Object>, etag: &str) -> Result<()> {
    let matches = current.ok_or_else(Refusal::no_such_key)?.matches(etag);
    if matches { Ok(()) } else { Err(Refusal::precondition_failed()) }
}
