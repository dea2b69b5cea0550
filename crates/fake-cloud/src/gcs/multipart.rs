//! The XML API's multipart uploads.

use serde_json::json;

use super::Gcs;
use super::resource::{Make, crc32c, new_object};
use super::upload::as_received;
use crate::checksum::md5;
use crate::reply::{Refusal, Reply, Result};
use crate::store::Part;
use crate::xml::Xml;

const FIELDS: [(&str, &str); 8] = [
    ("content-type", "contentType"),
    ("content-encoding", "contentEncoding"),
    ("content-disposition", "contentDisposition"),
    ("content-language", "contentLanguage"),
    ("cache-control", "cacheControl"),
    ("x-goog-storage-class", "storageClass"),
    ("x-goog-custom-time", "customTime"),
    ("x-goog-encryption-kms-key-name", "kmsKeyName"),
];

fn id(gcs: &Gcs) -> (String, String) {
    (gcs.request.key.clone(), gcs.request.param("uploadId").unwrap_or_default().to_owned())
}

fn no_such_upload() -> Refusal {
    Refusal::new(404, "NoSuchUpload", "The requested upload was not found.")
}

fn refuse_conditions(gcs: &Gcs) -> Result<()> {
    match gcs.request.header("x-goog-if-generation-match") {
        Some(_) => Err(Refusal::new(400, "NotImplemented", "Preconditions are not supported.")),
        None => Ok(()),
    }
}

pub(super) fn create(gcs: Gcs) -> Result {
    refuse_conditions(&gcs)?;
    let mut resource = json!({});
    for name in gcs.request.headers.keys().map(|name| name.as_str()) {
        let value = gcs.request.header(name).into();
        if let Some(user) = name.strip_prefix("x-goog-meta-") {
            resource["metadata"][user] = value;
        } else if let Some((_, field)) = FIELDS.iter().find(|(header, _)| *header == name) {
            resource[field] = value;
        }
    }
    let template = new_object("".into(), &resource, Make::Composite)?;
    let id = gcs.objects(&gcs.request.bucket)?.begin_upload(&gcs.request.key, template, None);
    let mut xml = Xml::new("InitiateMultipartUploadResult");
    xml.text("UploadId", &id);
    Ok(Reply::xml(xml))
}

pub(super) fn upload_part(gcs: Gcs) -> Result {
    let number = gcs.request.number("partNumber")?.filter(|number| (1..=10_000).contains(number));
    let number = number.ok_or_else(|| Refusal::invalid_argument("Invalid part number."))?;
    let body = as_received(&gcs, gcs.request.body.clone());
    let (etag, crc) = (md5(&body), crc32c(&body));
    let mut bucket = gcs.objects(&gcs.request.bucket)?;
    let upload = bucket.uploads.get_mut(&id(&gcs)).ok_or_else(no_such_upload)?;
    upload.parts.insert(number, Part { body, etag, checksum: None });
    Ok(Reply::empty(200)
        .with_etag(&const_hex::encode(etag))
        .with("x-goog-hash", &format!("crc32c={crc}")))
}

pub(super) fn complete(gcs: Gcs) -> Result {
    refuse_conditions(&gcs)?;
    let text = String::from_utf8_lossy(&gcs.request.body);
    let list = roxmltree::Document::parse(&text).map_err(|_| Refusal::malformed_xml())?;
    let bucket = gcs.objects(&gcs.request.bucket)?;
    let upload = bucket.uploads.get(&id(&gcs)).ok_or_else(no_such_upload)?;
    let parts = list.descendants().filter(|node| node.has_tag_name("Part")).map(|listed| {
        let field = |name| listed.children().find(|it| it.has_tag_name(name))?.text();
        let part = upload.parts.get(&field("PartNumber")?.parse().ok()?)?;
        (field("ETag")?.trim_matches('"') == const_hex::encode(part.etag)).then_some(&part.body[..])
    });
    let parts: Vec<_> = parts
        .collect::<Option<_>>()
        .ok_or_else(|| Refusal::new(400, "InvalidPart", "A part was not found."))?;
    if parts.iter().rev().skip(1).any(|part| part.len() < gcs.config.min_part_size) {
        return Err(Refusal::invalid_argument("A part is too small."));
    }
    let object =
        new_object(parts.concat().into(), &upload.template.gcs.clone().into(), Make::Composite)?;
    drop(bucket);
    gcs.commit(&gcs.request.key, object, None)?;
    abort(gcs)?;
    Ok(Reply::xml(Xml::new("CompleteMultipartUploadResult")))
}

pub(super) fn abort(gcs: Gcs) -> Result {
    let removed = gcs.objects(&gcs.request.bucket)?.uploads.remove(&id(&gcs));
    removed.map(|_| Reply::empty(204)).ok_or_else(no_such_upload)
}
