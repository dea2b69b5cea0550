//! Cuts for a range that goes on and on, although its pages have been no guide to its size.
//!
//! Names made of words share beginnings of any length. Several pages show the position at which
//! such a range really advances, where one page shows only the word that it happens to be in.

use std::collections::BTreeSet;

use sealift_core::{Key, common_prefix_len};

use super::{PAGES_PER_PIECE, Rest, plausible, valid_prefix};

const PAGES_TO_JUDGE_BY: u32 = 3;

/// The full pages of one range since it was last judged.
#[derive(Default)]
pub struct Course {
    origin: Option<Key>,
    pages: u32,
}

impl Course {
    /// Notes a full page. After every few, gives at most `most` ascending cuts before `end`.
    pub fn cuts(&mut self, page: &[&Key], end: Option<&Key>, most: usize) -> Vec<Key> {
        let Some((&first, &last)) = page.first().zip(page.last()) else { return Vec::new() };
        let origin = self.origin.get_or_insert_with(|| Key::copy_from(first)).clone();
        self.pages += 1;
        if self.pages < PAGES_TO_JUDGE_BY || most == 0 {
            return Vec::new();
        }
        let pages = f64::from(std::mem::take(self).pages);
        let shared = valid_prefix(&last[..common_prefix_len(&origin, last)]).len();
        let rest = Rest { page: &[&origin, last], last, text: valid_prefix(last), shared, end };
        // Numbers and large scripts are better judged by their density.
        let current = rest.text[shared..].chars().next();
        let Some(current) = current.filter(|it| it.is_ascii() && !it.is_ascii_digit()) else {
            return Vec::new();
        };
        let symbols = plausible(rest.text, shared, current, &BTreeSet::new()).into_iter();
        let ahead: Vec<_> =
            symbols.map(|it| rest.cut_at(shared, it)).filter(|cut| rest.holds(cut)).collect();
        let pages_ahead = pages * ahead.len() as f64 / rest.advance_at(shared).max(1.0);
        let middle = ahead.get(ahead.len() / 2).filter(|_| pages_ahead >= 2.0 * PAGES_PER_PIECE);
        let past = (rest.text[..shared].char_indices().next_back())
            .and_then(|(at, symbol)| rest.cut_after(at, symbol))
            .filter(|cut| rest.holds(cut));
        let mut cuts: Vec<_> = past.into_iter().chain(middle.cloned()).take(most).collect();
        cuts.reverse();
        cuts
    }
}
