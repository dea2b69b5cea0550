//! Listing, a page for each request.

use async_trait::async_trait;
use sealift_core::{Key, KeyRange, Lister, Page, Result};

use super::{Fault, MemoryStore, Op};

pub struct MemoryLister {
    pub store: MemoryStore,
    /// What is left to list.
    pub range: KeyRange,
}

#[async_trait]
impl Lister for MemoryLister {
    async fn next_page(&mut self) -> Result<Page> {
        let reply = self.store.request(Op::List, &self.range.start, |fault| Ok(self.page(fault)));
        let page = reply.await?;
        if let Some(last) = page.entries.iter().map(|entry| &entry.key).max() {
            self.range.start = last.successor();
        }
        Ok(page)
    }
}

impl MemoryLister {
    fn page(&self, fault: Option<Fault>) -> Page {
        if fault == Some(Fault::EmptyPage) {
            return Page { entries: Vec::new(), more: true };
        }
        let options = self.store.options();
        let bucket = self.store.shared.bucket.lock();
        let in_range = |(key, _): &(Key, _)| self.range.ends_after(key);
        let mut objects = self.store.objects_from(&bucket, &self.range.start).take_while(in_range);
        let mut entries: Vec<_> = (objects.by_ref().take(options.page_size))
            .map(|(key, object)| object.listed(key, options))
            .collect();
        if fault == Some(Fault::DisorderedPage)
            && let [first, .., last] = entries.as_mut_slice()
        {
            std::mem::swap(first, last);
        }
        Page { more: objects.next().is_some(), entries }
    }
}
