//! One side's position in a key range.

use std::collections::VecDeque;

use futures::{StreamExt, TryStreamExt, stream};
use sealift_core::{Entry, ErrorKind, Key, KeyRange, Lister, Result};

use crate::flow::Side;

/// A page costs about as much as a dozen lookups, so one must show an eightieth of its thousand
/// keys to be wanted.
const UNWANTED_PER_WANTED: usize = 80;
/// One page of unwanted keys may be a gap. This many in a row are a pattern.
const SPARSE_PAGES: u32 = 2;
const LOOKUPS_AT_ONCE: usize = 64;

pub(crate) struct Cursor {
    side: Side,
    /// Listed, and not yet taken.
    pub buffer: VecDeque<Entry>,
    /// What has not been listed yet. Everything below it is known.
    rest: Option<KeyRange>,
    lister: Option<Box<dyn Lister>>,
    /// The length of the last page.
    pub page_len: usize,
    aim: Aim,
    sparse_pages: u32,
}

/// What the next fill is for.
#[derive(Default)]
enum Aim {
    #[default]
    Everything,
    /// A page is worth its cost if it gets past this key.
    Past(Key),
    Keys(Vec<Key>),
}

impl Cursor {
    pub fn new(side: &Side, range: KeyRange) -> Self {
        Self::holding(side, VecDeque::new(), Some(range))
    }

    /// A cursor that lists nothing: `entries` are all there is.
    pub fn over(side: &Side, entries: Vec<Entry>) -> Self {
        Self::holding(side, entries.into(), None)
    }

    fn holding(side: &Side, buffer: VecDeque<Entry>, rest: Option<KeyRange>) -> Self {
        let rest = rest.filter(|rest| !rest.is_empty());
        let (side, aim) = (side.clone(), Aim::default());
        Self { side, buffer, rest, lister: None, page_len: 0, aim, sparse_pages: 0 }
    }

    pub fn is_local(&self) -> bool {
        self.side.is_local()
    }

    /// The first key that is not known yet; `None` once the range is listed to its end.
    pub fn frontier(&self) -> Option<&Key> {
        self.rest.as_ref().map(|rest| &rest.start)
    }

    pub fn has_surplus(&self) -> bool {
        self.lister.as_ref().is_some_and(|lister| lister.has_surplus())
    }

    pub fn is_exhausted(&self) -> bool {
        self.rest.is_none() && self.buffer.is_empty()
    }

    /// Declares that, of the next stretch, only the sorted `wanted` keys matter. Returns whether
    /// any of them is still unknown.
    pub fn aim_at<'a>(&mut self, wanted: impl Iterator<Item = &'a Key>) -> bool {
        let Some(rest) = &mut self.rest else { return false };
        let mut wanted = wanted.skip_while(|key| **key < rest.start).peekable();
        let Some(&first) = wanted.peek() else { return false };
        if self.side.is_local() || self.sparse_pages >= SPARSE_PAGES {
            self.aim = Aim::Keys(wanted.cloned().collect());
            return true;
        }
        let worthwhile = wanted.take(1 + self.page_len / UNWANTED_PER_WANTED).last();
        self.aim = Aim::Past(worthwhile.unwrap_or(first).clone());
        // With entries in hand, the wanted keys are close by: go on from the same page token.
        if self.buffer.is_empty() {
            rest.start = first.clone();
            self.lister = None;
        }
        true
    }

    /// Lists on, unless a page's worth is still waiting. Topping up both sides in every round
    /// keeps their requests side by side even where their pages do not line up.
    pub async fn fill(&mut self) -> Result<()> {
        if self.rest.is_none() {
            return Ok(());
        }
        let filled = match std::mem::take(&mut self.aim) {
            Aim::Keys(keys) => self.look_up(&keys).await,
            _ if self.buffer.len() >= self.page_len.max(1) => Ok(()),
            Aim::Everything => self.list_page().await,
            Aim::Past(key) => self.list_page().await.map(|()| {
                let sparse = self.page_len > UNWANTED_PER_WANTED
                    && self.frontier().is_some_and(|frontier| *frontier <= key);
                self.sparse_pages = if sparse { self.sparse_pages + 1 } else { 0 };
            }),
        };
        filled
            .map_err(|error| error.context(format_args!("cannot list {}", self.side.store.name())))
    }

    async fn list_page(&mut self) -> Result<()> {
        let Some(rest) = &self.rest else { return Ok(()) };
        let lister = self.lister.get_or_insert_with(|| self.side.store.list(rest.clone()));
        let mut attempts = self.side.attempts();
        let mut page = loop {
            if let Some(page) = attempts.make(&attempts.watch(0), lister.next_page()).await {
                break page?;
            }
        };
        check_order(&rest.start, &page.entries)?;
        self.page_len = page.entries.len();
        // The lister does not know that a split has shortened the range.
        let inside = page.entries.partition_point(|entry| rest.ends_after(&entry.key));
        page.entries.truncate(inside);
        if !page.more || inside < self.page_len {
            (self.rest, self.lister) = (None, None);
        } else if let Some(last) = page.entries.last() {
            self.advance_past(&last.key);
        }
        self.append(page.entries);
        Ok(())
    }

    async fn look_up(&mut self, keys: &[Key]) -> Result<()> {
        let side = &self.side;
        let entries = if side.is_local() {
            side.call(|| side.store.look_up(keys)).await?
        } else {
            let lookups = stream::iter(0..keys.len()).map(|index| async move {
                let _permit = side.flow.lookups.acquire().await;
                side.call(|| side.store.look_up(&keys[index..=index])).await
            });
            lookups.buffered(LOOKUPS_AT_ONCE).try_concat().await?
        };
        if let Some(last) = keys.last() {
            self.advance_past(last);
        }
        (self.lister, self.sparse_pages) = (None, 0);
        self.append(entries);
        Ok(())
    }

    fn advance_past(&mut self, key: &Key) {
        let rest = self.rest.take().map(|rest| KeyRange { start: key.successor(), ..rest });
        self.rest = rest.filter(|rest| !rest.is_empty());
    }

    fn append(&mut self, entries: Vec<Entry>) {
        if self.buffer.is_empty() {
            self.buffer = entries.into();
        } else {
            self.buffer.reserve_exact(entries.len());
            self.buffer.extend(entries);
        }
    }

    /// Takes the listed entries below `bound`, or all of them.
    pub fn take_below(&mut self, bound: Option<&Key>) -> VecDeque<Entry> {
        match bound.map_or(self.buffer.len(), |bound| self.count_below(bound)) {
            0 => VecDeque::new(),
            count => {
                let kept = self.buffer.split_off(count);
                std::mem::replace(&mut self.buffer, kept)
            }
        }
    }

    /// The bytes of the names and user metadata in the last page.
    pub fn text_len(&self) -> u64 {
        let text_len = |entry: &Entry| {
            let user = entry.metadata.iter().flat_map(|metadata| &metadata.user);
            entry.key.len() + user.map(|(name, value)| name.len() + value.len()).sum::<usize>()
        };
        self.buffer.iter().rev().take(self.page_len).map(text_len).sum::<usize>() as u64
    }

    pub fn count_below(&self, bound: &Key) -> usize {
        self.buffer.partition_point(|entry| entry.key < *bound)
    }

    /// Hands everything from `cut` on, listed or not, to a new cursor.
    pub fn split_off(&mut self, cut: &Key) -> Self {
        let buffer = self.buffer.split_off(self.count_below(cut));
        let rest = self.rest.take();
        let above =
            rest.clone().map(|rest| KeyRange { start: rest.start.max(cut.clone()), ..rest });
        let below = rest.map(|rest| KeyRange { end: Some(cut.clone()), ..rest });
        self.rest = below.filter(|rest| !rest.is_empty());
        Self::holding(&self.side, buffer, above)
    }

    /// Answers for as many of the sorted `keys` as one request or one round of lookups covers:
    /// an entry or `None` for each, in order.
    pub async fn find(&mut self, keys: &[Key]) -> Result<Vec<Option<Entry>>> {
        self.aim_at(keys.iter());
        self.fill().await?;
        let known =
            keys.partition_point(|key| self.frontier().is_none_or(|frontier| key < frontier));
        let mut listed = self.take_below(None).into_iter().peekable();
        let entry_for = |key: &Key| {
            while listed.next_if(|entry| entry.key < *key).is_some() {}
            listed.next_if(|entry| entry.key == *key)
        };
        Ok(keys[..known].iter().map(entry_for).collect())
    }

    /// A cursor for [`Self::find`].
    pub fn around(side: &Side, keys: &[Key]) -> Self {
        let range = keys.first().zip(keys.last());
        let range = range
            .map(|(first, last)| KeyRange { start: first.clone(), end: Some(last.successor()) });
        let mut cursor = Self::holding(side, VecDeque::new(), range);
        if let [_] = keys {
            cursor.prefer_lookups();
        }
        cursor
    }

    pub fn prefer_lookups(&mut self) {
        self.sparse_pages = SPARSE_PAGES;
    }
}

fn check_order(start: &Key, entries: &[Entry]) -> Result<()> {
    let misplaced = (entries.first().filter(|first| first.key < *start)).or_else(|| {
        entries.windows(2).find(|pair| pair[0].key >= pair[1].key).map(|pair| &pair[1])
    });
    misplaced.map_or(Ok(()), |entry| {
        let problem = format!("the listing is not in byte order at \"{}\"", entry.key);
        Err(ErrorKind::Unsupported.because(problem))
    })
}
