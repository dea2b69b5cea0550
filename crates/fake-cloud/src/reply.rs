//! Replies and S3's error documents.

use std::borrow::Cow;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{HeaderMap, HeaderValue, IntoHeaderName};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;

use crate::xml::Xml;
use crate::{Checksum, Encryption};

pub(crate) type Result<T = Reply> = std::result::Result<T, Refusal>;

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        let status = StatusCode::from_u16(status).expect("a status has three digits");
        Self { status, headers: HeaderMap::with_capacity(12), body: body.into() }
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, Bytes::new())
    }

    pub fn xml(document: Xml) -> Self {
        Self::new(200, document.finish()).with("content-type", "application/xml")
    }

    pub fn with(mut self, name: impl IntoHeaderName, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(name, value);
        }
        self
    }

    pub fn with_date(self, name: &'static str, time: Timestamp) -> Self {
        self.with(
            name,
            &DateTimePrinter::new().timestamp_to_rfc9110_string(&time).unwrap_or_default(),
        )
    }

    pub fn with_etag(self, etag: &str) -> Self {
        self.with(hyper::header::ETAG, &["\"", etag, "\""].concat())
    }

    pub fn with_checksum(self, checksum: Option<&Checksum>) -> Self {
        let Some(checksum) = checksum else { return self };
        self.with(checksum.algorithm.header(), &checksum.text())
            .with("x-amz-checksum-type", checksum.kind())
    }

    pub fn with_encryption(self, encryption: Encryption) -> Self {
        let name = match encryption {
            Encryption::S3 => "AES256",
            Encryption::Kms => "aws:kms",
        };
        self.with("x-amz-server-side-encryption", name)
    }
}

/// An S3 error.
pub(crate) struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: Cow<'static, str>,
    details: Vec<(&'static str, String)>,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self { status, code, message: message.into(), details: Vec::new() }
    }

    pub fn invalid_argument(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(400, "InvalidArgument", message)
    }

    pub fn invalid_request(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(400, "InvalidRequest", message)
    }

    pub fn not_implemented(what: &str) -> Self {
        Self::new(501, "NotImplemented", format!("{what} is not implemented"))
    }

    pub fn no_such_key() -> Self {
        Self::new(404, "NoSuchKey", "there is no such key")
    }

    pub fn precondition_failed() -> Self {
        Self::new(412, "PreconditionFailed", "a condition does not hold")
    }

    pub fn malformed_xml() -> Self {
        Self::new(400, "MalformedXML", "the body is not the expected XML")
    }

    pub fn bad_digest(name: &str) -> Self {
        Self::new(400, "BadDigest", format!("the {name} does not match the data"))
    }

    pub fn detail(mut self, element: &'static str, value: impl ToString) -> Self {
        self.details.push((element, value.to_string()));
        self
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let mut xml = Xml::error();
        xml.text("Code", refusal.code).text("Message", &refusal.message);
        for (element, value) in &refusal.details {
            xml.text(element, value);
        }
        xml.text("RequestId", "FAKE");
        Self::new(refusal.status, xml.finish()).with("content-type", "application/xml")
    }
}
