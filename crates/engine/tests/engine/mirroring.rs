//! What a mirror deletes, and when it must not.

use jiff::Timestamp;
use sealift_core::ErrorKind;
use sealift_engine::{Counter::*, Filters, Options};
use sealift_testkit::{Fault, MemoryOptions, MemoryStore, Op};

use crate::harness::*;

fn with_extras(kept: usize, extras: usize, options: MemoryOptions) -> Rig {
    let rig = Rig::new(options.clone(), options);
    fill(&rig.source, "k", kept);
    fill(&rig.sink, "k", kept);
    fill(&rig.sink, "extra", extras);
    rig
}

fn paged() -> MemoryOptions {
    MemoryOptions { page_size: 5, ..s3() }
}

#[tokio::test(start_paused = true)]
async fn an_empty_page_is_not_the_end_of_a_listing() {
    let rig = with_extras(20, 2, paged());
    once(&rig.source, Op::List, Fault::EmptyPage);
    once(&rig.sink, Op::List, Fault::EmptyPage);
    assert_eq!(rig.succeed(mirror()).await.objects([Skipped, DeletedFromSink]), [20, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_later_page_that_fails_or_is_out_of_order_stops_every_delete() {
    for (fault, side) in
        [(DENIED, 0), (DENIED, 1), (Fault::DisorderedPage, 0), (Fault::DisorderedPage, 1)]
    {
        let rig = with_extras(40, 2, paged());
        [&rig.source, &rig.sink][side].set_hook(move |request| {
            (request.op == Op::List && !request.key.is_empty()).then_some(fault)
        });
        assert!(!rig.run(mirror()).await.succeeded());
        assert_eq!(rig.sink.contents().len(), 42);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_copy_stops_every_delete() {
    let rig = with_extras(2, 2, s3());
    rig.source.insert("renamed", "body 0");
    always(&rig.source, Op::Read, DENIED);
    assert_eq!(rig.run(mirror()).await.objects([SourceFailed, DeletedFromSink]), [1, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_guard_refuses_what_looks_like_a_mistake_and_names_the_way_past_it() {
    for (kept, extras, reason) in [(0, 1, "empty"), (50, 101, "half"), (200, 101, "no receipt")] {
        let rig = with_extras(kept, extras, s3());
        let summary = rig.run(mirror()).await;
        let (refusal, advice) = (summary.refusal(), format!("--max-delete {extras}"));
        assert!(refusal.contains(reason) && refusal.contains(&advice), "{refusal}");
        rig.run(Options { max_delete: Some(extras as u64 - 1), ..mirror() }).await.refusal();
        assert_eq!(rig.sink.contents().len(), kept + extras);
        rig.succeed(Options { max_delete: Some(extras as u64), ..mirror() }).await;
        rig.assert_in_step();
    }
}

#[tokio::test(start_paused = true)]
async fn the_guard_lets_objects_go_that_came_from_this_source() {
    let rig = Rig::default();
    fill(&rig.source, "k", 300);
    rig.succeed(mirror()).await;
    (0..120).for_each(|n| drop(rig.source.remove(format!("k{n:05}"))));
    assert_eq!(rig.succeed(mirror()).await.objects([DeletedFromSink]), [120]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_source_or_one_with_only_its_marker_deletes_nothing() {
    let rig = Rig::in_one_bucket(s3());
    fill(&rig.sink, "k", 3);
    assert!(rig.run(mirror()).await.refusal().contains("check its spelling"));
    rig.source.insert("", "");
    assert!(rig.run(mirror()).await.refusal().contains("empty"));
    always(&rig.source, Op::List, Fault::Fail(ErrorKind::MissingRoot));
    rig.run(Options { max_delete: Some(9), ..mirror() }).await.refusal();
    assert_eq!(rig.sink.requests(Op::DeleteBatch), 0);
    assert!(rig.sink.get("k00000").is_some());
}

#[tokio::test(start_paused = true)]
async fn name_filters_protect_the_sink_and_partial_selections_are_refused() {
    let rig = with_extras(1, 1, s3());
    ["d/a.tmp", "logs/a"].into_iter().for_each(|key| rig.sink.insert(key, "theirs"));
    let by_time = Filters { modified_after: Some(Timestamp::UNIX_EPOCH), ..Filters::default() };
    assert!(rig.run(Options { filters: by_time, ..mirror() }).await.refusal().contains("time"));
    let by_manifest = Options { manifest: manifest("k00000"), ..mirror() };
    assert!(rig.run(by_manifest).await.refusal().contains("manifest"));
    let (exclude_globs, exclude_prefixes) = (vec!["*.tmp".into()], vec!["logs/".into()]);
    let filters = Filters { exclude_globs, exclude_prefixes, ..Filters::default() };
    rig.succeed(Options { filters, ..mirror() }).await;
    assert_eq!(keys(&rig.sink), ["d/a.tmp", "k00000", "logs/a"]);
}

#[tokio::test(start_paused = true)]
async fn what_is_written_to_the_sink_during_the_run_is_spared() {
    for (conditional_delete, op) in [(true, Op::List), (true, Op::DeleteBatch), (false, Op::Put)] {
        let rig = with_extras(0, 2, MemoryOptions { conditional_delete, ..s3() });
        rig.source.insert("k", "content");
        intrude(&rig.sink, op, "extra00001", "fresh");
        let summary = rig.succeed(mirror()).await;
        assert_eq!(summary.objects([FoundOnlyFromSink, DeletedFromSink, Spared]), [1, 1, 1]);
        assert_eq!(keys(&rig.sink), ["extra00001", "k"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_for_one_key_of_a_batch_is_retried_or_reported() {
    for (kind, expected) in [(ErrorKind::Transient, [5, 0]), (ErrorKind::Locked, [4, 1])] {
        let rig = with_extras(1, 5, s3());
        once(&rig.sink, Op::Delete, Fault::Fail(kind));
        let summary = rig.run(mirror()).await;
        assert_eq!(summary.objects([DeletedFromSink, FailedToDeleteFromSink]), expected);
        assert_eq!(rig.sink.contents().len() as u64, 1 + expected[1]);
    }
}

#[tokio::test(start_paused = true)]
async fn roots_that_overlap_are_refused_also_through_an_alias() {
    let bucket = MemoryStore::new("bucket", s3());
    ["d/a", "d/backup/b"].into_iter().for_each(|key| bucket.insert(key, "content"));
    for other in [bucket.clone(), bucket.alias("other-endpoint")] {
        for (source, sink) in [("d/", "d/backup/"), ("d/backup/", "d/")] {
            for options in [copy(), mirror(), moving()] {
                let summary = transfer(bucket.under(source), other.under(sink), options).await;
                assert!(summary.refusal().contains("overlap"));
                assert_eq!(keys(&bucket), ["d/a", "d/backup/b"]);
            }
        }
    }
    assert!(transfer(bucket.under("d"), bucket.under("d2"), mirror()).await.succeeded());
}

#[tokio::test(start_paused = true)]
async fn a_state_inside_the_sink_is_neither_deleted_nor_allowed_at_its_root() {
    let rig = with_extras(0, 0, s3());
    let rig = Rig { state: rig.sink.under(".state/"), ..rig };
    rig.source.insert("k", "content");
    rig.succeed(mirror()).await;
    assert_eq!(rig.succeed(mirror()).await.objects([Skipped, FoundOnlyFromSink]), [1, 0]);
    assert!(!rig.state.contents().is_empty());
    let rig = Rig { state: rig.sink.clone(), ..rig };
    assert!(rig.run(mirror()).await.refusal().contains("--state"));
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_prefix_is_missing_whatever_the_options() {
    let mut rig = Rig::default();
    fill(&rig.source, "data/", 3);
    fill(&rig.sink, "", 3);
    rig.source = rig.source.under("dtaa/");
    let mut filtered = copy();
    filtered.filters.exclude_prefixes.push("tmp/".into());
    for options in [Options { max_delete: Some(1000), ..mirror() }, filtered] {
        assert!(rig.run(options).await.refusal().contains("check its spelling"));
    }
    assert_eq!(rig.sink.contents().len(), 3);
}
