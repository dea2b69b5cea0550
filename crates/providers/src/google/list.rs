//! Lists a range of keys, page by page.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use hyper::Method;
use sealift_core::{Algorithm, Entry, ErrorKind, KeyRange, Lister, PAGE_SIZE, Page, Result};
use serde::Deserialize;

use super::bucket::{Bucket, Call};
use super::fault::malformed;
use super::resource::{DESCRIPTION, IDENTITY, Resource, parse};
use super::{MAX_NAME_LEN, metadata, upload};
use crate::{Role, bounds};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing<'a> {
    kind: &'a str,
    pub next_page_token: Option<String>,
    #[serde(borrow, default)]
    pub items: Vec<Resource<'a>>,
}

impl<'a> Listing<'a> {
    pub fn parse(document: &'a [u8]) -> Result<Self> {
        let mut listing: Self = parse(document)?;
        listing.next_page_token.take_if(|token| token.is_empty());
        if listing.kind == "storage#objects" { Ok(listing) } else { Err(malformed()) }
    }
}

impl Bucket {
    pub fn listing(&self, prefix: &str, fields: &str, token: Option<&str>) -> Call {
        self.call(Method::GET, format!("/storage/v1/b/{}/o", self.name))
            .fields(&format!("kind,nextPageToken,items({fields})"))
            .query_if("prefix", Some(prefix).filter(|prefix| !prefix.is_empty()))
            .query_if("pageToken", token)
    }
}

pub(super) struct RangeLister {
    bucket: Arc<Bucket>,
    root: String,
    range: KeyRange,
    token: Option<String>,
    last_name: String,
    /// The tokens given since the last name, to tell a store that goes round in circles.
    seen: HashSet<String>,
    /// What a store that does not page has sent beyond one page.
    surplus: std::vec::IntoIter<Entry>,
    is_done: bool,
}

impl RangeLister {
    pub fn new(bucket: Arc<Bucket>, root: &str, range: KeyRange) -> Self {
        Self {
            bucket,
            root: root.to_owned(),
            token: None,
            last_name: String::new(),
            seen: HashSet::new(),
            surplus: Default::default(),
            is_done: range.is_empty(),
            range,
        }
    }

    /// A download's headers lack some metadata and invent other, so a source lists it.
    fn carries_metadata(&self) -> bool {
        self.bucket.role != Role::Sink
    }

    /// Asks for the range, or for a little more where a bound is no name.
    fn question(&self) -> Call {
        let whole = |key: &[u8]| [self.root.as_bytes(), key].concat();
        let start = whole(&self.range.start);
        let start = as_offset(&start).map_or_else(|| bounds::just_below(&start), str::to_owned);
        let end = self.range.end.as_ref().map(|end| whole(end));
        let fields = match self.carries_metadata() {
            true => &format!("{IDENTITY},{DESCRIPTION}"),
            false => IDENTITY,
        };
        let prefix = bounds::prefix(&self.root, self.range.common_prefix());
        self.bucket
            .listing(&prefix, fields, self.token.as_deref())
            .query_if("startOffset", Some(start.as_str()).filter(|start| **start > *prefix))
            .query_if("endOffset", end.as_deref().and_then(as_offset))
    }

    fn entry(&self, item: &Resource) -> Option<Entry> {
        let key = item.name.strip_prefix(&self.root)?;
        if !self.range.contains(key.as_bytes()) || upload::is_temporary(&item.name) {
            return None;
        }
        let mut entry = item.entry(key.into());
        // Under a customer's key, only a lookup gives the checksums that a read is checked with.
        if self.carries_metadata() && entry.checksums.get(Algorithm::Crc32c).is_some() {
            entry.metadata = Some(Arc::new(metadata::read(item)));
        }
        Some(entry)
    }

    /// An error leaves the lister as it was.
    fn take_in(&mut self, document: &[u8]) -> Result<Vec<Entry>> {
        let Listing { mut items, next_page_token, .. } = Listing::parse(document)?;
        // An emulator lists everything at once, in any order.
        items.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let untrustworthy = |what| Err(ErrorKind::Other.because(format!("the store {what}")));
        if items.first().is_some_and(|first| *first.name <= *self.last_name) {
            return untrustworthy("listed names out of order");
        }
        if next_page_token.as_ref().is_some_and(|token| self.seen.contains(token)) {
            return untrustworthy("gave the same page token twice");
        }
        if let Some(last) = items.last() {
            self.last_name = last.name.to_string();
            self.seen.clear();
        }
        let last_key = self.last_name.strip_prefix(&self.root);
        self.is_done = next_page_token.is_none()
            || last_key.is_some_and(|key| !self.range.ends_after(key.as_bytes()));
        self.seen.extend(next_page_token.clone());
        self.token = next_page_token;
        let mut entries = Vec::with_capacity(items.len());
        entries.extend(items.iter().filter_map(|item| self.entry(item)));
        Ok(entries)
    }
}

fn as_offset(bound: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bound).ok();
    text.filter(|text| text.len() <= MAX_NAME_LEN && !text.contains(char::is_control))
}

#[async_trait]
impl Lister for RangeLister {
    async fn next_page(&mut self) -> Result<Page> {
        let mut entries: Vec<_> = self.surplus.by_ref().take(PAGE_SIZE).collect();
        if entries.is_empty() && !self.is_done {
            let document = match self.bucket.fetch(self.question()).await {
                Err(error)
                    if matches!(error.kind, ErrorKind::NotFound | ErrorKind::MissingRoot) =>
                {
                    return Err(self.bucket.missing());
                }
                document => document?,
            };
            entries = self.take_in(&document)?;
            self.surplus = entries.split_off(entries.len().min(PAGE_SIZE)).into_iter();
        }
        Ok(Page { entries, more: !self.is_done || self.has_surplus() })
    }

    fn has_surplus(&self) -> bool {
        self.surplus.len() > 0
    }
}
