//! Which keys have been listed on both sides.

use std::collections::BTreeMap;

use sealift_core::{Key, KeyRange};

/// Finished ranges, joined where they touch.
#[derive(Default)]
pub(super) struct Coverage(BTreeMap<Key, Option<Key>>);

impl Coverage {
    pub fn add(&mut self, KeyRange { start, mut end }: KeyRange) {
        if let Some(next_end) = end.as_ref().and_then(|end| self.0.remove(end)) {
            end = next_end;
        }
        match self.0.range_mut(..start.clone()).next_back() {
            Some((_, previous_end)) if previous_end.as_ref() == Some(&start) => *previous_end = end,
            _ => drop(self.0.insert(start, end)),
        }
    }

    pub fn covers(&self, range: &KeyRange) -> bool {
        let below = self.0.range(..=range.start.clone()).next_back();
        below.is_some_and(|(_, end)| match (end, &range.end) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(end), Some(wanted)) => end >= wanted,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ranges_without_a_gap_cover_the_key_space() {
        let range = |start: &str, end: Option<&str>| KeyRange {
            start: start.into(),
            end: end.map(Key::from),
        };
        let mut coverage = Coverage::default();
        coverage.add(range("m", None));
        coverage.add(range("", Some("c")));
        assert!(!coverage.covers(&KeyRange::default()));
        assert!(
            coverage.covers(&range("a", Some("c"))) && !coverage.covers(&range("a", Some("d")))
        );
        coverage.add(range("c", Some("m")));
        assert!(coverage.covers(&KeyRange::default()));
    }
}
