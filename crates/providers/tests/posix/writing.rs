//! Names, attributes, holes and batches.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Instant;

use futures::future::{join_all, try_join_all};
use sealift_core::{Block, Checksums, Chunk, Part};
use sealift_testkit::conformance::random_bytes;

use super::*;

#[tokio::test]
async fn names_that_are_no_plain_path_are_refused() {
    let fixture = Fixture::new();
    let escapes = ["x/../../outside/evil", "/abs", "a//b", "./a", "..", "", "/", "nul\0"];
    let reserved = [".sealift-tmp", "d/.sealift-tmp/x", ".sealift-0123456789abcdef-1"];
    for name in escapes.into_iter().chain(reserved).chain([&*"n".repeat(256)]) {
        let outcome = fixture.put(&fixture.target(name), "").await;
        assert_eq!(failure(outcome), Some(ErrorKind::InvalidName), "{name:?}");
    }
    assert!(on_disk(&fixture.root).is_empty() && on_disk(&fixture.outside).is_empty());
    for name in ["n".repeat(255), ".sealift-notes".into()] {
        fixture.create(&name, "x").await;
    }
    assert_eq!(fixture.names().await.len(), 2);
}

#[tokio::test]
async fn a_file_and_a_folder_never_make_room_for_each_other() {
    let fixture = Fixture::new();
    fixture.plant("file", "x");
    std::fs::create_dir(fixture.path("empty")).unwrap();
    let over_folder = over(&fixture.entry("empty/").await, fixture.target("empty"));
    for target in [fixture.target("file/"), fixture.target("empty"), over_folder] {
        assert_eq!(failure(fixture.put(&target, "").await), Some(ErrorKind::NameClash));
    }
    fixture.store.close().await.unwrap();
    assert_eq!(on_disk(&fixture.root), ["empty", "file"]);
}

#[tokio::test]
async fn files_and_folders_get_the_attributes_given() {
    let fixture = Fixture::new();
    let ours = fixture.root.metadata().unwrap();
    for (name, time) in [("d/file", "1969-12-31T23:59:58.25Z"), ("d/", "2030-01-01T00:00:00.1Z")] {
        let given = FileAttributes {
            modified: Some(time.parse().unwrap()),
            mode: Some(0o6750),
            uid: Some(ours.uid()),
            gid: Some(ours.gid()),
            is_symlink: false,
        };
        fixture.put(&fixture.target_with(name, given), "").await.unwrap();
        assert_eq!(fixture.stat(name).await.unwrap().metadata.file, given);
    }
}

#[tokio::test]
async fn set_id_bits_come_only_with_their_owner() {
    let fixture = Fixture::new();
    for (name, id) in [("no owner", None), ("impossible owner", Some(u32::MAX))] {
        let given =
            FileAttributes { mode: Some(0o6755), uid: id, gid: id, ..FileAttributes::default() };
        fixture.put(&fixture.target_with(name, given), "x").await.unwrap();
        assert_eq!(fixture.path(name).metadata().unwrap().mode() & 0o7777, 0o755, "{name}");
    }
}

#[tokio::test]
async fn a_private_file_stays_private_when_it_is_replaced() {
    let fixture = Fixture::new();
    fixture.plant("secret", "old");
    set_permissions(fixture.path("secret"), Permissions::from_mode(0o400)).unwrap();
    let target = over(&fixture.entry("secret").await, fixture.target("secret"));
    let upload = fixture.send_parts(&target, &"new".into()).await;
    let temporary = fixture.path(&on_disk(&fixture.root)[0]);
    assert_eq!(temporary.metadata().unwrap().mode() & 0o077, 0);
    fixture.complete(&*upload, b"new").await.unwrap();
    let target = over(&fixture.entry("secret").await, target);
    fixture.put(&target, "newer").await.unwrap();
    assert_eq!(fixture.path("secret").metadata().unwrap().mode() & 0o7777, 0o400);
}

#[tokio::test]
async fn zeros_become_holes_however_they_are_cut_up() {
    let fixture = Fixture::new();
    let body = [&*random_bytes(1, 70_000), &[0; 4 << 20], b"x", &[0; 1 << 20]].concat();
    let chunks: Vec<_> =
        body.chunks(5000).map(|chunk| Chunk::Data(chunk.to_vec().into())).collect();
    fixture.put_chunks(&fixture.target("whole"), &chunks).await.unwrap();
    let upload = fixture.begin(&fixture.target("parts"), body.len()).await;
    upload.put_part(fixture.part(&*upload, 0, 0, &chunks)).await.unwrap();
    fixture.complete(&*upload, &body).await.unwrap();
    for name in ["whole", "parts"] {
        assert!(std::fs::read(fixture.path(name)).unwrap() == body);
        assert!(fixture.path(name).metadata().unwrap().blocks() * 512 < 1 << 20, "{name}");
    }
}

#[tokio::test]
async fn large_files_written_side_by_side_keep_their_bytes_and_holes() {
    // Their whole blocks go past the page cache, unless they hold zeros.
    const STRIDE: usize = 4 * Block::SIZE;
    fn in_block(bytes: &[u8]) -> Chunk {
        let mut block = Block::empty();
        block.append(bytes);
        Chunk::Data(block.freeze())
    }
    let fixture = &Fixture::new();
    let write = |seed: u64| async move {
        let mut body = random_bytes(seed, 100_003).repeat(150);
        body[3 << 20..5 << 20].fill(0);
        let name = format!("file-{seed}");
        let upload = fixture.begin(&fixture.target(&name), body.len()).await;
        let send = |index: usize, part: &[u8]| {
            let chunks = part.chunks(Block::SIZE).map(in_block);
            upload.put_part(fixture.part(&*upload, index, STRIDE, &chunks.collect::<Vec<_>>()))
        };
        send(0, &vec![1; STRIDE]).await.unwrap();
        let parts = body.chunks(STRIDE).enumerate().map(|(index, part)| send(index, part));
        try_join_all(parts).await.unwrap();
        fixture.complete(&*upload, &body).await.unwrap();
        assert!(std::fs::read(fixture.path(&name)).unwrap() == body);
        let room = fixture.path(&name).metadata().unwrap().blocks() * 512;
        assert!(room < body.len() as u64 - (3 << 19), "{room}");
    };
    join_all((0..3).map(write)).await;
}

#[tokio::test]
async fn a_file_wants_more_parts_at_once_only_while_their_source_is_the_slower() {
    let fixture = Fixture::new();
    let upload = fixture.begin(&fixture.target("file"), 40).await;
    let part = |index| fixture.part(&*upload, index, 1, &[Chunk::Data("b".into())]);
    let asked_at = Instant::now() - Duration::from_secs(60);
    let slow = |index| upload.put_part(Part { asked_at, ..part(index) });
    let at_first = upload.parts_wanted();
    try_join_all((0..10).map(slow)).await.unwrap();
    assert_eq!(upload.parts_wanted(), at_first + 10);
    for index in 10..40 {
        upload.put_part(part(index)).await.unwrap();
    }
    assert!((at_first..at_first + 5).contains(&upload.parts_wanted()));
}

#[tokio::test]
async fn an_upload_with_a_missing_part_cannot_be_completed() {
    let fixture = Fixture::new();
    let upload = fixture.begin(&fixture.target("file"), 2).await;
    upload.put_part(fixture.part(&*upload, 1, 1, &[Chunk::Data("b".into())])).await.unwrap();
    assert_eq!(failure(fixture.complete(&*upload, b"ab").await), Some(ErrorKind::InvalidInput));
    assert!(fixture.keys().await.is_empty());
}

#[tokio::test]
async fn of_many_writers_to_one_name_exactly_one_wins() {
    for calls in BOTH {
        let fixture = Fixture::with(calls);
        let mut target = fixture.target("d/file");
        for _ in 0..2 {
            let outcomes = join_all((0..40).map(|writer| fixture.put(&target, [writer]))).await;
            let winner = outcomes.iter().position(Result::is_ok).unwrap();
            let failures: Vec<_> = outcomes.into_iter().filter_map(failure).collect();
            assert_eq!(failures, [ErrorKind::Conflict; 39]);
            assert_eq!(*fixture.content("d/file").await, [winner as u8]);
            assert_eq!(on_disk(&fixture.path("d")), ["file"]);
            target = over(&fixture.entry("d/file").await, target);
        }
    }
}

#[tokio::test]
async fn files_of_a_large_batch_are_like_those_written_alone() {
    let fixture = Fixture::new();
    let modified = Some("2001-02-03T04:05:06Z".parse().unwrap());
    let given = FileAttributes { modified, ..FileAttributes::default() };
    fixture.put(&fixture.target_with("alone", given), "x").await.unwrap();
    let alone = fixture.stat("alone").await.unwrap().metadata;
    let names: Vec<_> = (0..500).map(|number| format!("{}/{number}", number % 3)).collect();
    let targets: Vec<_> = names.iter().map(|name| fixture.target_with(name, given)).collect();
    let written = join_all(targets.iter().map(|target| fixture.put(target, &*target.key))).await;
    for (name, written) in names.iter().zip(written) {
        let head = fixture.stat(name).await.unwrap();
        assert_eq!((&head.entry.version, &head.metadata), (&written.unwrap().version, &alone));
        assert_eq!(fixture.content(name).await, name);
    }
}

#[tokio::test]
async fn closing_waits_for_writes_whose_commits_were_dropped() {
    let fixture = Fixture::new();
    // More folders than one attempt takes.
    let targets: Vec<_> =
        (0..8300).map(|number| fixture.target(format!("{number}/file"))).collect();
    let checksums = Checksums::default();
    drop(join_all(targets.iter().map(|target| fixture.store.put(target, &[], &checksums))).await);
    fixture.store.close().await.unwrap();
    let folders = on_disk(&fixture.root);
    assert_eq!(folders.len(), targets.len());
    assert!(folders.iter().all(|folder| on_disk(&fixture.path(folder)) == ["file"]));
}

#[tokio::test]
async fn a_folder_that_was_removed_is_made_again() {
    let fixture = Fixture::new();
    for _ in 0..2 {
        fixture.create("a/b/file", "x").await;
        assert_eq!(fixture.keys().await, ["a/", "a/b/", "a/b/file"]);
        std::fs::remove_dir_all(fixture.path("a")).unwrap();
    }
}
