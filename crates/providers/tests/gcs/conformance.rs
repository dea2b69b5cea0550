use sealift_fake_cloud::GcsConfig;
use sealift_testkit::conformance::{Quirks, run};
use sealift_testkit::servers::{GcsEmulator, google_python};

use crate::support::*;

async fn conforms(settings: GcsConfig, location: &str) {
    let gcs = fake_with(settings);
    gcs.configure(|config| (config.record_requests, config.min_part_size) = (false, 5 << 20));
    run(open_at(gcs.endpoint(), location).await.store, Quirks::default()).await;
}

#[tokio::test]
async fn a_standard_bucket_conforms() {
    conforms(GcsConfig::default(), "gs://bucket").await;
}

#[tokio::test]
async fn a_cold_bucket_conforms_under_a_prefix() {
    conforms(cold(), "gs://bucket/a b+%41/é").await;
}

#[tokio::test]
#[ignore = "needs gcp-storage-emulator"]
async fn the_emulator_conforms() {
    let server = GcsEmulator::start();
    server.create_bucket(BUCKET);
    let quirks = Quirks {
        refuses_name: |key| key.split(|&byte| byte == b'/').any(|segment| segment == b".."),
        confuses_name: |name| name == b"s//t",
        ignores_write_conditions: true,
        slows_with_each_object: true,
        ignores_copy_source_version: true,
        ignores_copy_condition: true,
        ..Quirks::default()
    };
    run(open_at(server.endpoint(), "gs://bucket").await.store, quirks).await;
}

#[test]
#[ignore = "needs Google's Python client"]
fn the_fake_satisfies_googles_client() {
    let gcs = fake_with(GcsConfig { rewrite_step: 400_000, ..GcsConfig::default() });
    let script = r#"
        import gzip, io, tempfile
        from google.cloud.storage import transfer_manager

        def refused(error, call, *args, **more):
            try:
                call(*args, **more)
            except error:
                return
            raise AssertionError(call)

        bucket, body = gcs.bucket("bucket"), bytes(range(256)) * 4000
        small = bucket.blob("d/a b+%é")
        small.metadata = {"Colour": "blå"}
        small.upload_from_string("hello", checksum="crc32c", if_generation_match=0)
        refused(exceptions.PreconditionFailed, small.upload_from_string, "x", if_generation_match=0)
        assert bucket.get_blob(small.name).metadata == {"Colour": "blå"}
        assert small.download_as_bytes(checksum="md5") == b"hello"
        assert small.download_as_bytes(start=1, end=2) == b"el"

        large = bucket.blob("large", chunk_size=256 << 10)
        large.upload_from_file(io.BytesIO(body), checksum="crc32c")
        joined = bucket.blob("joined")
        joined.compose([small, large])
        assert (joined.md5_hash, joined.component_count) == (None, 2)
        assert joined.download_as_bytes(checksum="crc32c") == b"hello" + body

        copy, token, calls = bucket.blob("copy"), None, 0
        while token or not calls:
            token, calls = copy.rewrite(large, token=token)[0], calls + 1
        assert (calls, copy.crc32c) == (3, large.crc32c)

        packed = bucket.blob("packed")
        packed.content_encoding = "gzip"
        packed.upload_from_string(gzip.compress(body))
        assert gzip.decompress(packed.download_as_bytes(raw_download=True)) == body

        with tempfile.NamedTemporaryFile() as file:
            file.write(body)
            file.flush()
            transfer_manager.upload_chunks_concurrently(
                file.name, bucket.blob("parts"), chunk_size=400_000, worker_type="thread")
        assert bucket.blob("parts").download_as_bytes(checksum="crc32c") == body

        names = lambda **more: [blob.name for blob in gcs.list_blobs(bucket, page_size=2, **more)]
        assert names(start_offset="d", end_offset="packed") == [small.name, "joined", "large"]
        assert small.name not in names(delimiter="/")
        copy.temporary_hold = True
        copy.patch()
        refused(exceptions.Forbidden, copy.delete)
        with gcs.batch():
            for name in small.name, "joined", "large", "packed", "parts":
                bucket.delete_blob(name)
        refused(exceptions.NotFound, small.reload)
    "#;
    google_python(gcs.endpoint(), script);
    assert_eq!(gcs.keys(BUCKET), ["copy"]);
}
