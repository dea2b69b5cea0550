//! Names that get merged, dropped or misplaced when they are treated as paths or URLs.

use sealift_testkit::servers::S3Server;

use crate::harness::Sandbox;
use crate::tree::Tree;

/// Legal both as keys and as paths.
const ESCAPED: [&str; 8] =
    ["a+b", "a b", "a%2Fb", "q?#*", "<&>\"'", "ctl\u{1}", "line\nfeed", "back\\slash"];
const TWINS: [&str; 4] = ["caf\u{e9}", "cafe\u{301}", "Twin", "twin"];

#[test]
fn keys_that_are_no_paths_pass_between_buckets_unchanged_and_can_be_deleted() {
    let (sandbox, s3) = Sandbox::with_fake();
    let odd = ["a//b", "/a", "a", "a/b", "a/../b", "./c", "d/", "x/../../evil"];
    let tree = Tree::named(&[&odd[..], &ESCAPED, &TWINS].concat()).with("marker/", "");
    tree.put_in(&s3, "src");
    s3.create_bucket("carried");
    sandbox.run("copy s3://src s3://dst", 0);
    sandbox.run("move s3://src other:carried", 0);
    assert_eq!(Tree::in_bucket(&s3, "dst"), tree);
    assert_eq!(Tree::in_bucket(&s3, "carried"), tree);
    assert_eq!(Tree::in_bucket(&s3, "src"), Tree::default());
}

#[test]
#[ignore = "needs moto and boto3"]
fn another_client_finds_odd_keys_under_their_exact_names() {
    let (sandbox, moto) = Sandbox::with_server(S3Server::moto());
    let keys = r#"keys = ["a//b", "a", "a/b", "d/", "a+b", "a b", "a%2Fb", "q?#*", "caf\u00e9", "cafe\u0301", "n" * 300]"#;
    moto.boto3(&format!("{keys}\nfor key in keys: s3.put_object(Bucket='src', Key=key, Body=key)"));
    sandbox.run("mirror s3://src s3://dst", 0);
    moto.boto3(
        &(keys.to_owned()
            + r#"
assert [it["Key"] for it in s3.list_objects_v2(Bucket="dst")["Contents"]] == sorted(keys)
for key in keys: assert s3.get_object(Bucket="dst", Key=key)["Body"].read() == key.encode(), key
"#),
    );
}

#[test]
fn awkward_file_names_return_from_a_bucket_and_are_escaped_in_reports() {
    let (sandbox, s3) = Sandbox::with_fake();
    let tree = Tree::named(&ESCAPED).with(&"n".repeat(255), "longest");
    sandbox.fill("src", &tree);
    sandbox.run("copy src s3://dst -v", 0).warns("copied: line\\nfeed\n");
    assert_eq!(Tree::in_bucket(&s3, "dst"), tree);
    sandbox.run("copy s3://dst returned", 0);
    assert_eq!(sandbox.tree("returned"), tree);
    assert_eq!(sandbox.run("ls s3://dst", 0).prints("ctl\\u{1}").stdout.lines().count(), 9);
}

#[test]
fn keys_that_a_folder_cannot_hold_fail_by_name_and_never_leave_the_root() {
    let (sandbox, s3) = Sandbox::with_fake();
    let too_long = "n".repeat(256);
    let unfit = ["../evil", "x/../../evil", "/a", "a//b", "holds-bytes/", &too_long];
    Tree::named(&unfit).put_in(&s3, "src");
    Tree::named(&["clash", "clash/below", "fine"]).put_in(&s3, "src");
    let report = sandbox.json("move s3://src outer/dst", 1);
    report.fails("INVALID_NAME", 6).fails("NAME_CLASH", 1);
    assert_eq!(
        sandbox.tree("outer"),
        Tree::default().with("dst/clash", "clash").with("dst/fine", "fine")
    );
    assert_eq!(s3.keys("src").len(), 7);
}

/// macOS has no such names.
#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_stay_apart_in_a_folder_and_fail_alone_in_a_bucket() {
    use std::os::unix::ffi::OsStrExt;

    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.fill("src", &Tree::named(&TWINS));
    let file = |folder, byte| sandbox.path(folder).join(std::ffi::OsStr::from_bytes(&[byte]));
    for byte in [0xfe, 0xff] {
        std::fs::write(file("src", byte), [byte]).unwrap();
    }
    sandbox.json("copy src dst", 0).counts("CopiedToSink", 6);
    assert_eq!(
        [0xfe, 0xff].map(|byte| std::fs::read(file("dst", byte)).unwrap()),
        [[0xfe], [0xff]]
    );
    sandbox.run("copy src s3://dst", 1).warns("\\xfe").warns("\\xff");
    assert_eq!(Tree::in_bucket(&s3, "dst"), Tree::named(&TWINS));
}
