//! What a path may name.

use std::os::unix::fs::{MetadataExt, symlink};

use sealift_core::{Key, KeyRange, Nesting};

use super::*;

#[tokio::test]
async fn a_missing_source_is_an_error_also_when_it_goes_later() {
    let fixture = Fixture::new();
    let opened = PosixStore::open(&fixture.path("typo"), Role::Source);
    assert_eq!(failure(opened), Some(ErrorKind::MissingRoot));

    let source = PosixStore::open(&fixture.outside, Role::Source).unwrap();
    std::fs::remove_dir(&fixture.outside).unwrap();
    let page = source.list(KeyRange::default()).next_page().await;
    assert_eq!(failure(page), Some(ErrorKind::MissingRoot));
}

#[tokio::test]
async fn a_missing_sink_reads_as_empty_until_it_is_prepared() {
    let fixture = Fixture::new();
    let sink = Client::new(PosixStore::open(&fixture.path("new/sink"), Role::Sink).unwrap());
    assert!(sink.list_all().await.is_empty() && sink.stat("file").await.is_none());
    assert_eq!(failure(sink.put(&sink.target("file"), "x").await), Some(ErrorKind::MissingRoot));
    sink.store.close().await.unwrap();
    assert!(on_disk(&fixture.root).is_empty());

    sink.store.prepare().await.unwrap();
    sink.create("file", "x").await;
    assert_eq!(fixture.keys().await, ["new/", "new/sink/", "new/sink/file"]);
}

#[tokio::test]
async fn a_run_that_writes_nothing_changes_nothing() {
    let fixture = Fixture::new();
    fixture.plant("file", "x");
    let changed = || fixture.root.metadata().map(|root| (root.ctime(), root.ctime_nsec())).unwrap();
    let before = changed();
    tick();
    fixture.store.prepare().await.unwrap();
    assert_eq!(fixture.content("file").await, "x");
    fixture.store.flush(&["file".into(), "missing/file".into()]).await.unwrap();
    fixture.store.close().await.unwrap();
    assert_eq!(changed(), before);
}

#[tokio::test]
async fn a_file_is_one_object_and_no_folder() {
    let fixture = Fixture::new();
    fixture.plant("file", "x");
    assert!(fixture.store.as_object().is_none());
    let store = PosixStore::open(&fixture.path("file"), Role::Source).unwrap();
    let (folder, name) = store.as_object().unwrap();
    assert_eq!(Client::new(folder).content(&*name).await, "x");

    let refused = Some(ErrorKind::InvalidInput);
    assert_eq!(failure(store.list(KeyRange::default()).next_page().await), refused);
    assert_eq!(failure(PosixStore::open(&fixture.path("file"), Role::Sink)), refused);
    assert_eq!(failure(PosixStore::open(&fixture.path("file/below"), Role::Sink)), refused);
    assert_eq!(failure(PosixStore::open(Path::new(""), Role::Sink)), refused);
}

#[test]
fn overlap_is_seen_through_links_and_before_the_sink_exists() {
    let fixture = Fixture::new();
    symlink(&fixture.root, fixture.outside.join("alias")).unwrap();
    let nesting = |path: PathBuf| {
        let other = PosixStore::open(&path, Role::Sink).unwrap();
        fixture.store.place().nesting(other.place())
    };
    assert_eq!(nesting(fixture.outside.join("alias")), Some(Nesting::Same));
    let inside = Some(Nesting::Contains(Key::from("backup/new/")));
    assert_eq!(nesting(fixture.outside.join("alias/backup/x/../new")), inside);
    assert_eq!(nesting(fixture.root.with_file_name("root2")), None);

    let unborn = PosixStore::open(&fixture.path("a/b"), Role::Sink).unwrap();
    assert_eq!(unborn.place().anchors[0], (fixture.store.place().anchors[0].0, "a/b/".into()));
}

#[test]
fn a_sink_behind_a_dangling_link_is_not_made() {
    let fixture = Fixture::new();
    symlink("unmounted/volume", fixture.path("backup")).unwrap();
    let opened = PosixStore::open(&fixture.path("backup/today"), Role::Sink);
    assert_eq!(failure(opened), Some(ErrorKind::MissingRoot));
}

#[test]
fn a_link_to_a_file_can_be_a_manifest_but_not_a_source() {
    let fixture = Fixture::new();
    std::fs::write(fixture.path("file"), "x").unwrap();
    symlink("file", fixture.path("link")).unwrap();
    let open = |role| PosixStore::open(&fixture.path("link"), role);
    assert_eq!(failure(open(Role::Source)), Some(ErrorKind::InvalidInput));
    assert!(open(Role::Instructions).unwrap().as_object().is_some());
}
