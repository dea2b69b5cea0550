//! Turns a range of arbitrary bytes into the `prefix` and `start-after` that stores accept.

const MAX_NAME_LEN: usize = 1024;
/// Stores on file systems refuse longer segments, even in a prefix.
const MAX_SEGMENT_LEN: usize = 255;

/// The longest start of `shared` that any store takes as a prefix after `root`.
pub(crate) fn prefix(root: &str, shared: &[u8]) -> String {
    let shared = valid_start(shared, MAX_NAME_LEN.saturating_sub(root.len()));
    let plain = shared.split_inclusive('/').take_while(|piece| {
        let segment = piece.trim_end_matches('/');
        (1..=MAX_SEGMENT_LEN).contains(&segment.len())
            && !is_dots(segment)
            && !segment.contains(char::is_control)
    });
    std::iter::once(root).chain(plain).collect()
}

/// A name below `start` with as good as no names between the two.
pub(crate) fn just_below(start: &[u8]) -> String {
    // Stores refuse a NUL, so the listing starts after what comes before the first one.
    let start = start.split_inclusive(|&byte| byte == 0).next().unwrap_or_default();
    let mut stem = valid_start(start, MAX_NAME_LEN);
    if stem.len() == start.len() {
        stem = stem.char_indices().next_back().map_or("", |(last, _)| &stem[..last]);
    }
    let mut below = stem.to_owned();
    if let Some(character) = greatest_character_below(&start[stem.len()..]) {
        below.extend([character, char::MAX]);
    }
    valid_start(below.as_bytes(), MAX_NAME_LEN).to_owned()
}

/// `name` up to its first `.` or `..` segment.
pub(crate) fn before_dot_segments(name: &str) -> &str {
    let plain = name.split_inclusive('/').take_while(|piece| !is_dots(piece.trim_end_matches('/')));
    &name[..plain.map(str::len).sum()]
}

fn is_dots(segment: &str) -> bool {
    matches!(segment.trim(), "." | "..")
}

fn valid_start(bytes: &[u8], max_len: usize) -> &str {
    bytes[..bytes.len().min(max_len)].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// The greatest character such that all that starts with it sorts below `bytes`, among those
/// that a store can repeat in XML.
fn greatest_character_below(bytes: &[u8]) -> Option<char> {
    let is_below = |character: char| {
        let mut buffer = [0; 4];
        let encoded = character.encode_utf8(&mut buffer).as_bytes();
        encoded < bytes && !bytes.starts_with(encoded)
    };
    // UTF-8 sorts like code points, so the answer can be found bit by bit.
    let at_or_before = |code: u32| char::from_u32(code).unwrap_or('\u{d7ff}');
    let code = (0..21).rev().fold(0, |code, bit| {
        let higher = code | 1 << bit;
        if higher <= char::MAX as u32 && is_below(at_or_before(higher)) { higher } else { code }
    });
    match at_or_before(code) {
        ..' ' => None,
        '\u{fffe}' | '\u{ffff}' => Some('\u{fffd}'),
        character => Some(character),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_starts_right_below_any_bound() {
        assert_eq!(just_below(b"logs/a\0"), "logs/a");
        assert_eq!(just_below(b"logs/b"), "logs/a\u{10ffff}");
        assert_eq!(just_below(b"a\xff"), "a\u{10ffff}\u{10ffff}");
        assert_eq!(just_below(b"a\xc3"), "a\u{bf}\u{10ffff}");
        assert_eq!(just_below("\u{e000}".as_bytes()), "\u{d7ff}\u{10ffff}");
    }

    #[test]
    fn the_start_is_always_below_the_bound_and_short_enough() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 8] =
            [b"\0", b"\x01", b"/", b"a", b"\xc3", b"\xa9", b"\xff", "\u{10ffff}".as_bytes()];
        for _ in 0..20_000 {
            let mut bound = vec![b'x'; [0, 1019, 1023][random.usize(..3)]];
            (0..random.usize(1..5)).for_each(|_| bound.extend(pieces[random.usize(..8)]));
            let below = just_below(&bound);
            assert!(below.as_bytes() < &bound[..] && below.len() <= MAX_NAME_LEN, "{bound:?}");
        }
    }

    #[test]
    fn a_prefix_stops_before_what_some_stores_refuse() {
        assert_eq!(prefix("r/", b"a/b\xc3"), "r/a/b");
        assert_eq!(prefix("r/", b"a//b"), "r/a/");
        assert_eq!(prefix("r/", b"a/."), "r/a/");
        assert_eq!(prefix("", b"/a"), "");
    }
}
