//! Folders' entries in key order, read once and shared between listers.
//!
//! The name node sorts in an order of its own and the client cannot start in the middle, so a
//! folder is read whole, and sorted on disk if it is large.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt};
use hdfs_native::Client;
use hdfs_native::client::FileStatus;
use parking_lot::Mutex;
use sealift_core::Result;
use sealift_spill::{Sorted, Sorter};
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::timeout;

use super::fault::{classify, file_in_the_way};
use super::status::{Stamp, name_of};
use crate::names;

/// The entries in one of the name node's replies. A folder with more is large.
const BATCH: usize = 1000;
const SORT_MEMORY: usize = 512 << 10;
/// How many large folders are kept after their listers have left.
const KEPT: usize = 16;
/// One that is kept is read again only after this many times as long as reading it took.
const REST: u32 = 10;
const PATIENCE: Duration = Duration::from_secs(1);

pub struct FolderCache {
    client: Client,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    by_path: HashMap<String, Weak<Folder>>,
    kept: VecDeque<Arc<Folder>>,
}

/// One reading of a folder. It goes on in the background for as long as anyone holds it.
pub struct Folder {
    began: Instant,
    entries_read: Arc<AtomicUsize>,
    outcome: Shared<BoxFuture<'static, Result<(Sorted, Duration)>>>,
    task: AbortHandle,
}

impl FolderCache {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), known: Mutex::default() }
    }

    /// The folder as it was at `since` or later. Listers that overlap in time, or follow each
    /// other closely, are one scan, and share one reading of a large folder.
    pub fn get(&self, path: String, since: Instant) -> Arc<Folder> {
        let mut known = self.known.lock();
        if let Some(folder) = known.by_path.get(&path).and_then(Weak::upgrade) {
            let is_kept = known.kept.iter().any(|kept| Arc::ptr_eq(kept, &folder));
            let is_in_use = Arc::strong_count(&folder) > 1 + usize::from(is_kept);
            let will_do = match folder.outcome.peek() {
                Some(Err(_)) => false,
                _ if folder.began >= since => true,
                _ if !folder.is_large() => false,
                Some(Ok((_, took))) => is_in_use || folder.began.elapsed() < *took * REST,
                None => true,
            };
            if will_do {
                return folder;
            }
        }
        if known.by_path.len() == known.by_path.capacity() {
            known.by_path.retain(|_, folder| folder.strong_count() > 0);
        }
        let folder = Arc::new(Folder::start(self.client.clone(), path.clone()));
        known.by_path.insert(path, Arc::downgrade(&folder));
        folder
    }

    pub fn keep_if_large(&self, folder: &Arc<Folder>) {
        if folder.is_large() {
            let kept = &mut self.known.lock().kept;
            kept.retain(|other| !Arc::ptr_eq(other, folder));
            kept.push_front(folder.clone());
            kept.truncate(KEPT);
        }
    }

    pub fn clear(&self) {
        *self.known.lock() = Known::default();
    }
}

impl Folder {
    fn start(client: Client, path: String) -> Self {
        let (began, entries_read) = (Instant::now(), Arc::<AtomicUsize>::default());
        let progress = entries_read.clone();
        let task = tokio::spawn(async move {
            read(&client, &path, &progress).await.map(|sorted| (sorted, began.elapsed()))
        });
        let abort = task.abort_handle();
        let outcome = async { task.await.map_err(io::Error::from)? }.boxed().shared();
        Self { began, entries_read, outcome, task: abort }
    }

    /// The names, those of folders ending in `/`, each with its [`Stamp`]. `None` means that the
    /// reading has advanced but needs longer, which must not be taken for a stall.
    pub async fn names(&self) -> Option<Result<Sorted>> {
        let before = self.entries_read.load(Relaxed);
        loop {
            match timeout(PATIENCE, self.outcome.clone()).await {
                Ok(outcome) => return Some(outcome.map(|(sorted, _)| sorted)),
                Err(_) if self.entries_read.load(Relaxed) > before => return None,
                Err(_) => {}
            }
        }
    }

    fn is_large(&self) -> bool {
        self.entries_read.load(Relaxed) > BATCH
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn read(client: &Client, path: &str, progress: &AtomicUsize) -> Result<Sorted> {
    let mut statuses = client.list_status_iter(path, false).into_stream();
    let mut sorter = Sorter::new(SORT_MEMORY);
    loop {
        let batch: Vec<_> = statuses.by_ref().take(BATCH).try_collect().await.map_err(classify)?;
        // Listing a file gives the file itself.
        if batch.first().is_some_and(|first| first.path == path) {
            return Err(file_in_the_way());
        }
        progress.fetch_add(batch.len(), Relaxed);
        if batch.len() < BATCH {
            return Ok(blocking(move || add(sorter, &batch)?.finish()).await?);
        }
        sorter = blocking(move || add(sorter, &batch)).await?;
    }
}

fn add(mut sorter: Sorter, batch: &[FileStatus]) -> io::Result<Sorter> {
    for status in batch.iter().filter(|status| !names::is_reserved(name_of(status).as_bytes())) {
        let name = [name_of(status), if status.isdir { "/" } else { "" }].concat();
        sorter.push(name.as_bytes(), Stamp::of(status).to_bytes().as_flattened())?;
    }
    Ok(sorter)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    spawn_blocking(work).await?
}
