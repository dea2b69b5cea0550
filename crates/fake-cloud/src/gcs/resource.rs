//! An object as JSON, and the fields that a write may set.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::{Gcs, invalid};
use crate::checksum::md5;
use crate::reply::Result;
use crate::store::Stored;
use crate::{Algorithm, Object, Operation};

/// The fields of an object's resource that its writer set, such as `contentType` and `metadata`.
pub type GcsFields = Map<String, Value>;

/// Each field as `"name":value,`, with its place in [`FIELDS`].
pub(crate) type Rendered = Vec<(usize, String)>;

/// The writable ones come first.
const FIELDS: [&str; 25] = [
    "contentType",
    "contentEncoding",
    "contentDisposition",
    "contentLanguage",
    "cacheControl",
    "metadata",
    "storageClass",
    "temporaryHold",
    "customTime",
    "kmsKeyName",
    "acl",
    "crc32c",
    "md5Hash",
    "kind",
    "size",
    "generation",
    "metageneration",
    "updated",
    "timeCreated",
    "componentCount",
    "customerEncryption",
    "eventBasedHold",
    "bucket",
    "mediaLink",
    "name",
];
const WRITABLE: usize = 11;
const CLASSES: [&str; 6] =
    ["STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE", "REGIONAL", "MULTI_REGIONAL"];

pub(super) fn crc32c(bytes: &[u8]) -> String {
    Algorithm::Crc32c.checksum(bytes).text()
}

/// A composite object has no MD5.
pub(super) fn md5_hash(object: &Object) -> Option<String> {
    const_hex::decode(&object.etag)
        .ok()
        .filter(|md5| md5.len() == 16)
        .map(|md5| BASE64_STANDARD.encode(md5))
}

pub(super) fn stored_crc(object: &Object) -> String {
    let kept = object.checksum.as_ref().filter(|it| it.algorithm == Algorithm::Crc32c);
    kept.map_or_else(|| crc32c(&object.body), |checksum| checksum.text())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Make {
    Whole,
    Composite,
}

/// Checks the body against the checksums in `resource`, and takes its writable fields.
pub(super) fn new_object(body: Bytes, resource: &Value, make: Make) -> Result<Object> {
    let etag = if make == Make::Whole { const_hex::encode(md5(&body)) } else { String::new() };
    let object = Object { body, etag, gcs: writable(resource)?, ..Object::blank(Timestamp::now()) };
    let object = object.with_checksum(Algorithm::Crc32c);
    for (field, actual) in [("crc32c", Some(stored_crc(&object))), ("md5Hash", md5_hash(&object))] {
        if resource[field].as_str().is_some_and(|given| Some(given) != actual.as_deref()) {
            return Err(invalid(format!("Provided {field} doesn't match calculated {field}.")));
        }
    }
    Ok(object)
}

pub(super) fn writable(resource: &Value) -> Result<GcsFields> {
    let fields = resource.as_object().into_iter().flatten();
    let fields = fields
        .filter(|(name, value)| FIELDS[..WRITABLE].contains(&name.as_str()) && !value.is_null());
    let user = resource["metadata"].as_object().into_iter().flatten();
    let size: usize = user.map(|(name, it)| name.len() + it.as_str().map_or(0, str::len)).sum();
    if size > 8 << 10 {
        return Err(invalid("The metadata is too large."));
    }
    if resource["storageClass"].as_str().is_some_and(|class| !CLASSES.contains(&class)) {
        return Err(invalid("Invalid storage class."));
    }
    Ok(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
}

/// The fields that a request selects, as a bit for each of [`FIELDS`].
#[derive(Clone, Copy)]
pub(super) struct Mask(u32);

impl Mask {
    pub fn new(selection: Option<&str>) -> Result<Self> {
        let Some(selection) = selection else { return Ok(Self(!bit("acl"))) };
        let bits = selection.split(',').map(|name| match bit(name) {
            0 => Err(invalid(format!("Invalid field selection {name}"))),
            bit => Ok(bit),
        });
        bits.sum::<Result<u32>>().map(Self)
    }

    /// What the request selects of the objects in the field `outer`.
    pub fn inside(gcs: &Gcs, outer: &str) -> Result<Self> {
        let inner = gcs
            .request
            .param("fields")
            .and_then(|fields| fields.split_once(outer)?.1.strip_prefix('(')?.split(')').next());
        Self::new(inner)
    }

    pub fn render(self, gcs: &Gcs, name: &str, stored: &Stored, out: &mut String) {
        let mut bits = self.0;
        // A listing does not decrypt the checksums of an object under a customer's key.
        if gcs.request.operation == Operation::ListObjects
            && stored.object.gcs.contains_key("kmsKeyName")
        {
            bits &= !(bit("crc32c") | bit("md5Hash"));
        }
        out.push('{');
        let fields = stored.gcs_json.get_or_init(|| rendered(stored));
        out.extend(fields.iter().filter(|(at, _)| bits >> at & 1 == 1).map(|(_, text)| &**text));
        let bucket = &gcs.request.bucket;
        // The last three fields differ between the names that share one seeded object.
        let [has_bucket, has_link, has_name] =
            [3, 2, 1].map(|back| bits >> (FIELDS.len() - back) & 1 == 1);
        if has_bucket {
            let _ = write!(out, "\"bucket\":\"{bucket}\",");
        }
        if has_link {
            let (origin, name) = (gcs.origin(), utf8_percent_encode(name, NON_ALPHANUMERIC));
            let _ = write!(
                out,
                "\"mediaLink\":\"{origin}/download/storage/v1/b/{bucket}/o/{name}?generation={}&alt=media\",",
                stored.generation
            );
        }
        if has_name {
            let _ = write!(out, "\"name\":{},", Value::from(name));
        }
        out.truncate(out.trim_end_matches(',').len());
        out.push('}');
    }
}

fn bit(name: &str) -> u32 {
    FIELDS.iter().position(|field| *field == name).map_or(0, |at| 1 << at)
}

fn rendered(stored: &Stored) -> Rendered {
    let object = &stored.object;
    let time = || Some(format!("{:.3}", object.modified).into());
    let value = |name: &str| match (name, object.gcs.get(name)) {
        ("kmsKeyName", Some(Value::String(key))) => {
            Some(format!("{key}/cryptoKeyVersions/1").into())
        }
        (_, Some(value)) => Some(value.clone()),
        ("kind", _) => Some("storage#object".into()),
        ("storageClass", _) => Some("STANDARD".into()),
        ("crc32c", _) => Some(stored_crc(object).into()),
        ("md5Hash", _) => md5_hash(object).map(Value::from),
        ("size", _) => Some(object.body.len().to_string().into()),
        ("generation", _) => Some(stored.generation.to_string().into()),
        ("metageneration", _) => Some("1".into()),
        ("updated" | "timeCreated", _) => time(),
        _ => None,
    };
    let fields = FIELDS.iter().enumerate();
    fields.filter_map(|(at, name)| Some((at, format!("\"{name}\":{},", value(name)?)))).collect()
}
