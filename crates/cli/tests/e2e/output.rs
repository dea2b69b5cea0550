//! What is printed where, and the exit status.

use std::time::{Duration, UNIX_EPOCH};

use sealift_fake_cloud::{Fault, Operation};
use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::tree::{Tree, noise};

#[test]
fn a_first_copy_of_a_real_folder_and_its_rerun_each_say_what_they_did() {
    let sandbox = Sandbox::new();
    let sources = Tree::in_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/src").as_ref());
    let count = sources.0.len();
    sandbox.fill("docs", &sources);
    let first = sandbox.run("copy docs new/demo", 0);
    assert!(first.stdout.starts_with(&format!("Copied {count} objects (")), "{}", first.stdout);
    assert!(first.stdout.ends_with("/s.\n") && first.stdout.lines().count() == 1);
    assert_eq!(sandbox.tree("new/demo"), sources);
    let rerun = sandbox.run("copy docs new/demo", 0);
    rerun
        .prints("Copied 0 objects")
        .prints(&format!("\nSkipped {count} objects ("))
        .prints("), proven equal.\n");
    let quiet = sandbox.run("copy docs quiet -q", 0);
    assert_eq!([first.stderr, rerun.stderr, quiet.stdout, quiet.stderr], [""; 4]);
}

#[test]
fn json_has_the_transfer_apis_counters_as_numbers() {
    let sandbox = Sandbox::new();
    sandbox.fill("src", &Tree::named(&["d/fresh", "same"]));
    sandbox.fill("dst", &Tree::named(&["odd", "same"]));
    let report = sandbox.json("mirror src dst -v", 0).0;
    assert_eq!((&report["status"], &report["error"]), (&json!("SUCCESS"), &Value::Null));
    for (name, objects, bytes) in [
        ("FoundFromSource", 1, 7),
        ("CopiedToSink", 1, 7),
        ("FromSourceSkippedBySync", 1, 4),
        ("FoundOnlyFromSink", 1, 3),
        ("DeletedFromSink", 1, 3),
        ("DeletedFromSource", 0, 0),
        ("FromSourceFailed", 0, 0),
        ("FailedToDeleteFromSink", 0, 0),
    ] {
        let counted = ["objects", "bytes"].map(|unit| &report["counters"][format!("{unit}{name}")]);
        assert_eq!(counted, [objects, bytes], "{name}");
    }
}

#[test]
fn failures_are_grouped_by_cause_with_the_next_step_and_exit_with_1() {
    let (sandbox, s3) = Sandbox::with_fake();
    (0..8).for_each(|number| s3.put("src", &format!("private/{number}"), "x"));
    Tree::named(&["a//b", "fine"]).put_in(&s3, "src");
    s3.set_hook(|request, _| {
        let is_private =
            request.operation == Operation::GetObject && request.key.starts_with("private/");
        is_private.then(|| Fault::error(403, "AccessDenied"))
    });
    let ran = sandbox.run("copy s3://src dst", 1);
    ran.prints("Copied 1 object ").prints("FAILED: 9 objects.");
    ran.warns("8 objects failed: access was denied")
        .warns("and 3 more")
        .warns("Grant the missing right");
    ran.warns("1 object failed: the sink cannot hold the name").warns("\"a//b\"");
    let report = sandbox.json("copy s3://src dst", 1);
    assert_eq!(
        report.counts("FromSourceFailed", 9).fails("ACCESS_DENIED", 8).0["status"],
        "FAILED"
    );
}

#[test]
fn bad_usage_exits_with_2_names_the_cause_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a", "a");
    for (arguments, cause) in [
        ("src", "<DST>"),
        ("typo dst", "typo does not exist"),
        ("src src/a", "is a file"),
        ("src ftp://dst", "not supported"),
        ("src nas:dst", "no remote named nas"),
        ("src dst --transfers 0", "--transfers"),
        ("src dst --bandwidth-limit 10M", "plain number"),
        ("src dst --stats 30", "30s"),
        ("src dst --include-modified-after-absolute 01/02/2026", "2026-03-01"),
        ("src dst --match-glob [", "glob"),
        ("src dst --manifest-file typo.csv", "typo.csv"),
        ("src dst --max-delete 1", "mirror"),
        ("src dst --size-only --overwrite-when always", "--size-only"),
    ] {
        assert_eq!(sandbox.run(&format!("copy {arguments}"), 2).warns(cause).stdout, "");
        assert!(!sandbox.path("dst").exists(), "{arguments}");
    }
    let refused = sandbox.json("copy typo dst", 2).0;
    assert_eq!(
        (&refused["status"], &refused["error"]),
        (&json!("FAILED"), &json!("typo does not exist"))
    );
}

#[test]
fn without_a_terminal_stats_are_plain_lines_with_rate_objects_and_eta() {
    let sandbox = Sandbox::new();
    sandbox.write("src/large", noise(crate::tree::LARGE));
    let ran = sandbox.run("copy src dst --bandwidth-limit 15 --stats 100ms", 0);
    ran.warns("MiB of 17.00 MiB, ").warns("/s, ETA ").warns("; 0 of 1 objects");
    assert!(
        ran.stderr.lines().count() > 1 && !ran.stderr.contains(['\x1b', '\r']),
        "{}",
        ran.stderr
    );
}

#[test]
fn ls_and_size_tell_the_same_of_a_folder_and_its_copy_in_a_bucket() {
    let (sandbox, _s3) = Sandbox::with_fake();
    sandbox.fill("src", &Tree::named(&["a/b", "a-b"]).with("zero", ""));
    sandbox.set_modified("src/a-b", UNIX_EPOCH + Duration::from_secs(1_577_836_800));
    sandbox.run("copy src s3://dst/p", 0);
    sandbox.run("ls src", 0).prints(" 3  2020-01-01T00:00:00Z  a-b\n");
    for location in ["src", "s3://dst/p"] {
        let lines = sandbox.run(&format!("ls {location} --json"), 0).stdout;
        let rows = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let listed: Value = rows.map(|row| json!([row["key"], row["size"]])).collect();
        assert_eq!(listed, json!([["a-b", 3], ["a/b", 3], ["zero", 0]]), "{location}");
        let size = |rest: &str| sandbox.json(&format!("size {location}{rest}"), 0).0;
        assert_eq!(size(""), json!({ "objects": 3, "bytes": 6, "zeroByteObjects": 1 }));
        assert_eq!(size("/a-b"), json!({ "objects": 1, "bytes": 3, "zeroByteObjects": 0 }));
        assert_eq!(size(" --exclude-prefixes a")["objects"], 1);
        sandbox.run(&format!("size {location}"), 0).prints("Objects:         3\n");
        sandbox.run(&format!("ls {location}/typo"), 2).warns("typo");
    }
}

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a", "a");
    for arguments in ["ls src", "copy src dst -v"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(arguments);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(status.success(), "{arguments}");
    }
}

#[test]
fn size_counts_past_an_unreadable_folder_but_does_not_pass() {
    let mut sandbox = Sandbox::new();
    sandbox.fill("src", &Tree::named(&["closed/a", "open"]));
    sandbox.drop_privileges();
    let set_mode = |mode| {
        std::fs::set_permissions(
            sandbox.path("src/closed"),
            std::os::unix::fs::PermissionsExt::from_mode(mode),
        )
    };
    set_mode(0).unwrap();
    sandbox.run("size src --json", 1).prints("\"objects\":1").warns("closed/");
    set_mode(0o755).unwrap();
}
