//! Reading files that change, have holes or are no files at all.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use futures::TryStreamExt;
use sealift_core::{Chunk, Kind};
use sealift_testkit::conformance::random_bytes;

use super::*;

#[tokio::test]
async fn new_content_with_the_old_size_and_mtime_is_a_new_version() {
    let fixture = Fixture::new();
    fixture.plant("n.txt", "100");
    let old = fixture.entry("n.txt").await;
    tick();
    fixture.plant("n.txt", "900");
    File::open(fixture.path("n.txt")).unwrap().set_modified(old.modified.into()).unwrap();
    let new = fixture.entry("n.txt").await;
    assert_eq!((new.size, new.modified), (old.size, old.modified));
    assert!(new.version != old.version && new.changed > old.changed);
    assert_eq!(failure(fixture.read(&old, None).await), Some(ErrorKind::Changed));
    assert_eq!(fixture.delete(&[old]).await, [Err(ErrorKind::Changed)]);
}

#[tokio::test]
async fn a_file_that_changes_during_a_read_fails_it() {
    let changes: [fn(File); 2] =
        [|file| file.write_all_at(b"new", 0).unwrap(), |file| file.set_len(2 << 20).unwrap()];
    for (calls, change) in BOTH.into_iter().flat_map(|calls| changes.map(|change| (calls, change)))
    {
        let fixture = Fixture::with(calls);
        fixture.plant("file", random_bytes(1, 4 << 20));
        let entry = fixture.entry("file").await;
        let mut chunks = fixture.store.read(&entry, None).await.unwrap().chunks;
        chunks.try_next().await.unwrap();
        tick();
        change(File::options().write(true).open(fixture.path("file")).unwrap());
        assert_eq!(failure(chunks.try_collect::<Vec<_>>().await), Some(ErrorKind::Changed));
    }
}

#[tokio::test]
async fn a_huge_sparse_file_is_copied_with_its_holes() {
    let (fixture, size, middle) = (Fixture::new(), 1 << 40, 1 << 39);
    let image = File::create(fixture.path("image")).unwrap();
    image.set_len(size).unwrap();
    image.write_all_at(&random_bytes(2, 1 << 20), middle).unwrap();
    let reading = fixture.store.read(&fixture.entry("image").await, None).await.unwrap();
    let chunks: Vec<_> = reading.chunks.try_collect().await.unwrap();
    assert!(chunks.len() < 20 && chunks.iter().map(Chunk::size).sum::<u64>() == size);

    let upload = fixture.begin(&fixture.target("copy"), size as usize).await;
    upload.put_part(fixture.part(&*upload, 0, 0, &chunks)).await.unwrap();
    upload.complete(None).await.unwrap().await.unwrap();
    let copy = fixture.entry("copy").await;
    assert!(copy.size == size && fixture.path("copy").metadata().unwrap().blocks() < 8192);
    let (_, around) = fixture.read(&copy, Some(middle - 3..middle + (1 << 20) + 3)).await.unwrap();
    assert!(around == [&[0; 3], &*random_bytes(2, 1 << 20), &[0; 3]].concat());
}

#[tokio::test]
async fn a_pipe_is_listed_but_never_waited_for() {
    let fixture = Fixture::new();
    fixture.plant("pipe", "");
    let as_file = fixture.entry("pipe").await;
    std::fs::remove_file(fixture.path("pipe")).unwrap();
    tick();
    let made = std::process::Command::new("mkfifo").arg(fixture.path("pipe")).status();
    assert!(made.unwrap().success());
    let pipe = fixture.list_all().await.remove(0);
    assert_eq!(pipe.kind, Kind::Special);
    assert_eq!(failure(fixture.read(&pipe, None).await), Some(ErrorKind::Unsupported));
    assert_eq!(failure(fixture.read(&as_file, None).await), Some(ErrorKind::Changed));
}
