//! Azure Blob Storage, flat or hierarchical, addressed like an emulator: `/account/container/blob`.
//!
//! Requests count under the names of their S3 counterparts. Blobs keep their properties in
//! [`Object::headers`], under the names that a reply gives them.

mod batch;
mod list;
mod read;
mod write;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper::Method;
use hyper::http::request::Parts;
use parking_lot::MappedMutexGuard;

use crate::api::Call;
use crate::checksum::md5;
use crate::reply::{Refusal, Reply, Result};
use crate::store::Bucket;
use crate::{Algorithm, Object, Operation, Request, Support, admin};

const FOLDER: &str = "x-ms-meta-hdi_isfolder";

/// The default is a flat account with all that the service offers.
#[derive(Clone, Debug)]
pub struct AzureConfig {
    pub namespace: Namespace,
    /// The `startFrom` parameter of a listing.
    pub start_from: Support,
    /// Get Account Information, which Entra's data roles may not call.
    pub describes_account: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Namespace {
    Flat,
    Hierarchical,
}

impl Default for AzureConfig {
    fn default() -> Self {
        Self { namespace: Namespace::Flat, start_from: Support::Honoured, describes_account: true }
    }
}

pub(crate) fn request(head: Parts, body: Bytes) -> Result<Request> {
    use Operation::*;
    let method = head.method.clone();
    let mut request = Request::new(head, body)?;
    if request.bucket == admin::BUCKET {
        return Ok(request);
    }
    let (container, blob) = request.key.split_once('/').unwrap_or((&request.key, ""));
    (request.bucket, request.key) = (container.into(), blob.into());
    let copies = request.headers.contains_key("x-ms-copy-source");
    request.operation = match (method, request.param("restype"), request.param("comp")) {
        (_, Some("account"), _) => GetAccountInformation,
        (Method::GET, Some("container"), Some("list")) => ListObjects,
        (Method::GET | Method::HEAD, Some("container"), None) => HeadBucket,
        (Method::PUT, Some("container"), None) => CreateBucket,
        (Method::POST, Some("container"), Some("batch")) => DeleteObjects,
        (_, Some(_), _) => Unsupported,
        (Method::HEAD, _, None) => HeadObject,
        (Method::GET, _, None) => GetObject,
        (Method::GET, _, Some("tags")) => GetObjectTagging,
        (Method::GET, _, Some("blocklist")) => ListParts,
        (Method::PUT, _, None) if copies => CopyObject,
        (Method::PUT, _, None) => PutObject,
        (Method::PUT, _, Some("block")) if copies => UploadPartCopy,
        (Method::PUT, _, Some("block")) => UploadPart,
        (Method::PUT, _, Some("blocklist")) => CompleteMultipartUpload,
        (Method::PUT, _, Some("metadata")) => PatchObject,
        (Method::PUT, _, Some("tier")) => SetTier,
        (Method::DELETE, _, None) => DeleteObject,
        _ => Unsupported,
    };
    Ok(request)
}

pub(crate) struct Azure<'a> {
    pub call: &'a Call<'a>,
    pub settings: &'a AzureConfig,
}

impl Azure<'_> {
    pub fn handle(&self) -> Reply {
        self.dispatch().unwrap_or_else(|refusal| {
            let code = refusal.code;
            Reply::from(refusal).with("x-ms-error-code", code)
        })
    }

    fn dispatch(&self) -> Result {
        let request = self.call.request;
        match request.operation {
            Operation::GetAccountInformation if self.settings.describes_account => {
                Ok(Reply::empty(200).with("x-ms-is-hns-enabled", &self.is_tree().to_string()))
            }
            Operation::GetAccountInformation => {
                Err(refusal(403, "AuthorizationPermissionMismatch"))
            }
            Operation::HeadBucket => self.container().map(|_| Reply::empty(200)),
            Operation::CreateBucket if self.container().is_ok() => {
                Err(refusal(409, "ContainerAlreadyExists"))
            }
            Operation::CreateBucket => {
                self.call.store.create_bucket(&request.bucket);
                Ok(Reply::empty(201))
            }
            Operation::ListObjects => self.list(),
            Operation::HeadObject | Operation::GetObject => self.read(),
            Operation::GetObjectTagging => self.tags(),
            Operation::ListParts => self.block_list(),
            Operation::PutObject => self.put(),
            Operation::CopyObject => self.copy(),
            Operation::UploadPart | Operation::UploadPartCopy => self.stage(),
            Operation::CompleteMultipartUpload => self.commit_blocks(),
            Operation::PatchObject => self.set_metadata(),
            Operation::SetTier => self.set_tier(),
            Operation::DeleteObject => {
                self.delete(&request.key, request.header("if-match")).map(|()| Reply::empty(202))
            }
            Operation::DeleteObjects if !self.is_tree() => self.batch(),
            _ => Err(Refusal::not_implemented("this operation")),
        }
    }

    fn is_tree(&self) -> bool {
        self.settings.namespace == Namespace::Hierarchical
    }

    /// Locks the whole store, so hold one container at a time.
    fn container(&self) -> Result<MappedMutexGuard<'_, Bucket>> {
        let found = self.call.store.existing(&self.call.request.bucket);
        found.ok_or_else(|| refusal(404, "ContainerNotFound"))
    }

    fn blob(&self) -> Result<Object> {
        let found = self.container()?.get(&self.call.request.key).cloned();
        found.ok_or_else(|| refusal(404, "BlobNotFound"))
    }
}

fn refusal(status: u16, code: &'static str) -> Refusal {
    Refusal::new(status, code, code)
}

fn is_folder(object: &Object) -> bool {
    object.header(FOLDER).is_some()
}

fn crc64(bytes: &[u8]) -> String {
    let mut digest = Algorithm::Crc64Nvme.checksum(bytes).digest;
    digest.reverse();
    BASE64_STANDARD.encode(digest)
}

fn content_md5(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(md5(bytes))
}

/// An object that was put into the store directly has its MD5 as its ETag.
fn stored_md5(object: &Object) -> Option<String> {
    let seeded = || const_hex::decode(&object.etag).ok().filter(|md5| md5.len() == 16);
    let written = object.header("content-md5").map(str::to_owned);
    written.or_else(|| Some(BASE64_STANDARD.encode(seeded()?)))
}
