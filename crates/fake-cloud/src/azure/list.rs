//! List Blobs, in the order of either kind of account.

use std::ops::Bound;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::fmt::rfc2822::DateTimePrinter;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::read::tier;
use super::{Azure, is_folder, refusal, stored_md5};
use crate::reply::{Reply, Result};
use crate::store::{Bucket, Stored};
use crate::xml::{Encoding, Xml};
use crate::{Fault, Object, Support};

const MAX_RESULTS: usize = 5000;

/// A blob, or a prefix that stands for several.
type Item<'a> = (&'a [u8], Option<&'a Stored>);

struct Selection<'a> {
    prefix: &'a [u8],
    delimiter: Option<u8>,
    start: &'a [u8],
    count: usize,
}

impl Azure<'_> {
    pub(super) fn list(&self) -> Result {
        let request = self.call.request;
        let prefix = request.param("prefix").unwrap_or_default();
        let start_from = match (request.param("startFrom"), self.settings.start_from) {
            (None, _) | (_, Support::Ignored) => "",
            (Some(name), Support::Honoured) => name,
            _ => return Err(refusal(400, "InvalidQueryParameterValue")),
        };
        let start = match request.param("marker").and_then(|marker| marker.split_once('!')) {
            Some((_, name)) => BASE64_STANDARD.decode(name).unwrap_or_default(),
            None => start_from.into(),
        };
        // The default of a thousand is S3's limit, and says nothing about Azure's.
        let most = Some(self.call.config.page_size).filter(|&size| size < 1000);
        let asked = request.number("maxresults")?.unwrap_or(MAX_RESULTS);
        let limit = match self.call.fault {
            Some(Fault::EmptyPage) => 0,
            _ => asked.min(most.unwrap_or(MAX_RESULTS)),
        };
        let container = self.container()?;
        if self.is_tree() {
            super::write::check_parents(&container, prefix)?;
        }
        let delimiter = request.param("delimiter").and_then(|text| text.bytes().next());
        let selection =
            Selection { prefix: prefix.as_bytes(), delimiter, start: &start, count: limit + 1 };
        let items = self.select(&container, &selection);

        let mut xml = Xml::default();
        xml.reserve(items.len() * 700);
        xml.raw(b"\xef\xbb\xbf<?xml version=\"1.0\" encoding=\"utf-8\"?>");
        xml.open("EnumerationResults").open("Blobs");
        for &(name, stored) in items.iter().take(limit) {
            let element = if stored.is_some() { "Blob" } else { "BlobPrefix" };
            write_name(xml.open(element), name);
            if let Some(Stored { object, azure_xml, .. }) = stored {
                xml.raw(azure_xml.get_or_init(|| self.properties(object)));
            }
            xml.close(element);
        }
        let marker = items
            .get(limit)
            .map(|(name, _)| format!("{:x}!{}", fastrand::u32(..), BASE64_STANDARD.encode(name)));
        xml.close("Blobs").text("NextMarker", marker.unwrap_or_default());
        xml.close("EnumerationResults");
        Ok(Reply::new(200, xml.finish()).with("content-type", "application/xml"))
    }

    fn select<'a>(&self, container: &'a Bucket, selection: &Selection) -> Vec<Item<'a>> {
        let Selection { prefix, start, count, .. } = *selection;
        // Up to U+E000, UTF-16 sorts like the store's own map.
        let is_ordinary = |name: &[u8]| name.iter().all(|&byte| byte < 0xee);
        if !self.is_tree() && is_ordinary(start) {
            let items = walk(container, selection);
            if items.iter().all(|(name, _)| is_ordinary(name)) {
                return items;
            }
        }
        let is_recursive_tree = self.is_tree() && selection.delimiter.is_none();
        let rank = |name: &[u8]| -> Vec<u16> {
            let unit = |unit| if is_recursive_tree && unit == u16::from(b'/') { 0 } else { unit };
            String::from_utf8_lossy(name).encode_utf16().map(unit).collect()
        };
        let all = walk(container, &Selection { start: prefix, count: usize::MAX, ..*selection });
        let start = rank(start);
        let ranked = all.into_iter().map(|item| (rank(item.0), item));
        let mut ranked: Vec<_> = ranked.filter(|(rank, _)| *rank >= start).collect();
        ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
        ranked.into_iter().take(count).map(|(_, item)| item).collect()
    }

    fn properties(&self, object: &Object) -> Vec<u8> {
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&object.modified);
        let date = date.unwrap_or_default();
        let header = |name, default| object.header(name).unwrap_or(default);
        let mut xml = Xml::default();
        xml.open("Properties").text("Creation-Time", &date).text("Last-Modified", &date);
        xml.text("Etag", &object.etag);
        if self.is_tree() {
            xml.text("ResourceType", if is_folder(object) { "directory" } else { "file" });
        }
        xml.text("Content-Length", object.body.len())
            .text("Content-Type", header("content-type", "application/octet-stream"))
            .raw(b"<Content-Encoding /><Content-Language /><Content-CRC64 />")
            .text("Content-MD5", stored_md5(object).unwrap_or_default())
            .raw(b"<Cache-Control /><Content-Disposition />")
            .text("BlobType", header("x-ms-blob-type", "BlockBlob"))
            .text("AccessTier", tier(object))
            .raw(b"<LeaseStatus>unlocked</LeaseStatus><LeaseState>available</LeaseState>")
            .raw(b"<ServerEncrypted>true</ServerEncrypted>");
        if let Some(scope) = object.header("x-ms-encryption-scope") {
            xml.text("EncryptionScope", scope);
        }
        xml.close("Properties").open("Metadata");
        for (name, value) in &object.headers {
            if let Some(name) = name.as_str().strip_prefix("x-ms-meta-") {
                xml.key(name, value.as_bytes(), Encoding::Xml);
            }
        }
        xml.close("Metadata").raw(b"<OrMetadata />");
        xml.finish()
    }
}

/// In byte order.
fn walk<'a>(container: &'a Bucket, selection: &Selection) -> Vec<Item<'a>> {
    let Selection { prefix, delimiter, start, count } = *selection;
    let from = |start: &[u8]| {
        container.objects.range::<[u8], _>((Bound::Included(start), Bound::Unbounded))
    };
    let (mut items, mut blobs) = (Vec::new(), from(start.max(prefix)));
    while items.len() < count
        && let Some((name, stored)) = blobs.next().filter(|(name, _)| name.starts_with(prefix))
    {
        let rest = &name[prefix.len()..];
        match delimiter.and_then(|delimiter| rest.iter().position(|&byte| byte == delimiter)) {
            Some(at) => {
                let folder = &name[..=prefix.len() + at];
                items.push((folder, None));
                blobs = from(&[folder, b"\xff"].concat());
            }
            None => items.push((&**name, Some(&**stored))),
        }
    }
    items
}

/// XML cannot hold U+FFFE and U+FFFF.
fn write_name(xml: &mut Xml, name: &[u8]) {
    if name.windows(3).any(|bytes| matches!(bytes, [0xef, 0xbf, 0xbe | 0xbf])) {
        let encoded = percent_encode(name, NON_ALPHANUMERIC);
        xml.raw(format!("<Name Encoded=\"true\">{encoded}</Name>").as_bytes());
    } else {
        xml.key("Name", name, Encoding::Xml);
    }
}
