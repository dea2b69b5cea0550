//! Calls to a store, made as the engine makes them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::channel::oneshot;
use futures::{StreamExt, TryStreamExt, stream};
use sealift_core::{
    Algorithm, Checksums, Chunk, Condition, Deletion, Entry, ErrorKind, Hasher, Head, Key,
    KeyRange, Layout, Locality, Metadata, PAGE_SIZE, Part, PartCheck, PartDigest, Result, Store,
    Target, Upload, Written,
};

use super::Quirks;

/// Repeats `call` while the store asks for that.
pub async fn again<T, F: Future<Output = Result<T>>>(mut call: impl FnMut() -> F) -> Result<T> {
    for _ in 0..8 {
        match call().await {
            Err(error) if error.kind == ErrorKind::Adjusted => {}
            outcome => return outcome,
        }
    }
    call().await
}

pub fn random_bytes(seed: u64, len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

/// A test's handle on a store. Methods that return no `Result` panic if the store fails.
pub struct Client {
    pub store: Arc<dyn Store>,
    pub(super) quirks: Quirks,
    prefix: Key,
}

impl Client {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self::within(store, "", Quirks::default())
    }

    /// Names are then relative to `prefix`; keys never are.
    pub(super) fn within(store: Arc<dyn Store>, prefix: &str, quirks: Quirks) -> Self {
        Self { store, quirks, prefix: prefix.into() }
    }

    pub fn key(&self, name: impl AsRef<[u8]>) -> Key {
        self.prefix.join(name.as_ref())
    }

    /// For a new object without metadata.
    pub fn target(&self, name: impl AsRef<[u8]>) -> Target {
        Target { key: self.key(name), condition: Condition::Absent, metadata: Metadata::default() }
    }

    pub(super) fn is_tree(&self) -> bool {
        self.store.capabilities().layout == Layout::Tree
    }

    pub(super) fn checks_checksums(&self) -> bool {
        self.store.capabilities().locality == Locality::Remote && !self.quirks.ignores_checksums
    }

    pub fn crc(&self) -> Algorithm {
        self.store.capabilities().crcs[0]
    }

    pub(super) fn takes_one_part(&self) -> bool {
        self.store.capabilities().parts.max_count == 1
    }

    /// A length that any part may have.
    pub(super) fn part_len(&self) -> usize {
        let limits = self.store.capabilities().parts;
        100_000.clamp(limits.min_size, limits.max_size) as usize
    }

    pub async fn create(&self, name: impl AsRef<[u8]>, body: impl AsRef<[u8]>) -> Written {
        let target = self.target(name);
        let outcome = self.put(&target, body).await;
        outcome.unwrap_or_else(|error| panic!("cannot write {:?}: {error:?}", target.key))
    }

    pub async fn put(&self, target: &Target, body: impl AsRef<[u8]>) -> Result<Written> {
        self.put_chunks(target, &[Chunk::Data(Bytes::copy_from_slice(body.as_ref()))]).await
    }

    pub async fn put_chunks(&self, target: &Target, body: &[Chunk]) -> Result<Written> {
        again(|| async { self.store.put(target, body, &hash(self.crc(), body)).await?.await }).await
    }

    pub async fn begin(&self, target: &Target, size: usize) -> Box<dyn Upload> {
        again(|| self.store.begin_upload(target, size as u64, self.crc())).await.unwrap()
    }

    /// Part `index` (from 0) of an object whose parts have the length `stride`.
    pub fn part(&self, upload: &dyn Upload, index: usize, stride: usize, body: &[Chunk]) -> Part {
        let of_body = |algorithm| hash(algorithm, body).preferred().unwrap();
        let digest = match upload.part_check() {
            PartCheck::None => PartDigest::None,
            PartCheck::Before(algorithm) => PartDigest::Known(of_body(algorithm)),
            PartCheck::After(algorithm) => {
                let (sender, receiver) = oneshot::channel();
                sender.send(of_body(algorithm)).unwrap();
                PartDigest::Trailing(receiver)
            }
        };
        Part {
            asked_at: Instant::now(),
            number: index as u32 + 1,
            offset: (index * stride) as u64,
            len: body.iter().map(Chunk::size).sum(),
            chunks: stream::iter(body.to_vec()).map(Ok).boxed(),
            digest,
        }
    }

    pub(super) async fn send_part(&self, upload: &dyn Upload, index: usize, body: &[Chunk]) {
        again(|| upload.put_part(self.part(upload, index, self.part_len(), body))).await.unwrap();
    }

    /// Begins an upload and sends all its parts.
    pub async fn send_parts(&self, target: &Target, body: &Bytes) -> Box<dyn Upload> {
        let upload = self.begin(target, body.len()).await;
        let stride = if self.takes_one_part() { body.len() } else { self.part_len() };
        for (index, part) in body.chunks(stride).enumerate() {
            self.send_part(&*upload, index, &[Chunk::Data(body.slice_ref(part))]).await;
        }
        upload
    }

    pub async fn complete(&self, upload: &dyn Upload, body: &[u8]) -> Result<Written> {
        again(|| async { upload.complete(Some(self.crc().digest(body))).await?.await }).await
    }

    pub async fn stat(&self, name: impl AsRef<[u8]>) -> Option<Head> {
        let key = self.key(name);
        let outcome = again(|| self.store.stat(&key)).await;
        outcome.unwrap_or_else(|error| panic!("cannot look up {key:?}: {error:?}"))
    }

    pub async fn entry(&self, name: impl AsRef<[u8]>) -> Entry {
        let head = self.stat(&name).await;
        head.unwrap_or_else(|| panic!("{:?} is missing", self.key(name))).entry
    }

    pub async fn read(&self, entry: &Entry, range: Option<Range<u64>>) -> Result<(Head, Bytes)> {
        again(|| async {
            let reading = self.store.read(entry, range.clone()).await?;
            let chunks: Vec<_> = reading.chunks.try_collect().await?;
            let pieces: Vec<_> = chunks.into_iter().flat_map(Chunk::into_bytes).collect();
            assert!(pieces.iter().all(|piece| piece.len() <= 1 << 20), "a chunk is over 1 MiB");
            Ok((reading.head, pieces.concat().into()))
        })
        .await
    }

    pub async fn content(&self, name: impl AsRef<[u8]>) -> Bytes {
        self.read(&self.entry(name).await, None).await.unwrap().1
    }

    pub async fn list(&self, range: KeyRange) -> Vec<Entry> {
        let mut lister = self.store.list(range.clone());
        let mut entries = Vec::new();
        loop {
            let page = match lister.next_page().await {
                Err(error) if error.kind == ErrorKind::Adjusted => continue,
                page => page.unwrap_or_else(|error| panic!("cannot list {range:?}: {error:?}")),
            };
            assert!(page.entries.len() <= PAGE_SIZE, "a page is too long");
            entries.extend(page.entries);
            if !page.more {
                return entries;
            }
        }
    }

    pub async fn list_all(&self) -> Vec<Entry> {
        self.list(KeyRange::with_prefix(&self.prefix)).await
    }

    /// The names of everything but real folders.
    pub async fn names(&self) -> Vec<Key> {
        let objects = self.list_all().await.into_iter().filter(|entry| !entry.kind.is_folder());
        objects.map(|entry| Key::copy_from(&entry.key[self.prefix.len()..])).collect()
    }

    /// The kind of each failure.
    pub async fn delete(&self, entries: &[Entry]) -> Vec<Result<(), ErrorKind>> {
        let deletions: Vec<_> = (entries.iter())
            .map(|entry| Deletion { key: entry.key.clone(), version: entry.version.clone() })
            .collect();
        let outcomes = again(|| self.store.delete(&deletions)).await.unwrap();
        outcomes.into_iter().map(|outcome| outcome.map_err(|error| error.kind)).collect()
    }
}

fn hash(algorithm: Algorithm, body: &[Chunk]) -> Checksums {
    let mut hasher = Hasher::new([algorithm]);
    body.iter().for_each(|chunk| chunk.hash_into(&mut hasher));
    hasher.finish()
}

pub(super) fn failure<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind)
}

pub(super) fn replacing(target: Target, written: &Written) -> Target {
    Target { condition: Condition::Version(written.version.clone()), ..target }
}
