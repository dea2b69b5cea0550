//! A large file, whose parts are written side by side into one temporary file.

use std::collections::HashMap;
use std::mem::{replace, take};
use std::os::fd::AsFd;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use parking_lot::Mutex;
use sealift_core::{Chunk, Commit, Digest, Error, ErrorKind, Part, PartCheck, Result, Upload};
use tokio::sync::Semaphore;

use super::pool::Weight;
use super::renaming::Content;
use super::writing::{Draft, Write};
use super::{Calls, Tree, commit, platform, sparse};

/// Bytes go to a file thread in pieces that end at multiples of this.
const PIECE: u64 = 1 << 20;
/// Write-back is started at each multiple of this, so that the last sync has little left to do.
const WRITE_BEHIND: u64 = 8 << 20;
/// It reaches this far back, to free pages that have been written since for the next pieces.
const WRITE_BEHIND_REACH: u64 = 8 * WRITE_BEHIND;
/// The kernel lets one writer into a file at a time. A second stands ready, and more would idle.
const WRITERS: usize = 2;

pub struct FileUpload {
    tree: Arc<Tree>,
    size: u64,
    shared: Arc<Shared>,
    writers: Semaphore,
}

struct Shared {
    /// `None` once completed or aborted.
    draft: Mutex<Option<Draft>>,
    parts: Mutex<HashMap<u32, Sending>>,
}

/// The latest try at a part. Writes of earlier ones, whose futures were dropped, are ignored.
#[derive(Clone, Copy, Default)]
struct Sending {
    tries: u32,
    /// Its length, once it has all arrived.
    arrived: u64,
}

impl FileUpload {
    pub fn begin(tree: &Arc<Tree>, write: Write, size: u64) -> Result<Self> {
        let replaced = write.look_ahead(tree)?;
        let draft = write.draft(tree, replaced)?;
        if let Err(error) = draft.file.set_len(size) {
            draft.discard(tree);
            return Err(error.into());
        }
        let shared = Arc::new(Shared { draft: Mutex::new(Some(draft)), parts: Mutex::default() });
        Ok(Self { tree: tree.clone(), size, shared, writers: Semaphore::new(WRITERS) })
    }

    async fn write(
        &self,
        (number, tries): (u32, u32),
        work: impl FnOnce(&Tree, &Draft) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let _writer = self.writers.acquire().await;
        let shared = self.shared.clone();
        let write = move |tree: &Arc<Tree>, _underway| {
            let draft = shared.draft.lock();
            if shared.parts.lock().get(&number).is_none_or(|part| part.tries != tries) {
                return Err(ErrorKind::Cancelled.because("the part has been sent again"));
            }
            work(tree, draft.as_ref().ok_or_else(gone)?)
        };
        self.tree.change(Weight::Heavy, write).await
    }
}

#[async_trait]
impl Upload for FileUpload {
    fn part_check(&self) -> PartCheck {
        PartCheck::None
    }

    fn token(&self) -> Option<&str> {
        None
    }

    async fn put_part(&self, part: Part) -> Result<()> {
        let Part { number, offset, len, mut chunks, .. } = part;
        let end = offset.checked_add(len).filter(|&end| end <= self.size).ok_or_else(misfit)?;
        let tries = {
            let mut parts = self.shared.parts.lock();
            let sending = parts.entry(number).or_default();
            *sending = Sending { tries: sending.tries + 1, arrived: 0 };
            sending.tries
        };
        if tries > 1 {
            self.write((number, tries), move |tree, draft| wipe(tree, draft, offset, len)).await?;
        }

        let (mut piece, mut start, mut position) = (Vec::new(), offset, offset);
        while let Some(chunk) = chunks.try_next().await? {
            if chunk.size() > end - position {
                return Err(misfit());
            }
            let mut rest = Some(chunk);
            while let Some(mut chunk) = rest.take() {
                let room = PIECE - position % PIECE;
                if let Chunk::Data(bytes) = &mut chunk
                    && bytes.len() as u64 > room
                {
                    rest = Some(Chunk::Data(bytes.split_off(room as usize)));
                }
                let is_full = chunk.size() >= room;
                position += chunk.size();
                piece.push(chunk);
                if is_full || position == end {
                    let (at, chunks) = (replace(&mut start, position), take(&mut piece));
                    self.write((number, tries), move |_, draft| write(draft, at, &chunks)).await?;
                }
            }
        }
        if position < end {
            return Err(misfit());
        }
        let mut parts = self.shared.parts.lock();
        if let Some(sending) = parts.get_mut(&number).filter(|sending| sending.tries == tries) {
            sending.arrived = len;
        }
        Ok(())
    }

    async fn complete(&self, _: Option<Digest>) -> Result<Commit> {
        let (shared, size) = (self.shared.clone(), self.size);
        let complete = move |tree: &Arc<Tree>, underway| {
            let mut open = shared.draft.lock();
            let arrived: u64 = shared.parts.lock().values().map(|part| part.arrived).sum();
            if open.is_some() && arrived != size {
                return Err(ErrorKind::InvalidInput.because("some parts of the file are missing"));
            }
            // Synced here, so that a batch of small files does not wait for it.
            let change = open.take().ok_or_else(gone)?.finish(tree, Content::Synced)?;
            Ok(commit::submit(tree, change, Arc::new(underway)))
        };
        self.tree.change(Weight::Heavy, complete).await
    }

    async fn abort(&self) -> Result<()> {
        let shared = self.shared.clone();
        let abort = move |tree: &Arc<Tree>, _underway| {
            if let Some(draft) = shared.draft.lock().take() {
                draft.discard(tree);
            }
            Ok(())
        };
        self.tree.change(Weight::Heavy, abort).await
    }
}

fn write(draft: &Draft, offset: u64, chunks: &[Chunk]) -> Result<()> {
    let end = sparse::write(&draft.file, offset, chunks)?;
    if end / WRITE_BEHIND > offset / WRITE_BEHIND {
        let start = end.saturating_sub(WRITE_BEHIND_REACH);
        // Only a hint: the sync on completion reports any failure.
        let _ = platform::write_behind(draft.file.as_fd(), start, end - start);
    }
    Ok(())
}

/// Makes a range read as zeros again, since holes and zeros are not written.
fn wipe(tree: &Tree, draft: &Draft, offset: u64, len: u64) -> Result<()> {
    if tree.root.calls == Calls::Native
        && platform::punch_hole(draft.file.as_fd(), offset, len).is_ok()
    {
        return Ok(());
    }
    sparse::write_zeros(&draft.file, offset, len)
}

fn misfit() -> Error {
    ErrorKind::InvalidInput.because("a part does not have the length or the place that it claims")
}

fn gone() -> Error {
    ErrorKind::Conflict.because("the upload has ended")
}
