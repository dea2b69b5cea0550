//! Guesses where to cut the unlisted rest of a key range. A wrong guess costs one request, never a
//! key.

mod course;
mod numbers;
mod trees;

use std::collections::{BTreeSet, HashMap};

pub(super) use course::Course;
use sealift_core::{Key, common_prefix_len};

/// A cut costs up to one more page, so a piece should hold several.
const PAGES_PER_PIECE: f64 = 2.5;
const MOST_SHAPES: usize = 4096;
const MOST_SYMBOLS: usize = 128;

/// What all listers have learnt about how keys are built.
#[derive(Default)]
pub(super) struct Splitter {
    /// By the [`shape`] of the text before them.
    positions: HashMap<u64, Position>,
}

/// A position at which keys were seen to branch, or were cut to find out.
#[derive(Default)]
struct Position {
    seen: BTreeSet<char>,
    /// How often a cut here met keys: at a symbol that was not seen before, and at one that was.
    odds: [Odds; 2],
}

#[derive(Default)]
struct Odds {
    hits: f64,
    tries: f64,
}

impl Position {
    fn likelihood(&self, symbol: char) -> f64 {
        let seen = self.seen.contains(&symbol);
        let Odds { hits, tries } = self.odds[usize::from(seen)];
        (hits + if seen { 1.0 } else { 0.7 }) / (tries + 1.0)
    }
}

impl Splitter {
    /// Notes how a cut turned out: `below` is a key under it, and `first` its piece's first key.
    pub fn review(&mut self, cut: &Key, below: &Key, first: Option<&Key>) {
        let text = valid_prefix(cut);
        if let Some((at, symbol)) = text.char_indices().next_back() {
            let position = self.position(&text[..at]);
            let odds = &mut position.odds[usize::from(position.seen.contains(&symbol))];
            let is_near = |first: &Key| first.starts_with(cut) || !symbol.is_ascii();
            odds.hits += f64::from(first.is_some_and(is_near));
            odds.tries += 1.0;
        }
        first.into_iter().for_each(|first| self.learn(below, first));
    }

    /// Notes where two keys part.
    pub fn learn(&mut self, a: &[u8], b: &[u8]) {
        let Some((before, symbols)) = branch(a, b) else { return };
        let seen = &mut self.position(before).seen;
        if seen.len() < MOST_SYMBOLS {
            seen.extend(symbols);
        }
    }

    fn position(&mut self, before: &str) -> &mut Position {
        if self.positions.len() >= MOST_SHAPES {
            self.positions.clear();
        }
        self.positions.entry(shape(before)).or_default()
    }

    /// The position after `before`, if keys were seen to branch there.
    fn known(&self, before: &str) -> Option<&Position> {
        self.positions.get(&shape(before)).filter(|position| !position.seen.is_empty())
    }

    /// At most `most` ascending cuts between the end of a full `page` and `end`.
    pub fn cuts(&mut self, page: &[&Key], end: Option<&Key>, most: usize) -> Vec<Key> {
        let Some((first, last)) = page.first().zip(page.last()) else { return Vec::new() };
        let (text, shared) = (valid_prefix(last), common_prefix_len(first, last));
        let rest = Rest { page, last, text, shared, end };
        let is_free_form = rest.is_free_form();
        let mut cuts =
            if is_free_form { self.cuts_in_tree(&rest) } else { self.cuts_past_folders(&rest) };
        cuts.truncate(most);
        if !is_free_form && cuts.len() < most {
            cuts.extend(self.cuts_in_numbers(&rest, most - cuts.len()));
        }
        cuts.sort_unstable();
        cuts.dedup();
        cuts
    }
}

/// What is left of a range after a full page.
struct Rest<'a> {
    page: &'a [&'a Key],
    last: &'a Key,
    /// As much of `last` as is UTF-8.
    text: &'a str,
    /// The length of what all of the page's keys begin with.
    shared: usize,
    end: Option<&'a Key>,
}

impl Rest<'_> {
    fn holds(&self, cut: &Key) -> bool {
        cut > self.last && self.end.is_none_or(|end| cut < end)
    }

    fn cut_at(&self, at: usize, symbol: char) -> Key {
        Key::from(format!("{}{symbol}", &self.text[..at]))
    }

    /// The first key after all that have `symbol` at a position.
    fn cut_after(&self, at: usize, symbol: char) -> Option<Key> {
        (symbol..=char::MAX).nth(1).map(|next| self.cut_at(at, next))
    }

    /// By how many symbols the page has moved on at a position.
    fn advance_at(&self, at: usize) -> f64 {
        let [first, last] = [self.page[0], self.last].map(|key| key.get(at).copied().unwrap_or(0));
        first.abs_diff(last).into()
    }
}

/// The text that two keys share, and the symbols with which they go on.
fn branch<'a>(a: &'a [u8], b: &'a [u8]) -> Option<(&'a str, impl Iterator<Item = char>)> {
    let before = valid_prefix(&a[..common_prefix_len(a, b)]);
    let next = |key: &[u8]| {
        let rest = &key[before.len()..];
        valid_prefix(&rest[..rest.len().min(4)]).chars().next()
    };
    Some((before, next(a).into_iter().chain([next(b)?])))
}

fn valid_prefix(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// Equal for texts that differ only in their letters and digits, such as `2024/01/` and `2025/12/`.
fn shape(text: &str) -> u64 {
    let class = |symbol: char| if symbol.is_ascii_punctuation() { u64::from(symbol) } else { 1 };
    text.chars().fold(0, |hash, symbol| hash.wrapping_mul(0x100_0000_01b3) ^ class(symbol))
}

/// The symbols that could stand where `text` has `current`, given the page's `alphabet`.
fn plausible(text: &str, at: usize, current: char, alphabet: &BTreeSet<char>) -> BTreeSet<char> {
    let is_separator = |symbol: char| !symbol.is_ascii_alphanumeric();
    let word =
        text[..at].rsplit(is_separator).take(1).chain(text[at..].split(is_separator).take(1));
    let in_number = word.flat_map(str::chars).all(|symbol| symbol.is_ascii_digit());
    match current {
        '0'..='9' if in_number => ('0'..='9').collect(),
        _ if alphabet.contains(&current) => alphabet.clone(),
        '0'..='9' => ('0'..='9').collect(),
        'a'..='z' => ('a'..='z').collect(),
        'A'..='Z' => ('A'..='Z').collect(),
        _ => BTreeSet::from([current]),
    }
}
