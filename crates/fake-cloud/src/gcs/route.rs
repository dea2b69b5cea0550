//! Tells the operation, bucket and name from an address.

use bytes::Bytes;
use hyper::Method;
use hyper::http::request::Parts;

use crate::Operation::*;
use crate::reply::Result;
use crate::request::decode;
use crate::{Operation, Request};

/// The source of a rewrite is given as the parameters `sourceBucket` and `sourceObject`.
pub(crate) fn request(head: Parts, body: Bytes) -> Result<Request> {
    let (method, uri) = (head.method.clone(), head.uri.clone());
    let mut request = Request::new(head, body)?;
    let segments: Vec<_> = uri.path().split('/').skip(1).collect();
    let (operation, bucket, name) = match (&method, &segments[..]) {
        (&Method::POST, ["batch", "storage", "v1"]) => (DeleteObjects, "", ""),
        (_, ["upload", "storage", "v1", "b", bucket, "o"]) => {
            request.operation = match (&method, request.param("upload_id")) {
                (_, Some(_)) => ResumeUpload,
                (&Method::POST, None) => PutObject,
                _ => Unsupported,
            };
            request.key = request.param("name").unwrap_or_default().to_owned();
            request.bucket = decode(bucket)?;
            return Ok(request);
        }
        (&Method::GET, ["download", "storage", "v1", "b", bucket, "o", name]) => {
            (GetObject, *bucket, *name)
        }
        (
            &Method::POST,
            ["storage", "v1", "b", from, "o", source, "rewriteTo", "b", bucket, "o", name],
        ) => {
            request.query.push(("sourceBucket".into(), decode(from)?));
            request.query.push(("sourceObject".into(), decode(source)?));
            (CopyObject, *bucket, *name)
        }
        (_, ["storage", "v1", "b", rest @ ..]) => {
            let part = |index| rest.get(index).copied().unwrap_or_default();
            (in_json_api(&method, rest, &request), part(0), part(2))
        }
        // The XML API addresses multipart uploads as S3 does.
        _ if request.param("uploads").or(request.param("uploadId")).is_some() => {
            return Ok(request);
        }
        _ => return Ok(Request { operation: Unsupported, ..request }),
    };
    Ok(Request { operation, bucket: decode(bucket)?, key: decode(name)?, ..request })
}

fn in_json_api(method: &Method, path: &[&str], request: &Request) -> Operation {
    match (method, path) {
        (&Method::POST, []) => CreateBucket,
        (&Method::GET, [_]) => HeadBucket,
        (&Method::GET, [_, "o"]) => ListObjects,
        (&Method::GET, [_, "o", _]) if request.param("alt") == Some("media") => GetObject,
        (&Method::GET, [_, "o", _]) => HeadObject,
        (&Method::GET, [_, "o", _, "acl"]) => GetObjectAcl,
        (&Method::PATCH, [_, "o", _]) => PatchObject,
        (&Method::DELETE, [_, "o", _]) => DeleteObject,
        (&Method::POST, [_, "o", _, "compose"]) => ComposeObject,
        _ => Unsupported,
    }
}
