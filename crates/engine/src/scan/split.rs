//! Guesses where to cut the unlisted rest of a key range.
//!
//! Keys are read as numbers whose digits are the positions at which listed keys were seen to
//! branch. Text that never varies, such as a long shared prefix, is then no part of the number. A
//! page shows how many keys lie under one digit, which gives the size of the rest. A wrong guess
//! costs one request, never a key.

use std::collections::{BTreeSet, HashMap};

use sealift_core::{Key, common_prefix_len};

/// A cut costs up to one more page, so a piece should hold several.
const PAGES_PER_PIECE: f64 = 2.5;
/// Positions above the known ones that are tried at once, as a counter's next digits.
const ESCAPES: usize = 3;
const MOST_SHAPES: usize = 4096;
const MOST_SYMBOLS: usize = 128;
/// In a script of thousands of symbols, a page shows a sample. Each stands for up to this many.
const WIDEST_GAP: u32 = 256;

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

    /// At most `most` ascending cuts between the end of a full `page` and `end`.
    pub fn cuts(&mut self, page: &[&Key], end: Option<&Key>, most: usize) -> Vec<Key> {
        let (Some(last), Some((depth, mut child_pages))) = (page.last(), density(page)) else {
            return Vec::new();
        };
        let mut alphabet = BTreeSet::new();
        for pair in page.windows(2) {
            if let Some((before, symbols)) = branch(pair[0], pair[1]) {
                alphabet.extend(symbols);
                if before.len() <= depth + 1 {
                    self.learn(pair[0], pair[1]);
                }
            }
        }
        let text = valid_prefix(last);
        let cut_at = |at: usize, symbol: char| Key::from(format!("{}{symbol}", &text[..at]));
        let inside = |cut: &Key| cut > *last && end.is_none_or(|end| cut < end);

        // From the deepest position up, which is from the nearest keys to the farthest.
        let (mut stretches, mut escapes) = (Vec::new(), Vec::new());
        // How many unknown positions lie between the current one and a known one below it.
        let mut unknown = 0;
        let narrowest =
            gaps(&alphabet).filter(|(symbol, _)| !symbol.is_ascii()).map(|(_, gap)| gap);
        let narrowest = narrowest.filter(|gap| *gap > 0).min().unwrap_or(1);
        for (at, current) in text.char_indices().rev().filter(|(at, _)| *at <= depth) {
            let position = self.positions.get(&shape(&text[..at]));
            let Some(position) = position.filter(|position| !position.seen.is_empty()) else {
                // A counter's next digits have not turned yet. Past other text, one cut finds out
                // where the keys go on.
                let counts = current.is_ascii_digit() || alphabet.contains(&current);
                let worth_a_try =
                    position.is_none_or(|position| position.likelihood(current) > 0.2);
                if (unknown == 0 || (counts && unknown < ESCAPES)) && worth_a_try {
                    escapes.extend((current..=char::MAX).nth(1).map(|next| cut_at(at, next)));
                }
                unknown = if counts { unknown + 1 } else { ESCAPES };
                continue;
            };
            let mut children = 0.0;
            for (symbol, gap) in gaps(&(&plausible(text, at, current, &alphabet) | &position.seen))
            {
                let stands_for =
                    if symbol.is_ascii() { 1 } else { (gap / narrowest).clamp(1, WIDEST_GAP) };
                let expected = f64::from(stands_for) * position.likelihood(symbol);
                children += expected;
                if symbol > current {
                    stretches.push((cut_at(at, symbol), expected * child_pages));
                }
            }
            child_pages *= f64::max(children, 1.0);
            unknown = 0;
        }
        stretches.retain(|(cut, _)| inside(cut));
        escapes.retain(inside);
        escapes.truncate(most.div_ceil(2));
        let mut cuts = even_cuts(stretches, most - escapes.len());
        cuts.extend(escapes);
        cuts.sort_unstable();
        cuts
    }
}

/// Each symbol with the distance to the next, which is 0 for the last.
fn gaps(symbols: &BTreeSet<char>) -> impl Iterator<Item = (char, u32)> {
    let pairs = symbols.iter().zip(symbols.iter().skip(1).chain(symbols.last()));
    pairs.map(|(&symbol, &next)| (symbol, next as u32 - symbol as u32))
}

/// Picks from the ascending starts of `stretches`, so that the pieces hold about as many pages.
fn even_cuts(stretches: Vec<(Key, f64)>, most: usize) -> Vec<Key> {
    let total: f64 = stretches.iter().map(|(_, pages)| pages).sum();
    let share = (total / (most + 1) as f64).max(PAGES_PER_PIECE);
    let (mut piece, mut left) = (0.0, total);
    let mut cuts = Vec::new();
    for (cut, pages) in stretches {
        if piece + pages / 2.0 >= share && left >= share / 2.0 && cuts.len() < most {
            cuts.push(cut);
            piece = 0.0;
        }
        piece += pages;
        left -= pages;
    }
    cuts
}

/// The position at which the page's keys advance, and the pages under one symbol there.
///
/// Of two stretches the narrower counts, since either may straddle a carry such as `0999`, `1000`.
fn density(page: &[&Key]) -> Option<(usize, f64)> {
    let measure = |keys: &[&Key]| {
        let depth = branch(keys.first()?, keys.last()?)?.0.len();
        let advances = |pair: &&[&Key]| {
            branch(pair[0], pair[1]).is_some_and(|(before, _)| before.len() == depth)
        };
        let steps = keys.windows(2).filter(advances).count().max(1);
        Some((depth, keys.len() as f64 / page.len() as f64 / steps as f64))
    };
    page.rchunks((page.len() / 3).max(2))
        .take(2)
        .filter_map(measure)
        .max_by_key(|(depth, _)| *depth)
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
