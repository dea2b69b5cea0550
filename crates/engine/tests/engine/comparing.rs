//! What listed and claimed digests are worth, and what a comparison costs.

use sealift_core::{Algorithm, Assurance, ErrorKind};
use sealift_engine::Counter::*;
use sealift_providers::Role;
use sealift_testkit::{Digests, MemoryOptions, MemoryStore, Op};

use crate::folders::open;
use crate::harness::*;

fn listing_crc32c() -> MemoryOptions {
    MemoryOptions { crcs: &[Algorithm::Crc32c], listed_checksums: true, listed_tags: false, ..s3() }
}

fn claiming() -> MemoryOptions {
    MemoryOptions { assurance: Assurance::Claimed, digests: Digests::Md5, ..listing_crc32c() }
}

#[tokio::test(start_paused = true)]
async fn a_claimed_digest_that_matches_does_not_hide_other_bytes() {
    for source in [s3(), listing_crc32c(), claiming(), holding(Digests::None)] {
        let rig = Rig::new(source, claiming());
        for key in ["equal", "false"] {
            rig.source.insert(key, "900");
            rig.sink.insert(key, "900");
        }
        rig.sink.falsify("false", "000");
        assert_eq!(rig.succeed(copy()).await.objects([Copied, Skipped, Unproven]), [1, 1, 0]);
        rig.assert_in_step();
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_contradicts_its_claim_is_neither_skipped_nor_copied() {
    let rig = Rig::new(claiming(), s3());
    rig.source.insert("k", "900");
    rig.sink.insert("k", "900");
    rig.source.falsify("k", "000");
    assert_eq!(rig.run(moving()).await.failure_kinds(), [ErrorKind::Corrupt]);
    assert_eq!(rig.sink.get("k").unwrap(), "900");
}

#[tokio::test(start_paused = true)]
async fn a_server_side_copy_is_verified_by_a_listed_digest_unless_that_is_only_claimed() {
    for (options, unverified) in [(listing_crc32c(), 0), (claiming(), 1)] {
        let rig = Rig::in_one_bucket(options);
        rig.source.insert("k", "900");
        assert_eq!(rig.succeed(copy()).await.objects([Copied, Unverified]), [1, unverified]);
        assert_eq!([Op::Copy, Op::Stat].map(|op| rig.source.requests(op)), [1, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn debris_is_judged_against_a_listed_crc_by_one_request_to_the_sink() {
    for (size, request) in [(100, Op::Read), (100_000, Op::Stat)] {
        let sink = MemoryOptions { crcs: &[Algorithm::Crc32c], ..s3() };
        let rig = Rig::new(listing_crc32c(), sink);
        for (key, old) in [("equal", noise(size, 1)), ("zeros", vec![0; size].into())] {
            rig.source.insert_with(key, noise(size, 1), parts(&[1, size as u64 - 1]));
            rig.sink.insert(key, old);
        }
        assert_eq!(rig.succeed(copy()).await.objects([Copied, Skipped]), [1, 1]);
        rig.assert_in_step();
        assert_eq!(rig.source.request_counts(), [(Op::List, 1), (Op::Read, 1)].into());
        assert_eq!(rig.sink.request_counts(), [(Op::List, 1), (request, 2), (Op::Put, 1)].into());
    }
}

#[tokio::test]
async fn a_file_is_hashed_against_a_listed_digest_and_downloaded_only_to_prove_a_claim() {
    for (options, reads) in [(listing_crc32c(), 0), (claiming(), 1)] {
        let (files, bucket) = (tempfile::tempdir().unwrap(), MemoryStore::new("sink", options));
        for (key, old) in [("changed", "100"), ("equal", "900")] {
            std::fs::write(files.path().join(key), "900").unwrap();
            bucket.insert(key, old);
        }
        let summary = transfer(open(files.path(), Role::Source), bucket.clone(), copy()).await;
        assert_eq!(summary.objects([Copied, Skipped, Unproven]), [1, 1, 0]);
        assert_eq!([Op::Stat, Op::Read].map(|op| bucket.requests(op)), [0, reads]);
    }
}
