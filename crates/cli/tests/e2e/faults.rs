//! A store that misbehaves, through the whole stack.

use std::time::Duration;

use sealift_fake_cloud::{Algorithm, Fault, Layout, Object, Operation, Storage, Support};

use crate::harness::Sandbox;
use crate::tree::{LARGE, Tree, noise};

#[test]
fn a_run_gets_past_one_fault_of_each_kind() {
    let (sandbox, s3) = Sandbox::with_fake();
    for (key, content) in Tree::mixed().0 {
        s3.put_object("src", &key, Object::new(content).with_checksum(Algorithm::Crc32c));
    }
    for (operation, fault) in [
        (Operation::ListObjects, Fault::CutResponse { after: 100 }),
        (Operation::ListObjects, Fault::EmptyPage),
        (Operation::GetObject, Fault::CorruptResponse),
        (Operation::GetObject, Fault::CutResponse { after: 1 }),
        (Operation::GetObject, Fault::error(503, "SlowDown")),
        (Operation::PutObject, Fault::DropAfter),
        (Operation::PutObject, Fault::CorruptRequest),
        (Operation::UploadPart, Fault::CorruptRequest),
        (Operation::CompleteMultipartUpload, Fault::error_in_200("InternalError")),
        (Operation::CompleteMultipartUpload, Fault::DropAfter),
        (Operation::DeleteObjects, Fault::error_in_200("InternalError")),
    ] {
        s3.fail_next(operation, fault);
    }
    sandbox.json("move s3://src other:dst", 0).counts("DeletedFromSource", 6);
    assert_eq!(Tree::in_bucket(&s3, "dst"), Tree::mixed());
    assert!(s3.keys("src").is_empty() && s3.uploads("dst").is_empty());
}

#[test]
fn a_copy_inside_one_store_moves_no_bytes_and_sees_an_error_inside_a_200() {
    let (sandbox, s3) = Sandbox::with_fake();
    Tree::mixed().put_in(&s3, "src");
    s3.fail_next(Operation::CopyObject, Fault::error_in_200("InternalError"));
    sandbox.run("copy s3://src s3://dst", 0);
    assert_eq!(Tree::in_bucket(&s3, "dst"), Tree::mixed());
    assert_eq!(s3.count(Operation::GetObject), 0);
}

#[test]
fn a_reply_that_trickles_is_dropped_and_asked_for_again() {
    let (sandbox, s3) = Sandbox::with_fake();
    s3.put("src", "slow", noise(10_000));
    let every = Duration::from_millis(20);
    s3.fail_next(Operation::GetObject, Fault::TrickleResponse { bytes: 1, every });
    sandbox.run("copy s3://src dst --timeout 1s", 0);
    assert_eq!(sandbox.tree("dst"), Tree::in_bucket(&s3, "src"));
    assert!(s3.count(Operation::GetObject) > 1);
}

#[test]
fn a_listing_that_fails_half_way_fails_the_mirror_and_deletes_nothing() {
    let (sandbox, s3) = Sandbox::with_fake();
    let tree = Tree::named(&["a", "b", "c", "d", "e"]);
    tree.put_in(&s3, "src");
    sandbox.fill("dst", &tree);
    s3.configure(|config| config.page_size = 2);
    let mut pages = 0;
    s3.set_hook(move |request, _| {
        pages += usize::from(request.operation == Operation::ListObjects);
        (pages > 1).then(|| Fault::error(403, "AccessDenied"))
    });
    sandbox.json("mirror s3://src dst", 1).counts("DeletedFromSink", 0);
    assert_eq!(sandbox.tree("dst"), tree);
}

#[test]
fn an_object_replaced_between_two_parts_arrives_whole_in_its_new_version() {
    let (sandbox, s3) = Sandbox::with_fake();
    let object = |len| Object::new(noise(len)).with_checksum(Algorithm::Crc32c);
    s3.put_object("src", "k", object(LARGE));
    let (mut reads, newer) = (0, object(LARGE + 1));
    s3.set_hook(move |request, store| {
        reads += usize::from(request.operation == Operation::GetObject);
        if reads == 2 {
            store.put_object("src", "k", newer.clone());
        }
        None
    });
    sandbox.run("copy s3://src dst", 0);
    assert_eq!(sandbox.tree("dst"), Tree::default().with("k", noise(LARGE + 1)));
}

#[test]
fn another_writers_object_is_not_overwritten_and_the_move_keeps_its_own() {
    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.write("src/k", "ours");
    s3.set_hook(|request, store| {
        if request.operation == Operation::PutObject && request.key == "k" {
            store.put("dst", "k", "theirs");
        }
        None
    });
    sandbox.json("move src s3://dst", 1).fails("SINK_CHANGED", 1);
    assert_eq!(Tree::in_bucket(&s3, "dst"), Tree::default().with("k", "theirs"));
    assert_eq!(sandbox.tree("src"), Tree::default().with("k", "ours"));
}

#[test]
fn a_store_without_crcs_still_catches_damage_on_the_way() {
    for support in [Support::Ignored, Support::NotImplemented] {
        let (sandbox, s3) = Sandbox::with_fake();
        s3.configure(|config| config.checksums = support);
        let tree = Tree::named(&["small"]).with("large", noise(LARGE));
        sandbox.fill("src", &tree);
        s3.fail_next(Operation::PutObject, Fault::CorruptRequest);
        s3.fail_next(Operation::UploadPart, Fault::CorruptRequest);
        sandbox.run("copy src s3://dst", 0);
        assert_eq!(Tree::in_bucket(&s3, "dst"), tree, "{support:?}");
    }
}

#[test]
fn archived_objects_fail_with_the_next_step_and_a_restored_one_is_copied() {
    let (sandbox, s3) = Sandbox::with_fake();
    let states =
        [("cold", Storage::Archived), ("thawing", Storage::Restoring), ("warm", Storage::Restored)];
    for (key, storage) in states {
        s3.put_object("src", key, Object { storage, ..Object::new(key) });
    }
    sandbox.run("move s3://src dst", 1).warns("2 objects failed: archived").warns("Restore these");
    assert_eq!(sandbox.tree("dst"), Tree::named(&["warm"]));
    assert_eq!(s3.keys("src"), ["cold", "thawing"]);
}

#[test]
fn a_key_that_a_batch_delete_refuses_fails_the_run() {
    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.write("src/kept", "kept");
    s3.seed("dst", Layout::Flat, 3, 1);
    let held = s3.keys("dst").remove(0);
    let refusal = Fault::FailKeys { keys: vec![held.clone()], code: "AccessDenied" };
    s3.fail_next(Operation::DeleteObjects, refusal);
    let report = sandbox.json("mirror src s3://dst", 1);
    report.counts("DeletedFromSink", 2).counts("FailedToDeleteFromSink", 1);
    assert!(s3.get("dst", &held).is_some());
}
