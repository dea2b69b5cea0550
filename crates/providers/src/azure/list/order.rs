//! Where the service's order departs from byte order.
//!
//! It sorts by UTF-16, which puts emoji before U+E000 to U+FFFF. A hierarchical account also puts
//! `/` before all else, and so `a/b` before `a-b`. Either way, after some stem, one class of
//! characters *overtakes* the class just below it. The names that go on from the stem with one of
//! the two classes lie together in both orders.

use std::cmp::Ordering;

use sealift_core::{Key, KeyRange, common_prefix_len};

use crate::azure::container::Namespace;
use crate::azure::names::MAX_NAME_CHARS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Swap {
    Slash,
    Surrogates,
}

/// A place in a name where the two orders part.
pub(super) struct Fork<'a> {
    pub stem: &'a [u8],
    pub swap: Swap,
    /// Whether the name goes on with the class that the service lists first.
    pub overtakes: bool,
}

impl Fork<'_> {
    /// The keys that the service lists last, though they come first.
    pub fn overtaken(&self) -> KeyRange {
        let start: &[u8] = if self.swap == Swap::Slash { b"\0" } else { b"\xee" };
        KeyRange { start: self.with(start), end: Some(self.overtaking_start()) }
    }

    pub fn overtaking_start(&self) -> Key {
        self.with(if self.swap == Swap::Slash { b"/" } else { b"\xf0" })
    }

    pub fn overtaking_end(&self) -> Key {
        self.with(if self.swap == Swap::Slash { b"0" } else { b"\xf5" })
    }

    /// A position with next to no names between it and the overtaken ones.
    pub fn before_overtaken(&self) -> String {
        let next = if self.swap == Swap::Slash { "/\u{fffd}" } else { "\u{e000}" };
        String::from_utf8_lossy(self.stem).into_owned() + next
    }

    fn with(&self, next: &[u8]) -> Key {
        [self.stem, next].concat().into()
    }
}

/// The forks of `name` after the root, outermost first. Those of a slash are included for a flat
/// account too, where the folder's marker alone overtakes.
pub(super) fn forks(name: &[u8], root_len: usize) -> impl DoubleEndedIterator<Item = Fork<'_>> {
    (root_len..name.len()).filter_map(move |at| {
        let stem = &name[..at];
        let may_be_folder = at > root_len && !stem.ends_with(b"/");
        let (swap, overtakes) = match name[at] {
            byte @ ..=b'/' if may_be_folder => (Swap::Slash, byte == b'/'),
            byte @ 0xee.. => (Swap::Surrogates, byte >= 0xf0),
            _ => return None,
        };
        Some(Fork { stem, swap, overtakes })
    })
}

pub(super) fn compare(namespace: Namespace, a: &[u8], b: &[u8]) -> Ordering {
    let at = common_prefix_len(a, b);
    let rank = |name: &[u8]| {
        name.get(at).map(|&byte| match byte {
            b'/' if namespace == Namespace::Hierarchical => -1,
            0xee | 0xef => 0x100 + i16::from(byte),
            _ => i16::from(byte),
        })
    };
    rank(a).cmp(&rank(b))
}

/// Where to have the service start, for the keys from `bound` on. `None` if there can be none.
pub(super) fn position(namespace: Namespace, root: &str, bound: &[u8]) -> Option<String> {
    let text = least_text_from(bound)?;
    let mut key = plain_start(text.strip_prefix(root)?, root);
    if namespace == Namespace::Hierarchical {
        key = key.split("//").next().unwrap_or_default().trim_end_matches('/');
    }
    Some([root, key].concat())
}

/// The longest start of `shared` that is fit for a prefix.
pub(super) fn prefix(root: &str, shared: &[u8]) -> String {
    let text = shared.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    [root, plain_start(text.strip_prefix(root).unwrap_or_default(), root)].concat()
}

/// `key` up to the first thing that the service might refuse or rewrite in a query.
fn plain_start<'a>(key: &'a str, root: &str) -> &'a str {
    let is_unfit = |character: char| {
        character.is_control() || matches!(character, '\\' | '\u{fffe}' | '\u{ffff}')
    };
    let mut len = root.encode_utf16().count();
    let unfit = key.char_indices().find(|&(_, character)| {
        len += character.len_utf16();
        len > MAX_NAME_CHARS || is_unfit(character)
    });
    let key = &key[..unfit.map_or(key.len(), |(at, _)| at)];
    let is_dots = |piece: &&str| matches!(piece.trim_end_matches('/'), "." | "..");
    &key[..key.split_inclusive('/').take_while(|piece| !is_dots(piece)).map(str::len).sum()]
}

/// The least valid text that is not below `bound`.
fn least_text_from(bound: &[u8]) -> Option<String> {
    let mut text = bound.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned();
    if text.len() == bound.len() {
        return Some(text);
    }
    loop {
        let rest = &bound[text.len()..];
        let at_or_after = |code: u32| char::from_u32(code).unwrap_or('\u{e000}');
        let reaches = |code| at_or_after(code).encode_utf8(&mut [0; 4]).as_bytes() >= rest;
        // UTF-8 sorts like code points, so the answer can be found by halving.
        let (mut low, mut high) = (0, char::MAX as u32 + 1);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if reaches(middle) { (low, middle) } else { (middle + 1, high) };
        }
        if low <= char::MAX as u32 {
            text.push(at_or_after(low));
            return Some(text);
        }
        text.pop()?;
    }
}
