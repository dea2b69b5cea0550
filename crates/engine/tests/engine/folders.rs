//! Where real folders meet flat stores.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use sealift_core::{ErrorKind, Store};
use sealift_engine::Counter::*;
use sealift_providers::Role;
use sealift_providers::posix::PosixStore;
use sealift_testkit::{MemoryOptions, MemoryStore};

use crate::harness::*;
use crate::simulation::files_in;

pub fn open(path: &Path, role: Role) -> Arc<dyn Store> {
    PosixStore::open(path, role).unwrap()
}

fn bucket_of(keys: &[&'static str]) -> Arc<MemoryStore> {
    let bucket = MemoryStore::new("bucket", MemoryOptions { page_size: 2, ..Default::default() });
    keys.iter().for_each(|&key| bucket.insert(key, if key.ends_with('/') { "" } else { key }));
    bucket
}

#[tokio::test]
async fn of_a_file_and_a_folder_with_one_name_the_file_always_wins() {
    let (bucket, folder) =
        (bucket_of(&["a", "a-b", "a.c", "a/b", "a/c/d"]), tempfile::tempdir().unwrap());
    for options in [copy(), mirror(), moving()] {
        let summary = transfer(bucket.clone(), open(folder.path(), Role::Sink), options).await;
        assert_eq!(summary.failure_kinds(), [ErrorKind::NameClash]);
        assert_eq!(summary.objects([SourceFailed]), [2]);
        assert_eq!(files_in(folder.path()), bucket_of(&["a", "a-b", "a.c"]).contents());
    }
    assert_eq!(keys(&bucket), ["a/b", "a/c/d"]);
}

#[tokio::test]
async fn only_a_mirror_makes_room_when_a_file_and_a_folder_change_places() {
    let folder = tempfile::tempdir().unwrap();
    let sink = || open(folder.path(), Role::Sink);
    let (old, new) = (bucket_of(&["a", "b/c/d"]), bucket_of(&["a/x", "b"]));
    assert!(transfer(old.clone(), sink(), copy()).await.succeeded());
    assert_eq!(transfer(new.clone(), sink(), copy()).await.failure_kinds(), [ErrorKind::NameClash]);
    assert_eq!(files_in(folder.path()), old.contents());
    let summary = transfer(new.clone(), sink(), mirror()).await;
    assert!(summary.succeeded(), "{summary:?}");
    assert_eq!(summary.objects([FoundFromSource, Copied, DeletedFromSink]), [2, 2, 2]);
    assert_eq!(files_in(folder.path()), new.contents());
}

#[tokio::test]
async fn folders_sort_like_keys_and_a_touched_file_is_not_sent_again() {
    let (bucket, folder) = (bucket_of(&["a-b", "a.c", "a/b", "a0"]), tempfile::tempdir().unwrap());
    assert!(transfer(bucket.clone(), open(folder.path(), Role::Sink), mirror()).await.succeeded());
    fs::write(folder.path().join("a/b"), "a/b").unwrap();
    let back = transfer(open(folder.path(), Role::Source), bucket.clone(), mirror()).await;
    assert_eq!(back.objects([Skipped, Copied, DeletedFromSink, Unproven]), [4, 0, 0, 0]);
}

#[tokio::test]
async fn a_file_changed_under_its_old_size_and_time_is_sent_again() {
    let (bucket, folder) = (bucket_of(&[]), tempfile::tempdir().unwrap());
    let (path, state) =
        (folder.path().join("n.txt"), MemoryStore::new("state", Default::default()));
    for content in ["100", "900"] {
        fs::write(&path, content).unwrap();
        fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let options = sealift_engine::Options { state: Some(state.clone()), ..copy() };
        transfer(open(folder.path(), Role::Source), bucket.clone(), options).await;
        assert_eq!(bucket.get("n.txt").unwrap(), content);
    }
}

#[tokio::test]
async fn markers_and_empty_folders_stand_for_each_other() {
    let (bucket, folder) =
        (bucket_of(&["p/", "p/d/", "p/d/f", "p/e/"]), tempfile::tempdir().unwrap());
    let down = transfer(bucket.under("p"), open(folder.path(), Role::Sink), mirror()).await;
    assert!(down.succeeded() && folder.path().join("e").is_dir(), "{down:?}");
    for prefix in ["p", "q"] {
        let up = transfer(open(folder.path(), Role::Source), bucket.under(prefix), mirror()).await;
        assert!(up.succeeded(), "{up:?}");
    }
    assert_eq!(keys(&bucket), ["p/", "p/d/", "p/d/f", "p/e/", "q/d/f", "q/e/"]);
}

#[tokio::test]
async fn an_unmounted_source_does_not_empty_the_sink() {
    let (bucket, mount_point) = (bucket_of(&["a", "b/c"]), tempfile::tempdir().unwrap());
    fs::create_dir(mount_point.path().join("lost+found")).unwrap();
    let summary = transfer(open(mount_point.path(), Role::Source), bucket.clone(), mirror()).await;
    assert!(summary.refusal().contains("is it mounted?"));
    assert!(bucket.get("a").is_some() && bucket.get("b/c").is_some());
}

#[tokio::test]
async fn a_resumed_move_writes_no_marker_for_a_folder_that_it_had_emptied() {
    let (bucket, folder) = (bucket_of(&["emptied/f"]), tempfile::tempdir().unwrap());
    ["emptied", "empty"].iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
    let summary = transfer(open(folder.path(), Role::Source), bucket.clone(), moving()).await;
    assert!(summary.succeeded(), "{summary:?}");
    assert_eq!(keys(&bucket), ["emptied/f", "empty/"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_mirror_leaves_what_lies_beneath_the_name_of_a_skipped_link() {
    let (bucket, folder) = (bucket_of(&["big-old", "big/f", "kept"]), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink("/elsewhere", folder.path().join("big")).unwrap();
    fs::write(folder.path().join("kept"), "kept").unwrap();
    let summary = transfer(open(folder.path(), Role::Source), bucket.clone(), mirror()).await;
    assert!(summary.succeeded(), "{summary:?}");
    assert_eq!(keys(&bucket), ["big/f", "kept"]);
}
