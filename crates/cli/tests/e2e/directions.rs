//! Each command in each direction, read back by rclone.

use sealift_testkit::servers::S3Server;

use crate::harness::Sandbox;
use crate::tree::Tree;

/// Folder to folder, up, inside one server, between two servers, and down.
const ROUTE: [&str; 6] = ["first", "second", "real:src/p", "real:dst", "far:dst/p/q", "last"];

/// Takes a tree along the route, into sinks that hold a stale object and one of their own.
fn travel(command: &str, check: impl Fn(&Sandbox, &str, &str)) {
    let (sandbox, _near) = Sandbox::with_server(S3Server::minio());
    let far = S3Server::minio();
    far.create_bucket("dst");
    sandbox.add_remote(&far.rclone_remote("far"));
    sandbox.fill(ROUTE[0], &Tree::mixed());
    sandbox.fill("old", &Tree::named(&["extra"]).with("a.txt", "stale"));
    for sink in &ROUTE[1..] {
        sandbox.rclone(&format!("copy old {sink}"));
    }
    for (source, sink) in ROUTE.iter().zip(&ROUTE[1..]) {
        let report = sandbox.json(&format!("{command} {source} {sink}"), 0);
        report.counts("CopiedToSink", 6).counts("unverified", 0).counts("unprovenSkips", 0);
        assert_eq!(report.0["counters"]["bytesCopiedToSink"], Tree::mixed().bytes());
        check(&sandbox, source, sink);
    }
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn a_copy_arrives_in_every_direction_and_a_rerun_copies_nothing() {
    travel("copy", |sandbox, source, sink| {
        assert_eq!(sandbox.read_back(sink), Tree::mixed().with("extra", "extra"), "{sink}");
        let rerun = sandbox.json(&format!("copy {source} {sink}"), 0);
        rerun.counts("CopiedToSink", 0).counts("unprovenSkips", 0);
    });
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn a_mirror_leaves_exactly_the_source_in_every_direction() {
    travel("mirror", |sandbox, _, sink| {
        assert_eq!(sandbox.read_back(sink), Tree::mixed(), "{sink}");
    });
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn a_move_empties_the_source_in_every_direction() {
    travel("move", |sandbox, source, sink| {
        assert_eq!(sandbox.read_back(sink), Tree::mixed().with("extra", "extra"), "{sink}");
        assert_eq!(sandbox.read_back(source), Tree::default(), "{source}");
    });
}

#[test]
fn one_file_or_object_goes_into_the_destination_under_its_own_name() {
    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.fill("src", &Tree::named(&["one", "one2"]));
    sandbox.run("copy src/one s3://src/logs", 0);
    s3.put("src", "logs/one2", "sibling");
    sandbox.run("copy s3://src/logs/one s3://dst", 0);
    sandbox.run("move s3://src/logs/one dst", 0);
    assert_eq!(Tree::in_bucket(&s3, "dst"), Tree::named(&["one"]));
    assert_eq!(sandbox.tree("dst"), Tree::named(&["one"]));
    assert_eq!(s3.keys("src"), ["logs/one2"]);
}

#[test]
fn a_final_slash_changes_nothing_and_a_prefix_never_takes_in_its_sibling() {
    let (sandbox, s3) = Sandbox::with_fake();
    Tree::default().with("logs/a", "a").with("logs2/b", "b").put_in(&s3, "src");
    sandbox.run("copy s3://src/logs plain", 0);
    sandbox.run("copy s3://src/logs/ slashed/", 0);
    sandbox.run(&format!("copy posix://{} url", sandbox.path("plain").display()), 0);
    for folder in ["plain", "slashed", "url"] {
        assert_eq!(sandbox.tree(folder), Tree::named(&["a"]), "{folder}");
    }
}
