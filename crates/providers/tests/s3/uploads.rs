use bytes::Bytes;
use futures::{StreamExt, stream};
use sealift_core::{Algorithm, Chunk, ContentHeader, ErrorKind, PartCheck};
use sealift_fake_cloud::{Config, Fault, Operation, Support};
use sealift_testkit::conformance::random_bytes;

use crate::support::*;

const BODY: Bytes = Bytes::from_static(b"a body in one part");

#[tokio::test]
async fn parts_are_streamed_with_a_trailer_and_the_whole_crc_is_stored() {
    let s3 = fake();
    let client = open(&s3).await;
    let body = random_bytes(1, (6 << 20) + 17);
    let mut target = client.target("k");
    target.metadata.headers.push((ContentHeader::ContentEncoding, "gzip".into()));
    let upload = client.send_parts(&target, &body).await;
    assert_eq!(upload.part_check(), PartCheck::After(Algorithm::Crc64Nvme));
    let written = client.complete(&*upload, &body).await.unwrap();

    assert_eq!(written.checksums.preferred(), Some(Algorithm::Crc64Nvme.digest(&body)));
    let object = s3.get(BUCKET, "k").unwrap();
    assert!(object.body == body);
    assert_eq!(object.header("content-encoding"), Some("gzip"));
    let completion = s3.requests().pop().unwrap();
    assert_eq!(completion.header("x-amz-mp-object-size"), Some(&*body.len().to_string()));
}

#[tokio::test]
async fn a_store_that_does_not_confirm_crcs_gets_plain_parts_with_md5() {
    for checksums in [Support::Ignored, Support::NotImplemented, Support::Invalid] {
        let s3 = fake_with(Config { checksums, ..Config::default() });
        let client = open(&s3).await;
        let upload = client.send_parts(&client.target("k"), &BODY).await;
        assert_eq!(upload.part_check(), PartCheck::Before(Algorithm::Md5));
        client.complete(&*upload, &BODY).await.unwrap();
        assert_eq!(s3.get(BUCKET, "k").unwrap().body, BODY);
        assert!(s3.uploads(BUCKET).is_empty(), "{checksums:?}");
    }
}

#[tokio::test]
async fn a_store_that_keeps_the_framing_never_yields_a_framed_object() {
    let s3 = fake();
    let client = open(&s3).await;
    let upload = client.begin(&client.target("k"), BODY.len()).await;
    let headers = vec![("etag", "1".repeat(32))];
    s3.fail_next(Operation::UploadPart, Fault::Reply { status: 200, headers, body: "".into() });
    let part = || client.part(&*upload, 0, 0, &[Chunk::Data(BODY)]);
    assert_eq!(kind(upload.put_part(part()).await), ErrorKind::Adjusted);
    assert!(client.complete(&*upload, &BODY).await.is_err());
    assert_eq!(s3.count(Operation::CompleteMultipartUpload), 0);

    assert_eq!(upload.part_check(), PartCheck::Before(Algorithm::Crc64Nvme));
    upload.put_part(part()).await.unwrap();
    client.complete(&*upload, &BODY).await.unwrap();
    assert_eq!(s3.get(BUCKET, "k").unwrap().body, BODY);
}

#[tokio::test]
async fn a_source_that_fails_after_its_last_byte_stores_no_part() {
    let s3 = fake_with(Config { checksums: Support::Ignored, ..Config::default() });
    let client = open(&s3).await;
    let upload = client.begin(&client.target("k"), BODY.len()).await;
    let mut part = client.part(&*upload, 0, 0, &[Chunk::Data(BODY)]);
    part.chunks =
        part.chunks.chain(stream::iter([Err(ErrorKind::Archived.because("late"))])).boxed();
    assert_eq!(error(upload.put_part(part).await), ErrorKind::Archived.because("late"));
    assert_eq!(s3.uploads(BUCKET)[0].parts, 0);
}

#[tokio::test]
async fn a_completion_needs_a_well_formed_success() {
    let s3 = fake();
    let client = open(&s3).await;
    let upload = client.send_parts(&client.target("k"), &BODY).await;
    let late_error = "<?xml version=\"1.0\"?>\n   <Error><Code>SlowDown</Code></Error>";
    for (fault, expected) in [
        (Fault::error_in_200("InternalError"), ErrorKind::Transient),
        (Fault::reply(200, late_error), ErrorKind::Throttled),
        (Fault::reply(200, "   "), ErrorKind::Transient),
        (Fault::reply(200, "<CompleteMultipartUploadResult/>"), ErrorKind::Transient),
        (Fault::DropAfter, ErrorKind::Transient),
    ] {
        s3.fail_next(Operation::CompleteMultipartUpload, fault.clone());
        let outcome = upload.complete(Some(client.crc().digest(&BODY))).await;
        assert_eq!(kind(outcome), expected, "{fault:?}");
    }
    assert_eq!(kind(client.complete(&*upload, &BODY).await), ErrorKind::Conflict);
}

#[tokio::test]
async fn a_dead_runs_upload_is_abandoned_by_its_token_and_the_object_stays() {
    let s3 = fake();
    s3.put(BUCKET, "k", "kept");
    let client = open(&s3).await;
    let upload = client.begin(&client.target("k"), 1).await;
    for token in [upload.token().unwrap(), upload.token().unwrap(), ""] {
        client.store.abandon_upload(&"k".into(), token).await.unwrap();
    }
    assert!(s3.uploads(BUCKET).is_empty());
    assert_eq!(s3.keys(BUCKET), ["k"]);
}
