//! Prefixes, globs, times and manifests.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sealift_fake_cloud::{Layout, Operation};

use crate::harness::Sandbox;
use crate::tree::Tree;

#[test]
fn name_filters_select_the_same_from_a_folder_and_a_bucket() {
    let (sandbox, s3) = Sandbox::with_fake();
    let all = Tree::named(&["a.txt", "b.tmp", "d/c.txt", "d/e/f.tmp", "logs/g.txt"]);
    sandbox.fill("src", &all);
    all.put_in(&s3, "src");
    let cases: [(&str, &[&str]); 6] = [
        ("--include-prefixes a,d/", &["a.txt", "d/c.txt", "d/e/f.tmp"]),
        ("--exclude-prefixes d/,logs/", &["a.txt", "b.tmp"]),
        ("--include-prefixes d/ --exclude-prefixes d/e/", &["d/c.txt"]),
        ("--match-glob *.txt", &["a.txt"]),
        ("--match-glob **/*.txt", &["a.txt", "d/c.txt", "logs/g.txt"]),
        ("--exclude-glob *.tmp --exclude-glob logs", &["a.txt", "d/c.txt"]),
    ];
    for (number, (filter, selected)) in cases.iter().enumerate() {
        for (source, sink) in [("src", format!("f{number}")), ("s3://src", format!("b{number}"))] {
            sandbox.run(&format!("copy {source} {sink} {filter}"), 0);
            assert_eq!(sandbox.tree(&sink), Tree::named(selected), "{source} {filter}");
        }
    }
}

#[test]
fn each_time_condition_selects_its_side() {
    let sandbox = Sandbox::new();
    sandbox.fill("src", &Tree::named(&["2020", "yesterday", "now"]));
    sandbox.set_modified("src/2020", UNIX_EPOCH + Duration::from_secs(1_577_836_800));
    sandbox.set_modified("src/yesterday", SystemTime::now() - Duration::from_secs(86_400));
    let cases: [(&str, &[&str]); 6] = [
        ("after-absolute 2020-01-01T00:00:00Z", &["2020", "yesterday", "now"]),
        ("after-absolute 2020-01-01T00:00:01Z", &["yesterday", "now"]),
        ("before-absolute 2021-01-01", &["2020"]),
        ("after-relative 12h", &["now"]),
        ("before-relative 12h", &["2020", "yesterday"]),
        ("before-relative 12h --include-modified-after-relative 2d", &["yesterday"]),
    ];
    for (sink, (condition, selected)) in cases.iter().enumerate() {
        sandbox.run(&format!("copy src {sink} --include-modified-{condition}"), 0);
        assert_eq!(sandbox.tree(&sink.to_string()), Tree::named(selected), "{condition}");
    }
}

#[test]
fn neither_an_excluded_prefix_nor_a_huge_sink_is_paged_through() {
    let (sandbox, s3) = Sandbox::with_fake();
    s3.configure(|config| config.page_size = 10);
    (0..1000).for_each(|number| s3.put("src", &format!("logs/{number}"), ""));
    Tree::named(&["a", "z"]).put_in(&s3, "src");
    s3.seed("dst", Layout::Hashes, 1000, 1);
    sandbox.json("copy s3://src s3://dst --exclude-prefixes logs/", 0).counts("CopiedToSink", 2);
    assert!(s3.count(Operation::ListObjects) < 10, "{:?}", s3.counts());
}

#[test]
fn a_manifest_from_a_spreadsheet_selects_its_rows_from_a_file_or_a_store() {
    let (sandbox, s3) = Sandbox::with_fake();
    sandbox.fill("src", &Tree::named(&["a,b", "d/é", "unlisted"]));
    let csv = "\u{feff}d/é,\r\n,\r\n\"a,b\",\r\n";
    sandbox.write("list.csv", csv);
    s3.put("src", "list.csv", csv);
    for (manifest, sink) in [("list.csv", "one"), ("s3://src/list.csv", "two")] {
        sandbox.run(&format!("copy src {sink} --manifest-file {manifest}"), 0);
        assert_eq!(sandbox.tree(sink), Tree::named(&["a,b", "d/é"]), "{manifest}");
    }
}

#[test]
fn a_manifest_that_is_malformed_empty_or_names_nothing_real_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a", "a");
    let run = |csv: &str, status| {
        sandbox.write("list.csv", csv);
        sandbox.run("copy src dst --manifest-file list.csv", status)
    };
    run("a\nb,c\n", 2).warns("line 2");
    run("\r\n", 0).warns("the manifest names no objects");
    run("a;17\n", 1).warns("\"a;17\"").warns("commas between its columns");
    assert_eq!(sandbox.tree("dst"), Tree::default());
    run("Name\na\n", 1).warns("\"Name\"").warns("no header row");
    assert_eq!(sandbox.tree("dst"), Tree::named(&["a"]));
}
