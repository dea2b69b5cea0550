//! Symbolic and hard links.

use std::fs::{hard_link, read, read_link};
use std::os::unix::fs::symlink;

use sealift_core::{KeyRange, Kind};

use super::*;

#[tokio::test]
async fn a_link_is_listed_and_read_but_not_followed() {
    for calls in BOTH {
        let fixture = Fixture::with(calls);
        fixture.plant("d/file", "x");
        symlink("..", fixture.path("d/up")).unwrap();
        assert_eq!(fixture.keys().await, ["d/", "d/file", "d/up"]);
        let (head, target) = fixture.read(&fixture.entry("d/up").await, None).await.unwrap();
        assert!(head.metadata.file.is_symlink && target == "..");
        assert_eq!((head.entry.kind, head.entry.size), (Kind::Symlink, 2));
        assert!(
            fixture.stat("d/up/d/file").await.is_none() && fixture.stat("d/up/").await.is_none()
        );
        assert!(fixture.list(KeyRange::with_prefix(&"d/up/".into())).await.is_empty());
    }
}

#[tokio::test]
async fn nothing_is_written_read_or_deleted_through_a_link() {
    for calls in BOTH {
        let fixture = Fixture::with(calls);
        // The store has seen `out` as a folder before it becomes a link.
        fixture.create("out/file", "theirs").await;
        let file = fixture.entry("out/file").await;
        std::fs::rename(fixture.path("out"), &fixture.outside).unwrap();
        symlink(&fixture.outside, fixture.path("out")).unwrap();

        for name in ["out/new", "out/deeper/new", "out/", "out/deeper/"] {
            let outcome = fixture.put(&fixture.target(name), "").await;
            assert_eq!(failure(outcome), Some(ErrorKind::NameClash), "{name}");
        }
        assert!(fixture.put(&over(&file, fixture.target("out/file")), "ours").await.is_err());
        assert_eq!(failure(fixture.read(&file, None).await), Some(ErrorKind::NotFound));
        assert_eq!(fixture.delete(&[file, fixture.entry("out").await]).await, [Ok(()); 2]);
        assert!(fixture.keys().await.is_empty());
        assert_eq!(on_disk(&fixture.outside), ["file"]);
        assert_eq!(read(fixture.outside.join("file")).unwrap(), b"theirs");
    }
}

#[tokio::test]
async fn links_and_files_replace_each_other_by_rename() {
    for calls in BOTH {
        let fixture = Fixture::with(calls);
        let modified = Some("2001-02-03T04:05:06Z".parse().unwrap());
        let as_link = FileAttributes { is_symlink: true, modified, ..FileAttributes::default() };
        let link = fixture.target_with("name", as_link);
        for target in ["", "a\0b"] {
            assert_eq!(failure(fixture.put(&link, target).await), Some(ErrorKind::InvalidInput));
        }
        let written = fixture.put(&link, "../outside/victim").await.unwrap();
        let entry = fixture.entry("name").await;
        assert_eq!((Some(entry.modified), &entry.version), (modified, &written.version));

        fixture.put(&over(&entry, fixture.target("name")), "bytes").await.unwrap();
        assert!(on_disk(&fixture.outside).is_empty());
        fixture.put(&over(&fixture.entry("name").await, link), "elsewhere").await.unwrap();
        assert_eq!(read_link(fixture.path("name")).unwrap(), Path::new("elsewhere"));
    }
}

#[tokio::test]
async fn our_changes_to_one_hard_link_leave_its_siblings_as_they_were() {
    let fixture = Fixture::new();
    fixture.plant("a", "shared");
    ["b", "c", "d"]
        .iter()
        .for_each(|name| hard_link(fixture.path("a"), fixture.path(name)).unwrap());
    let listed = fixture.list_all().await;
    tick();
    fixture.put(&over(&listed[0], fixture.target("a")), "new").await.unwrap();
    tick();
    assert_eq!(fixture.delete(&listed[1..3]).await, [Ok(()); 2]);
    assert_eq!(fixture.read(&listed[3], None).await.unwrap().1, "shared");
    assert_eq!(fixture.delete(&listed[3..]).await, [Ok(())]);
}

#[tokio::test]
async fn anothers_change_to_a_hard_link_still_counts() {
    let fixture = Fixture::new();
    fixture.plant("a", "100");
    ["b", "c"].iter().for_each(|name| hard_link(fixture.path("a"), fixture.path(name)).unwrap());
    let listed = fixture.list_all().await;
    assert_eq!(fixture.delete(&listed[..1]).await, [Ok(())]);
    tick();
    fixture.plant("b", "900");
    std::fs::File::open(fixture.path("b"))
        .unwrap()
        .set_modified(listed[1].modified.into())
        .unwrap();
    assert_eq!(fixture.delete(&[fixture.entry("b").await]).await, [Ok(())]);
    assert_eq!(fixture.delete(&listed[2..]).await, [Err(ErrorKind::Changed)]);
}
