//! Overwriting, dry runs, limits and state.

use std::time::{Duration, SystemTime};

use sealift_fake_cloud::{Layout, Operation};
use sealift_testkit::servers::S3Server;

use crate::harness::Sandbox;
use crate::tree::{Tree, noise};

#[test]
fn each_overwrite_rule_replaces_what_it_says() {
    let source = Tree::named(&["equal", "new"]).with("edited", "900").with("grown", "long");
    let sink = Tree::named(&["equal"]).with("edited", "100").with("grown", "");
    for (option, copied, unproven, edited, grown) in [
        ("", 3, 0, "900", "long"),
        ("--overwrite-when different", 3, 0, "900", "long"),
        ("--overwrite-when ALWAYS", 4, 0, "900", "long"),
        ("--overwrite-when never", 1, 3, "100", ""),
        ("--size-only", 2, 2, "100", "long"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.fill("src", &source);
        sandbox.fill("dst", &sink);
        let report = sandbox.json(&format!("copy src dst {option}"), 0);
        report.counts("CopiedToSink", copied).counts("unprovenSkips", unproven);
        assert_eq!(sandbox.tree("dst"), source.clone().with("edited", edited).with("grown", grown));
    }
}

#[test]
fn new_content_under_the_old_size_and_time_is_copied_and_a_touch_is_not() {
    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.fill("src", &Tree::named(&["touched"]).with("n.txt", "100"));
    let time = sandbox.stat("src/n.txt").modified().unwrap();
    sandbox.run("copy src s3://dst", 0);
    sandbox.write("src/n.txt", "900");
    sandbox.set_modified("src/n.txt", time);
    sandbox.set_modified("src/touched", SystemTime::now() + Duration::from_secs(60));
    sandbox.json("copy src s3://dst", 0).counts("CopiedToSink", 1).counts("unprovenSkips", 0);
    assert_eq!(Tree::in_bucket(&s3, "dst"), sandbox.tree("src"));
}

#[test]
fn a_dry_run_names_each_change_and_makes_none() {
    let sandbox = Sandbox::new();
    let (source, sink) = (Tree::named(&["both", "new"]), Tree::named(&["both", "extra"]));
    sandbox.fill("src", &source);
    sandbox.fill("dst", &sink);
    let mirror = sandbox.run("mirror src dst --dry-run", 0);
    mirror.prints("would copy: new\n").prints("would delete from the sink: extra\n");
    sandbox.run("move src dst -n", 0).prints("would delete from the source: both\n");
    let report = sandbox.json("copy src absent -n", 0);
    assert_eq!(report.counts("FoundFromSource", 2).counts("CopiedToSink", 0).0["dryRun"], true);
    assert_eq!((sandbox.tree("src"), sandbox.tree("dst")), (source, sink));
    assert!(!sandbox.path("absent").exists() && !sandbox.path("state").exists());
}

#[test]
fn a_bandwidth_limit_is_in_megabytes_a_second() {
    let sandbox = Sandbox::new();
    sandbox.write("src/file", noise(2_000_000));
    let report = sandbox.json("copy src dst --bandwidth-limit 2", 0);
    // Only a lower bound, which a busy machine cannot break.
    assert!(report.0["elapsedSeconds"].as_f64().unwrap() > 0.7, "{:#}", report.0);
    assert_eq!(sandbox.tree("dst"), sandbox.tree("src"));
}

#[test]
fn rclones_command_line_gives_the_same_transfer_and_names_the_ceiling_that_held_it_back() {
    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.add_remote("[a]\ntype = s3\nenv_auth = true\n[c]\ntype = alias\nremote = other:\n");
    s3.seed("b", Layout::Batches, 300, 10);
    s3.put("b", "same-size", "new");
    s3.put("d", "same-size", "old");
    s3.configure(|config| config.latency = Duration::from_millis(50));
    let line = "copy a:b c:d --transfers 32 --checkers 32 --size-only --progress --stats 30s \
                --s3-upload-concurrency 4";
    let ran = sandbox.run(line, 0);
    ran.prints("Copied 300 objects").prints("1 skipped without proof");
    ran.prints("--transfers held this run back");
    assert_eq!(Tree::in_bucket(&s3, "d"), Tree::in_bucket(&s3, "b").with("same-size", "old"));
    assert!(!sandbox.run(line, 0).stdout.contains("held this run back"));
}

#[test]
fn state_in_a_bucket_spares_a_fresh_machine_every_request_for_an_object() {
    let (sandbox, s3) = Sandbox::with_fake();
    // Encrypted copies get tags of their own, so only a receipt can prove them equal.
    s3.configure(|config| config.encryption = sealift_fake_cloud::Encryption::Kms);
    s3.seed("src", Layout::Flat, 20, 10);
    s3.create_bucket("state");
    let line = "copy s3://src other:dst --state s3://state/job";
    sandbox.json(line, 0).counts("CopiedToSink", 20);
    assert_eq!(s3.count(Operation::HeadObject), 0);
    s3.take_requests();
    sandbox.json(line, 0).counts("FromSourceSkippedBySync", 20).counts("unprovenSkips", 0);
    let for_data = s3.requests().into_iter().filter(|it| it.bucket != "state");
    assert_eq!(Vec::from_iter(for_data.map(|it| it.operation)), [Operation::ListObjects; 2]);
    assert!(!sandbox.path("state").exists());
    sandbox.run("copy s3://src s3://dst --state s3://dst/state", 2).warns("--state");
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn a_real_bucket_holds_the_state_and_the_manifest() {
    let (sandbox, minio) = Sandbox::with_server(S3Server::minio());
    minio.boto3(
        r#"
        s3.create_bucket(Bucket="jobs")
        s3.put_object(Bucket="jobs", Key="list.csv", Body="a\nc\n")
        for key in "abc": s3.put_object(Bucket="src", Key=key, Body=key)
    "#,
    );
    let line = "copy s3://src dst --state s3://jobs/state --manifest-file real:jobs/list.csv";
    assert_eq!(sandbox.run(line, 0).stderr, "");
    assert_eq!(sandbox.tree("dst"), Tree::named(&["a", "c"]));
    assert_ne!(sandbox.read_back("real:jobs/state"), Tree::default());
    assert_eq!(sandbox.run(line, 0).prints("Skipped 2 objects (2 B), proven equal").stderr, "");
}
