//! Completing a multipart upload.

use roxmltree::Node;

use super::{Call, multipart, write};
use crate::object::multipart_etag;
use crate::reply::{Refusal, Reply, Result};
use crate::store::{Part, Upload, UploadChecksum};
use crate::xml::{self, Xml, child_text, children};
use crate::{Algorithm, Checksum, Object, ObjectPart};

pub(super) fn upload(call: &Call) -> Result {
    let request = call.request;
    let mut bucket = call.bucket()?;
    let object = assemble(call, multipart::find(&mut bucket, request)?)?;
    write::check_conditions(call, &bucket)?;
    let mut xml = Xml::new("CompleteMultipartUploadResult");
    xml.text("Bucket", &request.bucket).text("Key", &request.key).etag(&object.etag);
    if let Some(checksum) = &object.checksum {
        xml.checksum(Some(checksum)).text("ChecksumType", checksum.kind());
    }
    let reply = Reply::xml(xml).with_encryption(object.encryption);
    bucket.uploads.remove(&multipart::upload_name(request));
    bucket.insert(&request.key, object);
    Ok(reply)
}

fn assemble(call: &Call, upload: &Upload) -> Result<Object> {
    let parts = chosen_parts(call, upload)?;
    let body = parts.iter().map(|part| &part.body[..]).collect::<Vec<_>>().concat();
    let declared_size = call.request.header("x-amz-mp-object-size");
    if declared_size.is_some_and(|size| size.parse() != Ok(body.len())) {
        return Err(Refusal::invalid_request("x-amz-mp-object-size is not the sum of the parts"));
    }
    let checksum = match upload.checksum {
        Some(UploadChecksum::Composite(algorithm)) => {
            Some(algorithm.composite(parts.iter().filter_map(|part| part.checksum.as_ref())))
        }
        Some(UploadChecksum::FullObject(algorithm)) => Some(algorithm.checksum(&body)),
        None => call.keeps_checksums().then(|| write::DEFAULT_ALGORITHM.checksum(&body)),
    };
    check_declared_checksum(call, checksum.as_ref())?;
    let describe = |part: &&Part| ObjectPart {
        size: part.body.len(),
        checksum: upload.checksum.and(part.checksum.clone()),
    };
    Ok(Object {
        body: body.into(),
        etag: multipart_etag(parts.iter().map(|part| part.etag)),
        checksum,
        parts: parts.iter().map(describe).collect(),
        ..upload.template.clone()
    })
}

fn chosen_parts<'a>(call: &Call, upload: &'a Upload) -> Result<Vec<&'a Part>> {
    let document = xml::parse(&call.request.body)?;
    let mut parts = Vec::new();
    let mut previous = 0;
    for node in children(document.root_element(), "Part") {
        let number = child_text(node, "PartNumber").and_then(|text| text.parse().ok());
        let number: u32 = number.ok_or_else(Refusal::malformed_xml)?;
        let is_composite = matches!(upload.checksum, Some(UploadChecksum::Composite(_)));
        if number <= previous || (is_composite && number != previous + 1) {
            return Err(Refusal::new(400, "InvalidPartOrder", "the parts are out of order"));
        }
        previous = number;
        if let Some(UploadChecksum::Composite(algorithm)) = upload.checksum
            && child_text(node, &algorithm.element()).is_none()
        {
            return Err(Refusal::invalid_request(format!("part {number} lacks its checksum")));
        }
        let invalid = || Refusal::new(400, "InvalidPart", format!("part {number} does not match"));
        let part = upload.parts.get(&number).filter(|part| describes(call, node, part));
        parts.push(part.ok_or_else(invalid)?);
    }
    let (_, leading) = parts.split_last().ok_or_else(Refusal::malformed_xml)?;
    if leading.iter().any(|part| part.body.len() < call.config.min_part_size) {
        return Err(Refusal::new(400, "EntityTooSmall", "a part is below the least size"));
    }
    Ok(parts)
}

fn describes(call: &Call, node: Node, part: &Part) -> bool {
    let checksum_agrees = |algorithm: Algorithm| {
        child_text(node, &algorithm.element()).is_none_or(|sent| {
            part.checksum
                .as_ref()
                .is_some_and(|own| own.algorithm == algorithm && own.text() == sent)
        })
    };
    child_text(node, "ETag")
        .is_some_and(|etag| etag.trim_matches('"') == const_hex::encode(part.etag))
        && (!call.keeps_checksums() || Algorithm::ALL.into_iter().all(checksum_agrees))
}

fn check_declared_checksum(call: &Call, actual: Option<&Checksum>) -> Result<()> {
    let declared = |name| call.optional_header(name, call.config.checksums);
    if declared("x-amz-checksum-type")?.is_some_and(|kind| Some(kind) != actual.map(Checksum::kind))
    {
        return Err(Refusal::bad_digest("checksum type"));
    }
    for algorithm in Algorithm::ALL {
        let Some(sent) = declared(algorithm.header())? else { continue };
        let text = actual.filter(|own| own.algorithm == algorithm).map(Checksum::text);
        // A composite may be sent without its part count.
        if !text.is_some_and(|text| text == sent || text.split('-').next() == Some(sent)) {
            return Err(Refusal::bad_digest(algorithm.name()));
        }
    }
    Ok(())
}
