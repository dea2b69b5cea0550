//! Order, ranges, pages and names.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use sealift_core::{Entry, ErrorKind, Key, KeyRange, Kind, PAGE_SIZE};

use super::client::{Client, failure};

fn keys(entries: Vec<Entry>) -> Vec<Key> {
    entries.into_iter().map(|entry| entry.key).collect()
}

pub async fn any_range_lists_in_byte_order(client: &Client) {
    let names = ["B", "a-b", "a.b", "a/b", "a/c/d", "a/c0", "a0", "b", "é", "\u{ff5e}", "😀"];
    let mut expected: BTreeSet<_> = names.iter().map(|name| client.key(name)).collect();
    for name in names.iter().rev() {
        client.create(name, name).await;
    }
    if client.is_tree() {
        expected.extend(["", "a/", "a/c/"].map(|folder| client.key(folder)));
    }
    let bounds: [&[u8]; 14] = [
        b"",
        b"\0",
        b"a",
        b"a-b",
        b"a-b\0",
        b"a/",
        b"a/\0",
        b"a/b/",
        b"a/c/d",
        b"a/c\xff",
        b"a0",
        b"\xc3",
        b"\xef\xbd\x9e\x80",
        b"\xff",
    ];
    for (index, start) in bounds.iter().enumerate() {
        for end in &bounds[index.saturating_sub(1)..] {
            let range = KeyRange { start: client.key(start), end: Some(client.key(end)) };
            let inside: Vec<_> =
                expected.iter().filter(|key| range.contains(key)).cloned().collect();
            assert_eq!(keys(client.list(range.clone()).await), inside, "{range:?}");
        }
    }
    // This behaviour runs first, so the store holds nothing else.
    assert_eq!(keys(client.list(KeyRange::default()).await), Vec::from_iter(expected));
}

pub async fn long_listings_come_in_pages(client: &Client) {
    if client.quirks.slows_with_each_object {
        return;
    }
    let names: Vec<_> = (0..PAGE_SIZE + 50).map(|number| format!("{number:04}")).collect();
    let create = |name| async move { drop(client.create(name, "x").await) };
    stream::iter(&names).for_each_concurrent(32, create).await;
    let expected: Vec<_> = names.iter().map(|name| client.key(name)).collect();
    for (start, end) in [(0, PAGE_SIZE + 49), (7, PAGE_SIZE + 7), (990, PAGE_SIZE + 10)] {
        let range = KeyRange { start: expected[start].clone(), end: Some(expected[end].clone()) };
        assert_eq!(keys(client.list(range).await), expected[start..end]);
    }
    assert_eq!(client.names().await.len(), names.len());
}

pub async fn awkward_names_stay_as_they_are(client: &Client) {
    let long = ["n".repeat(255), "o".repeat(300), "p/".repeat(600) + "p"];
    let text = [
        "a+b",
        "a b",
        " lead",
        "trail ",
        "a%2Fb",
        "100%",
        "q?#*",
        "a&b=<c>",
        "\"it's\"",
        "a\\b",
        "~:@$,;",
        "one\u{1}",
        "line\nfeed",
        "return\r",
        "tab\t",
        "caf\u{e9}",
        "cafe\u{301}",
        "Case",
        "case",
        "...",
        ".hidden",
        "-dash",
        "s//t",
        "/lead",
        "u/./v",
        "w/../x",
        "y/..",
        "s/t",
    ];
    let names = text.into_iter().chain(long.iter().map(String::as_str)).map(str::as_bytes);
    let mut stored = BTreeSet::new();
    for name in names.chain([&b"byte\xfe"[..], b"byte\xff"]) {
        if (client.quirks.confuses_name)(name) {
            continue;
        }
        let target = client.target(name);
        let outcome = client.put(&target, name).await;
        if let Err(refusal) = client.store.check_name(&target.key) {
            assert_eq!(refusal.kind, ErrorKind::InvalidName);
            assert_eq!(failure(outcome), Some(ErrorKind::InvalidName), "{:?}", target.key);
        } else if (client.quirks.refuses_name)(&target.key) {
            assert!(outcome.is_err(), "{:?} is not refused after all", target.key);
        } else {
            assert_eq!(outcome.err(), None, "{:?}", target.key);
            stored.insert(Key::copy_from(name));
        }
    }
    assert!(stored.contains(&"a+b".into()));
    assert_eq!(client.names().await, Vec::from_iter(stored.clone()));
    let mut entries = Vec::new();
    for name in &stored {
        assert_eq!(client.content(&**name).await, **name);
        entries.push(client.entry(&**name).await);
    }
    assert_eq!(client.delete(&entries).await, vec![Ok(()); entries.len()]);
    assert_eq!(client.names().await, []);
}

pub async fn folder_markers_are_kept(client: &Client) {
    client.create("empty/", "").await;
    client.create("full/", "").await;
    client.create("full/file", "x").await;
    let listed = client.list(KeyRange { start: client.key("e"), end: Some(client.key("g")) }).await;
    let kinds: Vec<_> = listed.iter().map(|entry| (entry.kind.clone(), entry.size)).collect();
    assert_eq!(keys(listed), ["empty/", "full/", "full/file"].map(|name| client.key(name)));
    let (empty, full) = match client.is_tree() {
        true => (Kind::EmptyFolder, Kind::Folder),
        false => (Kind::Object, Kind::Object),
    };
    assert_eq!(client.entry("empty/").await.kind, empty);
    assert_eq!(client.entry("full/").await.kind, full);
    assert_eq!(kinds, [(empty, 0), (full, 0), (Kind::Object, 1)]);
    assert!(client.stat("empty").await.is_none());

    let outcome = client.put(&client.target("bytes/"), "12345").await;
    if client.is_tree() {
        assert_eq!(failure(outcome), Some(ErrorKind::InvalidName));
    } else if outcome.is_ok() {
        assert_eq!(client.content("bytes/").await, "12345");
    } else {
        assert!((client.quirks.refuses_name)(&client.key("bytes/")), "{outcome:?}");
    }
}

pub async fn only_flat_stores_share_a_name_with_a_folder(client: &Client) {
    client.create("a", "file").await;
    client.create("b/c", "inner").await;
    let under_file = failure(client.put(&client.target("a/b"), "x").await);
    let over_folder = failure(client.put(&client.target("b"), "x").await);
    if client.is_tree() {
        assert_eq!([under_file, over_folder], [Some(ErrorKind::NameClash); 2]);
        assert_eq!(client.names().await, ["a", "b/c"].map(Key::from));
    } else if !client.quirks.object_hides_prefix {
        assert_eq!([under_file, over_folder], [None; 2]);
        assert_eq!(client.names().await, ["a", "a/b", "b", "b/c"].map(Key::from));
    }
    assert_eq!(client.content("a").await, "file");
    assert_eq!(client.content("b/c").await, "inner");
}
