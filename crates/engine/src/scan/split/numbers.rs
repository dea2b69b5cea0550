//! Cuts for keys that follow a pattern.
//!
//! They are read as numbers whose digits are the positions at which listed keys were seen to
//! branch. Text that never varies, such as a long shared prefix, is then no part of the number. A
//! page shows how many keys lie under one digit, which gives the size of the rest.

use std::collections::BTreeSet;

use sealift_core::Key;

use super::{PAGES_PER_PIECE, Rest, Splitter, branch, plausible, shape};

/// Positions above the known ones that are tried at once, as a counter's next digits.
const ESCAPES: usize = 3;
/// In a script of thousands of symbols, a page shows a sample. Each stands for up to this many.
const WIDEST_GAP: u32 = 256;

impl Splitter {
    pub(super) fn cuts_in_numbers(&mut self, rest: &Rest, most: usize) -> Vec<Key> {
        let &Rest { page, text, .. } = rest;
        let Some((depth, mut child_pages)) = density(page) else { return Vec::new() };
        let mut alphabet = BTreeSet::new();
        for pair in page.windows(2) {
            if let Some((before, symbols)) = branch(pair[0], pair[1]) {
                alphabet.extend(symbols);
                if before.len() <= depth + 1 {
                    self.learn(pair[0], pair[1]);
                }
            }
        }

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
                    escapes.extend(rest.cut_after(at, current));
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
                    stretches.push((rest.cut_at(at, symbol), expected * child_pages));
                }
            }
            child_pages *= f64::max(children, 1.0);
            unknown = 0;
        }
        stretches.retain(|(cut, _)| rest.holds(cut));
        escapes.retain(|cut| rest.holds(cut));
        escapes.truncate(most.div_ceil(2));
        let mut cuts = even_cuts(stretches, most - escapes.len());
        cuts.extend(escapes);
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
