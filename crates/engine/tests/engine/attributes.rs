//! What copies keep on request, and what is refused.

use jiff::Timestamp;
use sealift_core::{Attribute, FileAttributes, Meaning, Metadata, ObjectAttributes};
use sealift_engine::{Counter::*, Options};
use sealift_testkit::{Digests, MemoryOptions, MemoryStore, Origin};

use crate::harness::*;

fn everything() -> ObjectAttributes {
    ObjectAttributes {
        storage_class: Some("COOL".into()),
        kms_key: Some("keys/ours".into()),
        temporary_hold: true,
        created: Some(Timestamp::UNIX_EPOCH),
        custom_time: None,
        acl: Some("readers".into()),
        tags: vec![("team".into(), "data".into())],
    }
}

fn keeping(attributes: &[Attribute]) -> Options {
    Options { preserve: attributes.iter().copied().collect(), ..copy() }
}

/// Through us and inside the store, each with a small and a large object.
fn every_route() -> [Rig; 2] {
    let tiny = || in_tiny_parts(Digests::Crc);
    [Rig::new(tiny(), tiny()), Rig::in_one_bucket(tiny())].map(|rig| {
        rig.source.insert_with("small", noise(10, 1), having(everything()));
        rig.source.insert_with("large", noise(100, 2), having(everything()));
        rig
    })
}

#[track_caller]
fn assert_copies_have(rig: &Rig, expected: &ObjectAttributes) {
    for key in ["small", "large"] {
        assert_eq!(&rig.sink.metadata(key).unwrap().object, expected, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn attributes_travel_only_on_request_and_a_new_request_repairs_once() {
    use Attribute::*;
    for rig in every_route() {
        rig.succeed(copy()).await;
        assert_copies_have(&rig, &ObjectAttributes::default());
        let attributes = [StorageClass, KmsKey, TemporaryHold, TimeCreated, Acl, Tags];
        for count in 1..=attributes.len() {
            let options = keeping(&attributes[..count]);
            assert_eq!(rig.succeed(options.clone()).await.objects([Copied]), [2], "{count}");
            let without_receipts = transfer(rig.source.clone(), rig.sink.clone(), options).await;
            assert_eq!(without_receipts.objects([Copied, Skipped]), [0, 2], "{count}");
        }
        assert_copies_have(&rig, &everything());
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_class_and_key_replace_the_sources() {
    for rig in every_route() {
        for (class, key) in [("HOT", "theirs"), ("WARM", "theirs"), ("WARM", "others")] {
            let (storage_class, kms_key) = (Some(class.to_owned()), Some(key.to_owned()));
            let options = Options {
                storage_class: storage_class.clone(),
                kms_key: kms_key.clone(),
                ..copy()
            };
            assert_eq!(rig.succeed(options).await.objects([Copied, LostCustomerKey]), [2, 0]);
            let expected = ObjectAttributes { storage_class, kms_key, ..Default::default() };
            assert_copies_have(&rig, &expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn objects_that_lose_their_key_are_counted() {
    let encrypted = || in_tiny_parts(Digests::None);
    for rig in [Rig::new(encrypted(), encrypted()), Rig::in_one_bucket(encrypted())] {
        rig.source.insert("plain", "plain");
        rig.source.insert_with("small", noise(10, 1), having(everything()));
        rig.source.insert_with("large", noise(100, 2), having(everything()));
        assert_eq!(rig.succeed(copy()).await.objects([Copied, LostCustomerKey]), [3, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attribute_crosses_clouds_under_one_name_and_other_metadata_stays() {
    const OURS: &[(&str, Meaning)] =
        &[("our-time", Meaning::Modified), ("our-uid", Meaning::Attribute(Attribute::Uid))];
    let sink =
        MemoryOptions { family: "other", own_names: &[("their-time", Meaning::Modified)], ..s3() };
    let rig = Rig::new(MemoryOptions { own_names: OURS, ..s3() }, sink);
    let user = ["our-time", "their-time", "our-uid", "city"].map(|it| (it.into(), b"7".into()));
    let modified = Some(Timestamp::UNIX_EPOCH);
    let file = FileAttributes { modified, uid: Some(7), ..FileAttributes::default() };
    let metadata = Metadata { user: user.to_vec(), file, ..Metadata::default() };
    rig.source.insert_with("k", "body", Origin { metadata, ..Origin::default() });
    for (options, kept, uid) in [(copy(), 2.., None), (keeping(&[Attribute::Uid]), 3.., Some(7))] {
        rig.succeed(options).await;
        let copy = rig.sink.metadata("k").unwrap();
        assert_eq!((&copy.user[..], copy.file), (&user[kept], FileAttributes { uid, ..file }));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_pair_cannot_do_is_refused_by_name_before_any_request() {
    use Attribute::*;
    let bare = || MemoryOptions { attributes: &[], ..s3() };
    let foreign = || MemoryOptions { family: "other", ..s3() };
    let read_only = || MemoryOptions { writable: false, ..s3() };
    let class = |options| Options { storage_class: Some("COOL".into()), ..options };
    let key = |options| Options { kms_key: Some("key".into()), ..options };
    let state = Some(MemoryStore::new("state", read_only()) as _);
    for (source, sink, options, words) in [
        (bare(), s3(), keeping(&[Tags]), "tags: the source"),
        (s3(), bare(), keeping(&[TemporaryHold]), "temporary-hold: the sink"),
        (s3(), foreign(), keeping(&[StorageClass]), "storage-class: its values"),
        (s3(), foreign(), keeping(&[KmsKey]), "kms-key: its values"),
        (s3(), foreign(), keeping(&[Tags, Acl]), "acl: its values"),
        (s3(), bare(), class(copy()), "leave out --custom-storage-class"),
        (s3(), bare(), key(copy()), "leave out --sink-kms-key"),
        (s3(), s3(), class(keeping(&[StorageClass])), "contradicts"),
        (s3(), s3(), key(keeping(&[KmsKey])), "contradicts"),
        (s3(), read_only(), copy(), "cannot be a destination"),
        (read_only(), s3(), moving(), "use copy"),
        (s3(), s3(), Options { state, ..copy() }, "cannot hold the state"),
    ] {
        let rig = Rig::new(source, sink);
        let summary = transfer(rig.source.clone(), rig.sink.clone(), options).await;
        assert!(summary.refusal().contains(words), "{words}: {summary:?}");
        assert!(rig.source.request_counts().is_empty() && rig.sink.request_counts().is_empty());
    }
}
