//! What only a real server can show, with boto3 as the other client.

use std::collections::BTreeSet;

use sealift_core::{Algorithm, ContentHeader, ErrorKind, Key, KeyRange, PartCheck, PartsDigest};
use sealift_providers::OpenOptions;
use sealift_testkit::conformance::{Client, again, random_bytes};
use sealift_testkit::servers::S3Server;

use crate::support::*;

async fn minio() -> (S3Server, Client) {
    let server = S3Server::minio();
    server.create_bucket(BUCKET);
    let client = open_real(&server, "s3://bucket").await;
    (server, client)
}

async fn lists_any_range(client: &Client) {
    let names =
        ["-", ".a/x", "a b/c", "a-b", "a.b", "a/.x", "a/b/", "a/b/c", "a/é", "a0", "é/😀", "😀"];
    let keys = BTreeSet::from(names.map(Key::from));
    for key in &keys {
        client.create(&**key, "").await;
    }
    let mut random = fastrand::Rng::with_seed(7);
    let tails: [&[u8]; 10] =
        [b"", b"\0", b"\0\0", b"/", b"//", b"/../x", b".\0", b"\x01", b"\xff", &[b'z'; 1100]];
    let mut bound = || {
        let name = names[random.usize(..names.len())].as_bytes();
        Key::copy_from(&name[..random.usize(..=name.len())])
            .join(tails[random.usize(..tails.len())])
    };
    for round in 0..400 {
        let start = bound();
        let range = match round % 3 {
            0 => KeyRange::with_prefix(&start),
            1 => KeyRange { start, end: None },
            _ => KeyRange { start, end: Some(bound()) },
        };
        let listed: Vec<_> =
            client.list(range.clone()).await.into_iter().map(|it| it.key).collect();
        let expected: Vec<_> = keys.iter().filter(|key| range.contains(key)).cloned().collect();
        assert_eq!(listed, expected, "{range:?}");
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn minio_lists_between_any_two_bounds() {
    let (server, client) = minio().await;
    lists_any_range(&client).await;
    lists_any_range(&open_real(&server, "s3://bucket/under/here").await).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn moto_lists_between_any_two_bounds() {
    let server = S3Server::moto();
    server.create_bucket(BUCKET);
    lists_any_range(&open_real(&server, "s3://bucket").await).await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_leading_slash_never_reaches_the_object_without_it() {
    let (server, client) = minio().await;
    client.create("a", "plain").await;
    let fresh = open_real(&server, "s3://bucket").await;
    assert_eq!(kind(fresh.put(&fresh.target("/b"), "slashed").await), ErrorKind::InvalidName);
    assert!(open_real(&server, "s3://bucket").await.stat("/a").await.is_none());
    assert_eq!(client.names().await, [Key::from("a")]);
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn another_clients_digests_are_read_for_what_they_are() {
    let (server, client) = minio().await;
    server.boto3(
        "
        parts = [b'a' * (5 << 20), b'b']
        def upload(key, crc={}, **more):
            at = dict(Bucket='bucket', Key=key)
            at['UploadId'] = s3.create_multipart_upload(**at, **crc, **more)['UploadId']
            done = []
            for number, body in enumerate(parts, 1):
                reply = s3.upload_part(**at, **crc, PartNumber=number, Body=body)
                kept = ['ETag'] + ['Checksum' + name for name in crc.values()]
                done.append(dict({name: reply[name] for name in kept}, PartNumber=number))
            s3.complete_multipart_upload(**at, MultipartUpload={'Parts': done})
        upload('plain')
        upload('composite', dict(ChecksumAlgorithm='CRC32'))
        upload('encrypted', ServerSideEncryption='AES256')
        s3.put_object(Bucket='bucket', Key='kms', Body=b'b', ServerSideEncryption='aws:kms')
        ",
    );
    let parts = [vec![b'a'; 5 << 20], vec![b'b']];
    let of_parts =
        |it: Algorithm| PartsDigest::of(it, &[it.digest(&parts[0]), it.digest(&parts[1])]);
    for (name, expected) in [
        ("plain", Some(of_parts(Algorithm::Md5))),
        ("composite", Some(of_parts(Algorithm::Crc32))),
        ("encrypted", None),
    ] {
        let head = client.stat(name).await.unwrap();
        assert_eq!(
            (head.parts_digest, head.entry.checksums.preferred()),
            (expected, None),
            "{name}"
        );
        assert_eq!(client.store.part_size(&head.entry, 1).await.unwrap(), Some(5 << 20));
        assert_eq!(client.store.part_size(&head.entry, 2).await.unwrap(), Some(1));
    }
    assert_eq!(client.entry("kms").await.checksums.get(Algorithm::Md5), None);
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn an_upload_keeps_its_crc_and_metadata_for_another_client() {
    let (server, client) = minio().await;
    let body = random_bytes(3, 100_000);
    for &crc in client.store.capabilities().crcs {
        let mut target = client.target(crc.to_string());
        target.metadata.headers.push((ContentHeader::ContentEncoding, "gzip".into()));
        target.metadata.user.push(("city".into(), "Zürich  Süd".into()));
        let upload = again(|| client.store.begin_upload(&target, 100_000, crc)).await.unwrap();
        assert_eq!(upload.part_check(), PartCheck::After(crc));
        let chunks = [sealift_core::Chunk::Data(body.clone())];
        upload.put_part(client.part(&*upload, 0, 0, &chunks)).await.unwrap();
        upload.complete(Some(crc.digest(&body))).await.unwrap().await.unwrap();
        let head = client.stat(crc.to_string()).await.unwrap();
        assert_eq!(head.entry.checksums.preferred(), Some(crc.digest(&body)));
        assert_eq!(head.metadata.user, target.metadata.user);
    }
    let seen = server.boto3(
        "
        reply = s3.get_object(Bucket='bucket', Key='CRC32')
        print(reply['ContentEncoding'], len(reply['Body'].read()))
        ",
    );
    assert_eq!(seen.trim(), "gzip 100000");
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn wrong_keys_are_unauthenticated_and_not_shown() {
    let (server, _) = minio().await;
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        let variables = server.env().into_iter().chain([(name, "hunter2".into())]);
        let store = try_open("s3://bucket", variables, &OpenOptions::default()).await.unwrap();
        let failure = error(store.stat(&"k".into()).await);
        assert_eq!(failure.kind, ErrorKind::Unauthenticated);
        assert!(!failure.message.contains("hunter2"));
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_part_that_minio_cannot_copy_is_left_to_the_engine() {
    let (_server, client) = minio().await;
    client.create("from", "body").await;
    let (entry, upload) = (client.entry("from").await, client.begin(&client.target("to"), 4).await);
    let outcome = upload.copy_part(1, &*client.store, &entry, 0..4).await;
    assert_eq!(kind(outcome), ErrorKind::Unsupported);
}
