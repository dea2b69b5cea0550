use sealift_core::{Algorithm, ErrorKind};
use sealift_fake_cloud::{Config, Fault, Operation, Support};

use crate::support::*;

#[tokio::test]
async fn a_copy_needs_the_same_endpoint_and_the_same_credentials() {
    let (s3, elsewhere) = (fake(), fake());
    let sink = open(&s3).await.store;
    assert!(sink.can_copy_from(&*open_with(&s3, "s3://other/x", &KEYS).await.store));
    assert!(!sink.can_copy_from(&*open(&elsewhere).await.store));
    let stranger = [("AWS_ACCESS_KEY_ID", "other"), KEYS[1]];
    assert!(!sink.can_copy_from(&*open_with(&s3, "s3://bucket", &stranger).await.store));
}

#[tokio::test]
async fn a_copy_encodes_its_source_once_and_asks_for_a_crc() {
    let s3 = fake();
    s3.put(BUCKET, "a b+%2F?é", "body");
    let client = open(&s3).await;
    let entry = client.entry("a b+%2F?é").await;
    let written =
        client.store.copy_from(&*client.store, &entry, &client.target("k")).await.unwrap();
    assert_eq!(written.checksums.preferred(), Some(Algorithm::Crc64Nvme.digest(b"body")));
    assert_eq!(written.version, client.entry("k").await.version);
}

#[tokio::test]
async fn a_copy_spares_another_writers_object_where_its_condition_is_ignored() {
    let s3 = fake_with(Config { write_conditions: Support::Ignored, ..Config::default() });
    s3.put(BUCKET, "from", "ours");
    s3.put(BUCKET, "to", "theirs");
    let client = open(&s3).await;
    let entry = client.entry("from").await;
    let outcome = client.store.copy_from(&*client.store, &entry, &client.target("to")).await;
    assert_eq!(kind(outcome), ErrorKind::Conflict);
    assert_eq!(client.content("to").await, "theirs");
}

#[tokio::test]
async fn failed_copies_of_objects_and_parts_are_told_from_good_ones() {
    let s3 = fake();
    s3.put(BUCKET, "from", "body");
    let client = open(&s3).await;
    let (store, entry, target) = (&*client.store, client.entry("from").await, client.target("to"));
    let upload = client.begin(&target, 4).await;
    for (fault, expected) in [
        (Fault::error_in_200("InternalError"), ErrorKind::Transient),
        (Fault::reply(200, ""), ErrorKind::Transient),
        (Fault::error(403, "AccessDenied"), ErrorKind::Unsupported),
        (Fault::error(501, "NotImplemented"), ErrorKind::Unsupported),
        (Fault::error(412, "PreconditionFailed"), ErrorKind::Changed),
    ] {
        s3.fail_next(Operation::CopyObject, fault.clone());
        assert_eq!(kind(store.copy_from(store, &entry, &target).await), expected, "{fault:?}");
        s3.fail_next(Operation::UploadPartCopy, fault.clone());
        assert_eq!(kind(upload.copy_part(1, store, &entry, 0..4).await), expected, "{fault:?}");
    }
}
