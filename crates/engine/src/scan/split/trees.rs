//! Cuts at folders.
//!
//! Folders with free-form names differ too much in size for a page to say anything about the rest.
//! Most of it lies beside the outermost ones, so that is where a range is halved.

use std::collections::BTreeSet;
use std::ops::Range;

use sealift_core::Key;

use super::{PAGES_PER_PIECE, Rest, Splitter, plausible, shape, valid_prefix};

const SAMPLES: usize = 20;
/// Keys of one pattern have no more shapes of folder path in a page, even where a counter carries.
const MOST_REGULAR_SHAPES: usize = 2;

impl Splitter {
    /// Past each folder, from the outermost in, down to one whose siblings are understood.
    pub(super) fn cuts_past_folders(&self, rest: &Rest) -> Vec<Key> {
        let with_room = rest.names().filter_map(|name| Some((rest.past(&name)?, name)));
        let is_understood = |name: &Range<usize>| {
            rest.symbols(name).any(|(at, _)| self.known(&rest.text[..at]).is_some())
        };
        with_room.take_while(|(_, name)| !is_understood(name)).map(|(cut, _)| cut).collect()
    }

    /// Past the outermost folder that may have siblings in the range, and in the middle of those.
    pub(super) fn cuts_in_tree(&self, rest: &Rest) -> Vec<Key> {
        let cuts = |name: Range<usize>| match rest.past(&name) {
            None if name.end <= rest.shared => None,
            past => Some(past.into_iter().chain(self.middle(rest, &name)).collect()),
        };
        rest.names().find_map(cuts).unwrap_or_default()
    }

    /// Of the names that may follow this one in its folder.
    fn middle(&self, rest: &Rest, name: &Range<usize>) -> Option<Key> {
        for (at, current) in rest.symbols(name).take_while(|(at, _)| *at <= rest.shared) {
            let known = self.known(&rest.text[..at]);
            if at != name.start && at != rest.shared && known.is_none() {
                continue;
            }
            let mut symbols = plausible(rest.text, at, current, &BTreeSet::new());
            symbols.extend(known.iter().flat_map(|position| &position.seen));
            let cuts = symbols.into_iter().map(|symbol| rest.cut_at(at, symbol));
            let cuts: Vec<_> = cuts.filter(|cut| rest.holds(cut)).collect();
            if let Some(middle) = cuts.get(cuts.len() / 2) {
                let is_worth_it = cuts.len() as f64 >= PAGES_PER_PIECE * rest.advance_at(at);
                return is_worth_it.then(|| middle.clone());
            }
        }
        None
    }
}

impl Rest<'_> {
    /// Whether the page's folders follow no pattern, and its keys advance neither by a number nor
    /// in a large script, for both of which the page's density tells more.
    pub(super) fn is_free_form(&self) -> bool {
        let folder = |key: &&Key| valid_prefix(key).rsplit_once('/').map(|(path, _)| shape(path));
        let sample = self.page.iter().step_by(self.page.len() / SAMPLES + 1);
        sample.map(folder).collect::<BTreeSet<_>>().len() > MOST_REGULAR_SHAPES
            && self.last.get(self.shared).is_some_and(|it| it.is_ascii() && !it.is_ascii_digit())
    }

    /// The names in the last key, each with its slash, down to the one in which the page advances.
    fn names(&self) -> impl Iterator<Item = Range<usize>> {
        let names = self.text.split_inclusive('/').scan(0, |end, name| {
            *end += name.len();
            Some(*end - name.len()..*end)
        });
        names.take_while(|name| name.start <= self.shared)
    }

    fn symbols(&self, name: &Range<usize>) -> impl Iterator<Item = (usize, char)> {
        self.text[name.clone()].char_indices().map(|(at, symbol)| (name.start + at, symbol))
    }

    /// The first key after a folder that holds the whole page, if the range goes on there.
    fn past(&self, name: &Range<usize>) -> Option<Key> {
        let holds_page = name.end <= self.shared && self.text[..name.end].ends_with('/');
        holds_page.then(|| self.cut_at(name.end - 1, '0')).filter(|cut| self.holds(cut))
    }
}
