//! What other clients uploaded: its checksums, headers and metadata.

use std::time::{Duration, UNIX_EPOCH};

use sealift_fake_cloud::{Algorithm, Encryption, Fault, Object, Operation};
use sealift_testkit::servers::S3Server;

use crate::harness::Sandbox;
use crate::tree::{LARGE, Tree, noise};

/// Defines `body`, and `in_parts`, which uploads it in parts of unequal size.
fn uploader(sandbox: &Sandbox, len: usize) -> String {
    sandbox.write("body", noise(len));
    format!(
        r#"
body = open({:?}, "rb").read()
s3 = boto3.client("s3", config=botocore.config.Config(request_checksum_calculation="when_required"))
def in_parts(key, algorithm=None, **more):
    checked = dict(ChecksumAlgorithm=algorithm) if algorithm else dict()
    at = dict(Bucket="src", Key=key)
    at["UploadId"] = s3.create_multipart_upload(**at, **checked, **more)["UploadId"]
    cuts, parts = [0, 6 << 20, (11 << 20) + 1, len(body)], []
    for n in 1, 2, 3:
        reply = s3.upload_part(**at, **checked, PartNumber=n, Body=body[cuts[n - 1]:cuts[n]])
        names = ["ETag"] + (["Checksum" + algorithm] if algorithm else [])
        parts.append(dict(((name, reply[name]) for name in names), PartNumber=n))
    s3.complete_multipart_upload(**at, MultipartUpload=dict(Parts=parts))
"#,
        sandbox.path("body")
    )
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn downloads_are_verified_by_each_kind_of_checksum_that_other_clients_store() {
    let (sandbox, minio) = Sandbox::with_server(S3Server::minio());
    let len = 12 << 20;
    minio.boto3(
        &(uploader(&sandbox, len)
            + r#"
kms = dict(ServerSideEncryption="aws:kms", SSEKMSKeyId="test-key")
for name in "CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256":
    # Encrypted, so that the ETag cannot stand in for the checksum.
    s3.put_object(Bucket="src", Key=name, Body=name, ChecksumAlgorithm=name, **kms)
s3.put_object(Bucket="src", Key="etag", Body="etag")
in_parts("parts-etag")
in_parts("parts-crc32", "CRC32")
in_parts("parts-sha256", "SHA256")
in_parts("parts-full-crc", "CRC32C", ChecksumType="FULL_OBJECT")
"#),
    );
    sandbox.rclone("copyto body real:src/parts-rclone --s3-upload-cutoff 5M --s3-chunk-size 5M");
    sandbox.rclone("copyto body real:src/whole-rclone");

    sandbox.json("copy s3://src dst", 0).counts("CopiedToSink", 12).counts("unverified", 0);
    let small = Tree::named(&["CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256", "etag"]);
    let large = [
        "parts-etag",
        "parts-crc32",
        "parts-sha256",
        "parts-full-crc",
        "parts-rclone",
        "whole-rclone",
    ];
    assert_eq!(
        sandbox.tree("dst"),
        large.iter().fold(small, |tree, name| tree.with(name, noise(len)))
    );
}

#[test]
#[ignore = "needs MinIO and boto3"]
fn an_encrypted_object_without_a_checksum_arrives_but_counts_as_unverified() {
    let (sandbox, minio) = Sandbox::with_server(S3Server::minio());
    minio.boto3(&(uploader(&sandbox, 5) + r#"
s3.put_object(Bucket="src", Key="k", Body=body, ServerSideEncryption="aws:kms", SSEKMSKeyId="test-key")
"#));
    sandbox.run("copy s3://src dst", 0).prints("1 copied unverified");
    assert_eq!(sandbox.tree("dst"), Tree::default().with("k", noise(5)));
    sandbox.json("copy s3://src dst", 0).counts("CopiedToSink", 0).counts("unprovenSkips", 1);
}

#[test]
fn an_object_that_fails_its_checksum_of_any_kind_never_gets_its_name() {
    let (sandbox, s3) = Sandbox::with_fake();
    s3.configure(|config| config.min_part_size = 1);
    let encrypted = |object| Object { encryption: Encryption::Kms, ..object };
    let summed = |algorithm| encrypted(Object::new("sound").with_checksum(algorithm));
    let objects = [
        Object::new("sound"),
        Object::multipart("sound", 2, None),
        encrypted(Object::multipart("sound", 2, Some(Algorithm::Crc32))),
        summed(Algorithm::Crc32),
        summed(Algorithm::Crc32c),
        summed(Algorithm::Crc64Nvme),
        summed(Algorithm::Sha256),
    ];
    for (number, object) in objects.into_iter().enumerate() {
        s3.put_object("src", &number.to_string(), Object { body: "wound".into(), ..object });
    }
    s3.put("src", "good", "good");
    // The fake reports encryption for every object, and an ETag is trusted only without it.
    s3.set_hook(|request, store| {
        let object = store.get("src", &request.key).filter(|it| it.checksum.is_none())?;
        let headers = vec![("etag", format!("\"{}\"", object.etag))];
        let unencrypted = Fault::Reply { status: 200, headers, body: object.body };
        (request.operation == Operation::GetObject).then_some(unencrypted)
    });
    sandbox.json("move s3://src dst", 1).fails("CHECKSUM_MISMATCH", 7);
    assert_eq!(sandbox.tree("dst"), Tree::named(&["good"]));
    assert_eq!(s3.keys("src").len(), 7);
}

#[test]
#[ignore = "needs MinIO and boto3"]
fn headers_and_metadata_survive_whole_and_in_parts_and_gzip_stays_packed() {
    let (sandbox, near) = Sandbox::with_server(S3Server::minio());
    let far = S3Server::minio();
    far.create_bucket("dst");
    sandbox.add_remote(&far.rclone_remote("far"));
    let headers = r#"
import gzip
packed = gzip.compress(b"x" * 1000, mtime=0)
headers = dict(ContentType="text/x-odd", ContentEncoding="gzip", CacheControl="max-age=7",
    ContentLanguage="de", ContentDisposition="inline", Metadata={"build-id": "7"})
"#;
    near.boto3(
        &(uploader(&sandbox, LARGE)
            + headers
            + r#"
s3.put_object(Bucket="src", Key="small", Body=packed, **headers)
in_parts("large", **headers)
"#),
    );
    for (server, sink) in [(&near, "s3://dst"), (&far, "far:dst")] {
        sandbox.json(&format!("copy s3://src {sink}"), 0).counts("unverified", 0);
        server.boto3(
            &(headers.to_owned()
                + r#"
for key in "small", "large":
    head = s3.head_object(Bucket="dst", Key=key)
    assert {name: head.get(name) for name in headers} == headers, head
assert s3.get_object(Bucket="dst", Key="small")["Body"].read() == packed
"#),
        );
    }
    sandbox.run("copy s3://src/small dst", 0);
    assert!(sandbox.tree("dst").0["small"].starts_with(b"\x1f\x8b"));
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn uploaded_files_get_a_type_and_a_whole_crc_and_keep_their_time() {
    let (sandbox, minio) = Sandbox::with_server(S3Server::minio());
    let time = UNIX_EPOCH + Duration::new(1_600_000_000, 123_456_789);
    let names = ["small.html", "large.html"];
    sandbox.fill("src", &Tree::named(&names).with(names[1], noise(LARGE)));
    names.iter().for_each(|name| sandbox.set_modified(&format!("src/{name}"), time));
    sandbox.run("copy src s3://dst", 0);
    minio.boto3(
        r#"
        for key in "small.html", "large.html":
            head = s3.head_object(Bucket="dst", Key=key, ChecksumMode="ENABLED")
            crc = head.get("ChecksumCRC64NVME") or head["ChecksumCRC32C"]
            assert head["ContentType"] == "text/html" and "-" not in crc, head
        assert "-" in head["ETag"], head
    "#,
    );
    sandbox.run("copy s3://dst ours", 0);
    sandbox.rclone("copy real:dst theirs");
    for file in names.iter().flat_map(|name| [format!("ours/{name}"), format!("theirs/{name}")]) {
        assert_eq!(sandbox.stat(&file).modified().unwrap(), time, "{file}");
    }
}
