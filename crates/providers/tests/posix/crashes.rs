//! Temporary files of live and dead runs.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use sealift_core::Kind;

use super::*;

const DOOMED_ROOT: &str = "SEALIFT_TEST_DOOMED_ROOT";

/// Stops half way through two files, until its input ends.
async fn be_the_doomed_run(root: &Path) {
    let client = Client::new(PosixStore::open(root, Role::Sink).unwrap());
    let _top = client.send_parts(&client.target("top"), &"half".into()).await;
    let _deep = client.send_parts(&client.target("a/b/deep"), &"half".into()).await;
    println!("\nwriting");
    std::io::stdin().lines().for_each(drop);
}

#[tokio::test]
async fn the_next_run_cleans_up_after_a_killed_one_but_not_a_live_one() {
    if let Some(root) = std::env::var_os(DOOMED_ROOT) {
        return be_the_doomed_run(root.as_ref()).await;
    }
    let fixture = Fixture::new();
    let mut doomed = Command::new(std::env::current_exe().unwrap())
        .args(["the_next_run_cleans_up_after_a_killed_one", "--nocapture"])
        .env(DOOMED_ROOT, &fixture.root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(doomed.stdout.take().unwrap()).lines();
    assert!(output.any(|line| line.unwrap() == "writing"));
    fixture.store.prepare().await.unwrap();
    assert_eq!((on_disk(&fixture.root).len(), on_disk(&fixture.path("a/b")).len()), (3, 1));

    doomed.kill().unwrap();
    doomed.wait().unwrap();
    assert_eq!(fixture.keys().await, ["a/", "a/b/"]);
    fixture.store.prepare().await.unwrap();
    assert_eq!(on_disk(&fixture.root), ["a"]);
    assert!(on_disk(&fixture.path("a/b")).is_empty());
}

#[tokio::test]
async fn an_unfinished_file_is_never_listed_and_goes_on_closing() {
    let fixture = Fixture::new();
    let upload = fixture.send_parts(&fixture.target("d/file"), &"x".into()).await;
    let kinds: Vec<_> = fixture.list_all().await.into_iter().map(|entry| entry.kind).collect();
    assert_eq!(kinds, [Kind::EmptyFolder]);
    assert_eq!(fixture.entry("d/").await.kind, Kind::EmptyFolder);
    fixture.store.close().await.unwrap();
    assert!(on_disk(&fixture.root) == ["d"] && on_disk(&fixture.path("d")).is_empty());
    assert_eq!(failure(fixture.complete(&*upload, b"x").await), Some(ErrorKind::Conflict));

    fixture.store.prepare().await.unwrap();
    fixture.create("d/file", "x").await;
    fixture.store.close().await.unwrap();
    assert_eq!(on_disk(&fixture.root), ["d"]);
}
