use jiff::SignedDuration;
use sealift_core::{Algorithm, ErrorKind, PartsDigest};
use sealift_fake_cloud::{Encryption, Fault, Object, Operation};

use crate::support::*;

const HEX: &str = "0123456789abcdef0123456789abcdef";

fn reply(status: u16, headers: &[(&'static str, &str)], body: &'static str) -> Fault {
    let headers = headers.iter().map(|&(name, value)| (name, value.to_owned())).collect();
    Fault::Reply { status, headers, body: body.into() }
}

#[tokio::test]
async fn an_etag_counts_as_an_md5_only_without_encryption() {
    let s3 = fake();
    let client = open(&s3).await;
    let md5 = Algorithm::Md5.digest(b"body");
    let etag = format!("\"{}\"", const_hex::encode(md5.as_bytes()));
    for (encryption, expected) in [
        (("x-other", ""), Some(md5)),
        (("x-amz-server-side-encryption", "aws:kms"), None),
        (("x-amz-server-side-encryption", "AES256"), None),
        (("x-amz-server-side-encryption-customer-algorithm", "AES256"), None),
    ] {
        s3.fail_next(Operation::HeadObject, reply(200, &[("etag", &etag), encryption], "body"));
        let entry = client.entry("k").await;
        assert_eq!(entry.checksums.get(Algorithm::Md5), expected, "{encryption:?}");
        assert!(entry.tag.is_some());
    }
    s3.put_object(BUCKET, "k", Object { encryption: Encryption::Kms, ..Object::new("body") });
    assert_eq!(client.entry("k").await.checksums.get(Algorithm::Md5), None);
    assert_eq!(client.list_all().await[0].checksums.preferred(), None);
}

#[tokio::test]
async fn a_composite_checksum_is_never_passed_off_as_the_whole_objects() {
    let s3 = fake();
    let client = open(&s3).await;
    let crc = sealift_core::Digest::new(Algorithm::Crc32c, &[0, 0, 0, 1]).unwrap();
    let composite = Some(PartsDigest { digest: crc, parts: 2 });
    let etag = format!("\"{HEX}-2\"");
    for (value, kind, whole, of_parts) in [
        ("AAAAAQ==-2", "", None, composite),
        ("AAAAAQ==", "COMPOSITE", None, composite),
        ("AAAAAQ==", "", None, None),
        ("AAAAAQ==", "FULL_OBJECT", Some(crc), None),
    ] {
        let headers =
            [("etag", &*etag), ("x-amz-checksum-crc32c", value), ("x-amz-checksum-type", kind)];
        s3.fail_next(Operation::HeadObject, reply(200, &headers, "body"));
        let head = client.stat("k").await.unwrap();
        assert_eq!(head.entry.checksums.preferred(), whole, "{value} {kind}");
        let parts_digest = head.parts_digest.unwrap();
        assert_eq!(Some(parts_digest).filter(|it| it.digest.algorithm().is_crc()), of_parts);
    }
}

#[tokio::test]
async fn an_etag_that_proves_nothing_is_versioned_with_its_time() {
    let s3 = fake();
    let client = open(&s3).await;
    let object = Object { etag: "0".repeat(32), ..Object::new("old") };
    s3.put_object(BUCKET, "k", object.clone());
    let entry = client.list_all().await.remove(0);
    assert_eq!(entry.tag, None);
    assert_eq!(client.entry("k").await.version, entry.version);
    assert_eq!(client.read(&entry, None).await.unwrap().1, "old");

    let modified = object.modified + SignedDuration::from_secs(5);
    s3.put_object(BUCKET, "k", Object { body: "new".into(), modified, ..object });
    assert_eq!(kind(client.read(&entry, None).await), ErrorKind::Changed);
}

#[tokio::test]
async fn a_reply_for_another_version_or_range_is_not_taken() {
    let s3 = fake();
    s3.put_object(BUCKET, "k", Object { etag: HEX.into(), ..Object::new("0123456789") });
    let client = open(&s3).await;
    let entry = client.entry("k").await;
    let range = |text| [("etag", HEX), ("content-range", text)];
    for (fault, expected) in [
        (
            reply(206, &[("etag", "other"), ("content-range", "bytes 2-4/10")], "234"),
            ErrorKind::Changed,
        ),
        (reply(206, &range("bytes 2-4/11"), "234"), ErrorKind::Changed),
        (reply(206, &range("bytes 0-2/10"), "012"), ErrorKind::Other),
        (reply(200, &[("etag", HEX)], "0123456789"), ErrorKind::Other),
        (Fault::CutResponse { after: 1 }, ErrorKind::Transient),
        (Fault::error(403, "InvalidObjectState"), ErrorKind::Archived),
    ] {
        s3.fail_next(Operation::GetObject, fault.clone());
        assert_eq!(kind(client.read(&entry, Some(2..5)).await), expected, "{fault:?}");
    }
    assert_eq!(client.read(&entry, Some(2..5)).await.unwrap().1, "234");
}

#[tokio::test]
async fn a_store_that_ignores_the_part_number_tells_no_part_size() {
    let s3 = fake();
    let etag = format!("{HEX}-2");
    s3.set_hook(move |_, _| Some(reply(200, &[("etag", &etag)], "whole")));
    let client = open(&s3).await;
    assert_eq!(client.store.part_size(&client.entry("k").await, 1).await.unwrap(), None);
}
