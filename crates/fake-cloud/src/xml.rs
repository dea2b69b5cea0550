//! Writing S3's XML, and reading the little that clients send.

use std::fmt::Display;

use jiff::Timestamp;
use roxmltree::{Document, Node};

use crate::Checksum;
use crate::reply::{Refusal, Result};

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
const NAMESPACE: &str = "http://s3.amazonaws.com/doc/2006-03-01/";

/// The bytes that `encoding-type=url` leaves alone. A table, as listings spend their time here.
const URL_SAFE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'*' | b'/');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Xml,
    Url,
}

/// A document; by default a fragment, without a root.
#[derive(Default)]
pub(crate) struct Xml {
    bytes: Vec<u8>,
    root: Option<&'static str>,
}

impl Xml {
    pub fn new(root: &'static str) -> Self {
        let start = format!("{DECLARATION}<{root} xmlns=\"{NAMESPACE}\">");
        Self { bytes: start.into(), root: Some(root) }
    }

    /// Error documents have no namespace.
    pub fn error() -> Self {
        Self { bytes: format!("{DECLARATION}<Error>").into(), root: Some("Error") }
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn open(&mut self, name: &str) -> &mut Self {
        self.raw(b"<").raw(name.as_bytes()).raw(b">")
    }

    pub fn close(&mut self, name: &str) -> &mut Self {
        self.raw(b"</").raw(name.as_bytes()).raw(b">")
    }

    pub fn text(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.key(name, value.to_string().as_bytes(), Encoding::Xml)
    }

    pub fn key(&mut self, name: &str, key: &[u8], encoding: Encoding) -> &mut Self {
        self.open(name).escaped(key, encoding).close(name)
    }

    pub fn etag(&mut self, etag: &str) -> &mut Self {
        self.text("ETag", format_args!("\"{etag}\""))
    }

    pub fn time(&mut self, name: &str, time: Timestamp) -> &mut Self {
        self.text(name, format_args!("{time:.3}"))
    }

    pub fn checksum(&mut self, checksum: Option<&Checksum>) -> &mut Self {
        match checksum {
            Some(checksum) => self.text(&checksum.algorithm.element(), checksum.text()),
            None => self,
        }
    }

    pub fn escaped(&mut self, text: &[u8], encoding: Encoding) -> &mut Self {
        if text.iter().all(|&byte| URL_SAFE[usize::from(byte)]) {
            return self.raw(text);
        }
        let hex = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
        for &byte in text {
            match (encoding, byte) {
                (Encoding::Url, _) if URL_SAFE[usize::from(byte)] => self.raw(&[byte]),
                (Encoding::Url, b' ') => self.raw(b"+"),
                (Encoding::Url, _) => self.raw(&[b'%', hex(byte >> 4), hex(byte & 15)]),
                (_, b'&') => self.raw(b"&amp;"),
                (_, b'<') => self.raw(b"&lt;"),
                (_, b'>') => self.raw(b"&gt;"),
                (_, b'"') => self.raw(b"&quot;"),
                (_, ..b' ') => self.raw(format!("&#x{byte:x};").as_bytes()),
                _ => self.raw(&[byte]),
            };
        }
        self
    }

    pub fn finish(mut self) -> Vec<u8> {
        if let Some(root) = self.root {
            self.close(root);
        }
        self.bytes
    }
}

/// Strict XML 1.0, so most control characters are refused, even as references.
pub(crate) fn parse(body: &[u8]) -> Result<Document<'_>> {
    let document = std::str::from_utf8(body).ok().and_then(|text| Document::parse(text).ok());
    document.ok_or_else(Refusal::malformed_xml)
}

pub(crate) fn children<'a>(node: Node<'a, 'a>, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

pub(crate) fn child_text<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    children(node, name).next()?.text()
}
