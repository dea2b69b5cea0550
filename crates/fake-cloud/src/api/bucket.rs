//! Operations on buckets.

use jiff::Timestamp;

use super::Call;
use crate::reply::{Reply, Result};
use crate::xml::Xml;

pub(super) fn list_all(call: &Call) -> Reply {
    let mut xml = Xml::new("ListAllMyBucketsResult");
    xml.open("Buckets");
    for name in call.store.bucket_names() {
        xml.open("Bucket").text("Name", name);
        xml.time("CreationDate", Timestamp::UNIX_EPOCH).close("Bucket");
    }
    xml.close("Buckets");
    Reply::xml(xml)
}

pub(super) fn create(call: &Call) -> Reply {
    call.store.create_bucket(&call.request.bucket);
    Reply::empty(200)
}

pub(super) fn head(call: &Call) -> Result {
    call.bucket().map(|_| Reply::empty(200).with("x-amz-bucket-region", &call.config.region))
}

pub(super) fn location(call: &Call) -> Result {
    let mut xml = Xml::new("LocationConstraint");
    if call.config.region != "us-east-1" {
        xml.raw(call.config.region.as_bytes());
    }
    call.bucket().map(|_| Reply::xml(xml))
}

pub(super) fn versioning(call: &Call) -> Result {
    call.bucket().map(|_| Reply::xml(Xml::new("VersioningConfiguration")))
}
