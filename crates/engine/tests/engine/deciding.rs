//! What is copied, what is skipped, and what that costs.

use sealift_core::{Algorithm, ContentHeader, ErrorKind, Metadata};
use sealift_engine::{Counter::*, Options, Overwrite};
use sealift_testkit::{Digests, MemoryOptions, Op, Origin};

use crate::harness::*;

const ALL_DIGESTS: [Digests; 3] = [Digests::Crc, Digests::Md5, Digests::None];

#[tokio::test(start_paused = true)]
async fn a_small_object_costs_one_read_and_one_write() {
    let rig = Rig::default();
    fill(&rig.source, "k", 200);
    let summary = rig.succeed(copy()).await;
    rig.assert_in_step();
    assert_eq!(summary.objects([Copied, Unverified]), [200, 0]);
    assert_eq!(rig.source.request_counts(), [(Op::List, 1), (Op::Read, 200)].into());
    assert_eq!(rig.sink.request_counts(), [(Op::List, 1), (Op::Put, 200)].into());
}

#[tokio::test(start_paused = true)]
async fn new_content_of_the_same_size_and_empty_debris_are_replaced() {
    for (ours, theirs) in ALL_DIGESTS.into_iter().flat_map(|a| ALL_DIGESTS.map(|b| (a, b))) {
        let rig = Rig::new(holding(ours), holding(theirs));
        for (key, old) in [("changed", "100"), ("debris", ""), ("equal", "900")] {
            rig.source.insert(key, "900");
            rig.sink.insert(key, old);
        }
        let summary = rig.succeed(copy()).await;
        rig.assert_in_step();
        assert_eq!(summary.objects([Copied, Skipped, Unproven]), [2, 1, 0], "{ours:?} {theirs:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_body_uploaded_in_other_parts_is_not_copied_again() {
    for digests in ALL_DIGESTS {
        let rig = Rig::new(holding(digests), holding(digests));
        rig.source.insert_with("k", noise(20, 1), parts(&[5, 5, 5, 5]));
        rig.sink.insert_with("k", noise(20, 1), parts(&[8, 8, 4]));
        assert_eq!(rig.succeed(copy()).await.objects([Copied, Skipped, Unproven]), [0, 1, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_only_looks_like_an_md5_fails_nothing_and_verifies_nothing() {
    let rig = Rig::new(holding(Digests::None), s3());
    rig.source.insert("k", "12345");
    assert_eq!(rig.succeed(copy()).await.objects([Copied, Unverified]), [1, 1]);
    assert_eq!(rig.succeed(copy()).await.objects([Copied, Unproven]), [0, 1]);
    rig.assert_in_step();
}

#[tokio::test(start_paused = true)]
async fn stores_with_no_checksum_in_common_still_check_and_compare() {
    let only = |crcs| MemoryOptions { crcs, listed_tags: false, ..in_tiny_parts(Digests::Crc) };
    let rig = Rig::new(only(&[Algorithm::Crc32c]), only(&[Algorithm::Crc32]));
    rig.source.insert_with("equal", noise(100, 1), parts(&[50, 50]));
    rig.sink.insert_with("equal", noise(100, 1), parts(&[30, 70]));
    rig.source.insert_with("other", noise(100, 2), parts(&[50, 50]));
    rig.sink.insert_with("other", noise(100, 3), parts(&[50, 50]));
    let summary = rig.succeed(copy()).await;
    assert_eq!(summary.objects([Copied, Skipped, Unverified, Unproven]), [1, 1, 0, 0]);
    rig.assert_in_step();
}

#[tokio::test(start_paused = true)]
async fn a_skip_by_size_or_name_is_counted_as_unproven() {
    for (overwrite, expected) in [(Overwrite::DifferentSize, [1, 1]), (Overwrite::Never, [0, 2])] {
        let rig = Rig::default();
        for (key, old) in [("same size", "100"), ("shorter", "1")] {
            rig.source.insert(key, "900");
            rig.sink.insert(key, old);
        }
        let summary = rig.succeed(Options { overwrite, ..copy() }).await;
        assert_eq!(summary.objects([Copied, Unproven]), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn equal_totals_do_not_hide_a_missing_and_a_stray_object() {
    let rig = Rig::default();
    rig.source.insert("x", "ten bytes!");
    rig.sink.insert("y", "ten bytes!");
    let summary = rig.succeed(Options { dry_run: true, ..mirror() }).await;
    assert_eq!(summary.objects([FoundFromSource, FoundOnlyFromSink]), [1, 1]);
    assert_eq!((keys(&rig.sink), keys(&rig.state)), (vec!["y".to_owned()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn headers_and_user_metadata_arrive_by_every_route() {
    let metadata = Metadata {
        headers: vec![(ContentHeader::ContentEncoding, b"gzip".into())],
        user: vec![("build-id".into(), b"7".into())],
        ..Metadata::default()
    };
    let tiny = || in_tiny_parts(Digests::Crc);
    for rig in [Rig::new(tiny(), tiny()), Rig::in_one_bucket(tiny())] {
        for (key, size) in [("small", 10), ("large", 100)] {
            let origin = Origin { metadata: metadata.clone(), ..Origin::default() };
            rig.source.insert_with(key, noise(size, 1), origin);
        }
        rig.succeed(copy()).await;
        assert_eq!(rig.sink.metadata("small").as_ref(), Some(&metadata));
        assert_eq!(rig.sink.metadata("large").as_ref(), Some(&metadata));
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_in_the_manifest_that_the_source_lacks_is_a_failure() {
    let rig = Rig::default();
    fill(&rig.source, "k", 3);
    let summary = rig.run(Options { manifest: manifest("k00001\ntypo\n"), ..copy() }).await;
    assert_eq!(summary.failure_kinds(), [ErrorKind::NotFound]);
    assert_eq!(keys(&rig.sink), ["k00001"]);
}

#[tokio::test(start_paused = true)]
async fn one_object_can_be_the_source_and_a_mistyped_prefix_is_refused() {
    let rig = Rig::default();
    rig.source.insert("logs/a", "1");
    rig.source.insert("logs/ab", "2");
    assert!(transfer(rig.source.under("logs/a"), rig.sink.clone(), copy()).await.succeeded());
    assert_eq!(keys(&rig.sink), ["a"]);
    let summary = transfer(rig.source.under("log"), rig.sink.clone(), copy()).await;
    assert!(summary.refusal().contains("check its spelling"));
}

#[tokio::test(start_paused = true)]
async fn the_marker_of_the_source_prefix_goes_only_where_it_has_a_name() {
    let rig = Rig::default();
    rig.source.insert("logs/", "");
    rig.source.insert("logs/a", "1");
    for sink in [rig.sink.clone(), rig.sink.under("to/")] {
        assert!(transfer(rig.source.under("logs/"), sink, copy()).await.succeeded());
    }
    assert_eq!(keys(&rig.sink), ["a", "to/", "to/a"]);
}
