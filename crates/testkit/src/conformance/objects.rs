//! Writing, looking up and reading whole objects.

use bytes::Bytes;
use sealift_core::{
    Checksums, Chunk, ContentHeader, Entry, ErrorKind, FileAttributes, Kind, Metadata, Target,
};

use super::client::{Client, again, failure, random_bytes, replacing};

pub async fn empty_objects_exist(client: &Client) {
    client.put_chunks(&client.target("empty"), &[]).await.unwrap();
    let entry = client.entry("empty").await;
    assert_eq!((entry.kind, entry.size), (Kind::Object, 0));
    assert_eq!(client.content("empty").await, "");
    assert_eq!(client.names().await, ["empty".into()]);
}

pub async fn every_call_agrees_on_the_version(client: &Client) {
    let body = random_bytes(1, client.part_len() + 1);
    let upload = client.send_parts(&client.target("parts"), &body).await;
    let in_parts = client.complete(&*upload, &body).await.unwrap();
    let whole = client.create("whole", &body).await;
    let keys = ["parts", "void", "whole"].map(|name| client.key(name));
    again(|| client.store.flush(&keys[..1])).await.unwrap();
    let looked_up = again(|| client.store.look_up(&keys)).await.unwrap();
    let listed = client.list_all().await;
    assert_eq!(looked_up.len(), 2);
    for ((name, written), found) in [("parts", in_parts), ("whole", whole)].iter().zip(looked_up) {
        let listed = listed.iter().find(|entry| entry.key == found.key).unwrap().clone();
        let (head, content) = client.read(&listed, None).await.unwrap();
        assert!(content == body, "{name} reads back wrong");
        for entry in [found, listed, head.entry, client.entry(name).await] {
            assert_eq!((&entry.key, &entry.kind), (&client.key(name), &Kind::Object));
            assert_eq!((entry.size, &entry.version), (body.len() as u64, &written.version));
            for digest in entry.checksums.iter().chain(written.checksums.iter()) {
                assert_eq!(digest, digest.algorithm().digest(&body));
            }
        }
    }
}

pub async fn missing_keys_are_absent(client: &Client) {
    client.create("file", "x").await;
    client.create("folder/file", "x").await;
    for name in ["fil", "FILE", "file2", "file/below", "folder", "other/file"] {
        assert!(client.stat(name).await.is_none(), "{name}");
    }
}

pub async fn ranges_read_exactly_their_bytes(client: &Client) {
    let body = random_bytes(2, 3_000_001);
    client.create("object", &body).await;
    let entry = client.entry("object").await;
    for range in [0..1, 5..4100, 1_000_000..2_500_000, 3_000_000..3_000_001, 0..3_000_001] {
        let wanted = range.start as u64..range.end as u64;
        let (head, content) = client.read(&entry, Some(wanted)).await.unwrap();
        assert_eq!((head.entry.size, &head.entry.version), (entry.size, &entry.version));
        assert!(content == body[range.clone()], "{range:?} reads back wrong");
    }
}

pub async fn reads_are_pinned_to_a_version(client: &Client) {
    let first = client.create("object", "100").await;
    let old = client.entry("object").await;
    client.put(&replacing(client.target("object"), &first), "900").await.unwrap();
    for range in [None, Some(1..2)] {
        assert_eq!(failure(client.read(&old, range).await), Some(ErrorKind::Changed));
    }
    let new = [client.entry("object").await];
    assert_eq!(client.delete(&new).await, [Ok(())]);
    assert!(is_stale(failure(client.read(&new[0], None).await)));
}

fn is_stale(failure: Option<ErrorKind>) -> bool {
    matches!(failure, Some(ErrorKind::NotFound | ErrorKind::Changed))
}

pub async fn writes_are_conditional(client: &Client) {
    if client.quirks.ignores_write_conditions {
        return;
    }
    let conflict = Some(ErrorKind::Conflict);
    let first = client.create("object", "first").await;
    assert_eq!(failure(client.put(&client.target("object"), "again").await), conflict);
    assert_eq!(client.content("object").await, "first");
    let over_first = replacing(client.target("object"), &first);
    let second = client.put(&over_first, "later").await.unwrap();
    assert_ne!(first.version, second.version);
    assert_eq!(failure(client.put(&over_first, "stale").await), conflict);
    assert_eq!(client.content("object").await, "later");
    if !client.quirks.ignores_version_of_missing_key {
        let over_nothing = replacing(client.target("missing"), &first);
        assert_eq!(failure(client.put(&over_nothing, "x").await), conflict);
        assert!(client.stat("missing").await.is_none());
    }
}

pub async fn a_wrong_checksum_is_refused(client: &Client) {
    if !client.checks_checksums() {
        return;
    }
    let (target, body) = (client.target("object"), [Chunk::Data("arrived".into())]);
    let checksums = Checksums::from_iter([client.crc().digest(b"was sent")]);
    let outcome = again(|| async { client.store.put(&target, &body, &checksums).await?.await });
    assert_eq!(failure(outcome.await), Some(ErrorKind::Corrupt));
    assert!(client.stat("object").await.is_none());
}

fn with_metadata(target: Target) -> Target {
    let metadata = Metadata {
        headers: vec![
            (ContentHeader::ContentType, "text/x-test".into()),
            (ContentHeader::ContentEncoding, "gzip".into()),
            (ContentHeader::ContentDisposition, "attachment; filename=\"a b\"".into()),
            (ContentHeader::ContentLanguage, "de".into()),
            (ContentHeader::CacheControl, "max-age=60".into()),
            (ContentHeader::Expires, "Wed, 21 Oct 2099 07:28:00 GMT".into()),
        ],
        user: vec![("build-id".into(), "a b=c".into())],
        file: FileAttributes {
            modified: Some("2020-02-03T04:05:06.123456789Z".parse().unwrap()),
            mode: Some(0o640),
            ..FileAttributes::default()
        },
        ..Metadata::default()
    };
    Target { metadata, ..target }
}

async fn assert_has_metadata(client: &Client, name: &str) {
    let mut sent = with_metadata(client.target(name)).metadata;
    if client.quirks.keeps_only_milliseconds {
        sent.file.modified = Some("2020-02-03T04:05:06.123Z".parse().unwrap());
    }
    let looked_up = client.stat(name).await.unwrap();
    let (read, _) = client.read(&looked_up.entry, None).await.unwrap();
    for found in [looked_up.metadata, read.metadata] {
        assert_eq!((found.file.modified, found.file.mode), (sent.file.modified, sent.file.mode));
        if !client.is_tree() {
            for (header, value) in &sent.headers {
                assert_eq!(found.header(*header), Some(value.as_slice()), "{name}: {header:?}");
            }
            assert!(found.user.contains(&sent.user[0]), "{name}: {:?}", found.user);
        }
    }
}

pub async fn metadata_survives_both_upload_paths(client: &Client) {
    client.put(&with_metadata(client.target("whole")), "not gzip").await.unwrap();
    assert_has_metadata(client, "whole").await;
    let body = random_bytes(3, client.part_len() + 1);
    let upload = client.send_parts(&with_metadata(client.target("parts")), &body).await;
    client.complete(&*upload, &body).await.unwrap();
    assert_has_metadata(client, "parts").await;
}

pub async fn holes_read_as_zeros(client: &Client) {
    let chunks = [Chunk::Hole(200_000), Chunk::Data("middle".into()), Chunk::Hole(300_000)];
    client.put_chunks(&client.target("whole"), &chunks).await.unwrap();
    let expected = [&[0; 200_000][..], b"middle", &[0; 300_000]].concat();
    assert!(client.content("whole").await == expected);

    let len = client.part_len();
    let upload = client.begin(&client.target("parts"), len + 1).await;
    let first = [Chunk::Data(Bytes::from("x")), Chunk::Hole(len as u64 - 1)];
    if client.takes_one_part() {
        client.send_part(&*upload, 0, &[&first[..], &[Chunk::Hole(1)]].concat()).await;
    } else {
        client.send_part(&*upload, 0, &first).await;
        client.send_part(&*upload, 1, &[Chunk::Hole(1)]).await;
    }
    let expected = [b"x".to_vec(), vec![0; len]].concat();
    client.complete(&*upload, &expected).await.unwrap();
    assert!(client.content("parts").await == expected);
}

pub async fn objects_are_copied_inside_the_store(client: &Client) {
    let store = &*client.store;
    let copy = async |entry: &Entry, name: &str| {
        let target = client.target(name);
        again(|| store.copy_from(store, entry, &target)).await
    };
    let name = "a+b %2F?é";
    let first = client.put(&with_metadata(client.target(name)), "first").await.unwrap();
    let original = client.entry(name).await;
    if !store.can_copy_from(store) {
        return assert_eq!(failure(copy(&original, "copy").await), Some(ErrorKind::Unsupported));
    }
    let written = copy(&original, "copy").await.unwrap();
    assert_eq!(client.entry("copy").await.version, written.version);
    assert_eq!(client.content("copy").await, "first");
    assert_has_metadata(client, "copy").await;

    client.put(&replacing(client.target(name), &first), "later").await.unwrap();
    if !client.quirks.ignores_copy_source_version {
        assert!(is_stale(failure(copy(&original, "stale").await)));
        assert!(client.stat("stale").await.is_none());
    }
    if !client.quirks.ignores_copy_condition {
        let refusal = failure(copy(&client.entry(name).await, "copy").await);
        assert!(matches!(refusal, Some(ErrorKind::Conflict | ErrorKind::Changed)), "{refusal:?}");
        assert_eq!(client.content("copy").await, "first");
    }
}
