//! Objects that must be restored before they can be read.

use sealift_core::{ErrorKind, ObjectAttributes};
use sealift_engine::{Counter::*, Options};
use sealift_testkit::{Digests, MemoryOptions, MemoryStore, Op, Origin};

use crate::harness::*;

fn archived() -> Origin {
    let storage_class = Some(MemoryStore::ARCHIVE.into());
    having(ObjectAttributes { storage_class, ..ObjectAttributes::default() })
}

#[tokio::test(start_paused = true)]
async fn archived_objects_wait_until_a_requested_restore_is_done() {
    let tiny = || in_tiny_parts(Digests::Crc);
    for rig in [Rig::new(tiny(), tiny()), Rig::in_one_bucket(tiny())] {
        rig.source.insert_with("small", "cold", archived());
        rig.source.insert_with("large", noise(100, 1), archived());
        rig.source.insert("warm", "warm");
        let summary = rig.run(copy()).await;
        assert_eq!(summary.objects([Copied, WaitingForRestore]), [1, 2]);
        assert!(!summary.succeeded() && rig.source.requests(Op::Restore) == 0);

        let summary = rig.run(Options { restore_days: Some(3), ..copy() }).await;
        assert_eq!(summary.objects([Copied, WaitingForRestore]), [0, 2]);
        rig.source.finish_restores();
        assert_eq!(rig.succeed(copy()).await.objects([Copied, WaitingForRestore]), [2, 0]);
        rig.assert_in_step();
    }
}

#[tokio::test(start_paused = true)]
async fn while_an_object_waits_a_mirror_deletes_nothing_and_a_move_keeps_it() {
    for options in [mirror(), moving()] {
        let rig = Rig::default();
        rig.sink.insert("old name", "cold");
        rig.sink.backdate(jiff::SignedDuration::from_hours(1));
        rig.source.insert_with("new name", "cold", archived());
        assert_eq!(rig.run(options).await.objects([WaitingForRestore]), [1]);
        assert_eq!([keys(&rig.source), keys(&rig.sink)], [["new name"], ["old name"]]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_restores_nothing() {
    let rig = Rig::new(holding(Digests::None), s3());
    rig.source.insert_with("k", "cold", archived());
    rig.sink.insert("k", "warm");
    let summary = rig.run(Options { restore_days: Some(3), dry_run: true, ..copy() }).await;
    assert_eq!((summary.objects([WaitingForRestore]), rig.source.requests(Op::Restore)), ([1], 0));
}

#[tokio::test(start_paused = true)]
async fn an_archived_sink_object_is_judged_by_its_digest() {
    let listed = MemoryOptions { listed_checksums: true, listed_tags: false, ..s3() };
    let rig = Rig::new(listed, MemoryOptions { listed_tags: false, ..holding(Digests::Md5) });
    for (key, old) in [("changed", "100"), ("equal", "900")] {
        rig.source.insert_with(key, "900", parts(&[2, 1]));
        rig.sink.insert_with(key, old, archived());
    }
    assert_eq!(rig.succeed(copy()).await.objects([Copied, Skipped, Unproven]), [1, 1, 0]);
    rig.assert_in_step();
}

#[tokio::test(start_paused = true)]
async fn an_archived_sink_object_without_a_digest_is_neither_accepted_nor_replaced() {
    let rig = Rig::new(s3(), holding(Digests::None));
    rig.source.insert("k", "900");
    rig.sink.insert_with("k", "100", archived());
    let summary = rig.run(Options { restore_days: Some(3), ..copy() }).await;
    assert_eq!(summary.failure_kinds(), [ErrorKind::Archived]);
    assert!(summary.failures[0].examples[0].1.contains("the sink's object is archived"));
    assert_eq!(summary.objects([Copied, Skipped, WaitingForRestore]), [0, 0, 0]);
    assert_eq!(rig.source.requests(Op::Restore), 0);
}
