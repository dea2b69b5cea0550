//! A stored object.

use bytes::Bytes;
use hyper::header::{HeaderName, HeaderValue};
use jiff::Timestamp;

use crate::checksum::md5;
use crate::{Algorithm, Checksum, Encryption, GcsFields};

/// The fields are independent, so a test can make a body disagree with its checksums.
#[derive(Clone, Debug)]
pub struct Object {
    pub body: Bytes,
    /// Without quotes.
    pub etag: String,
    pub modified: Timestamp,
    pub checksum: Option<Checksum>,
    /// Content headers and `x-amz-meta-*`.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub tags: Vec<(String, String)>,
    /// Empty unless the object was uploaded in parts.
    pub parts: Vec<ObjectPart>,
    pub encryption: Encryption,
    pub storage: Storage,
    pub gcs: GcsFields,
}

#[derive(Clone, Debug)]
pub struct ObjectPart {
    pub size: usize,
    pub checksum: Option<Checksum>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    Standard,
    /// A class that can be read at once, such as `STANDARD_IA`.
    Other(String),
    /// `GLACIER`: it lists, but cannot be read.
    Archived,
    /// `GLACIER`, with a restore under way.
    Restoring,
    /// `GLACIER`, with a readable copy.
    Restored,
}

impl Storage {
    pub fn class(&self) -> &str {
        match self {
            Self::Standard => "STANDARD",
            Self::Other(class) => class,
            Self::Archived | Self::Restoring | Self::Restored => "GLACIER",
        }
    }
}

impl Object {
    /// An object written just now, with an MD5 ETag and no other checksum.
    pub fn new(body: impl Into<Bytes>) -> Self {
        let body = body.into();
        Self {
            etag: const_hex::encode(md5(&body)),
            body,
            ..Self::blank(crate::Config::default().now())
        }
    }

    /// An object as a multipart upload leaves it, with a composite checksum if one is named.
    pub fn multipart(
        body: impl Into<Bytes>,
        part_size: usize,
        composite: Option<Algorithm>,
    ) -> Self {
        let body = body.into();
        let part = |bytes: &[u8]| ObjectPart {
            size: bytes.len(),
            checksum: composite.map(|algorithm| algorithm.checksum(bytes)),
        };
        let parts: Vec<_> = body.chunks(part_size).map(part).collect();
        let checksums = parts.iter().filter_map(|part| part.checksum.as_ref());
        Self {
            etag: multipart_etag(body.chunks(part_size).map(md5)),
            checksum: composite.map(|algorithm| algorithm.composite(checksums)),
            parts,
            body,
            ..Self::new("")
        }
    }

    /// Adds a full-object checksum.
    pub fn with_checksum(self, algorithm: Algorithm) -> Self {
        Self { checksum: Some(algorithm.checksum(&self.body)), ..self }
    }

    /// Adds a content header or `x-amz-meta-*`. Panics if it is not valid in HTTP.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.parse().expect("a header name"), value.parse().expect("a value")));
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(header, _)| header == name)?;
        std::str::from_utf8(value.as_bytes()).ok()
    }

    pub(crate) fn blank(modified: Timestamp) -> Self {
        Self {
            body: Bytes::new(),
            etag: String::new(),
            modified,
            checksum: None,
            headers: Vec::new(),
            tags: Vec::new(),
            parts: Vec::new(),
            encryption: Encryption::S3,
            storage: Storage::Standard,
            gcs: GcsFields::new(),
        }
    }

    /// Whether an If-Match or If-None-Match value names this object.
    pub(crate) fn matches(&self, condition: &str) -> bool {
        condition
            .split(',')
            .map(str::trim)
            .any(|tag| tag == "*" || tag.trim_matches('"') == self.etag)
    }
}

pub(crate) fn multipart_etag(parts: impl Iterator<Item = [u8; 16]>) -> String {
    let parts: Vec<_> = parts.collect();
    format!("{}-{}", const_hex::encode(md5(parts.as_flattened())), parts.len())
}
