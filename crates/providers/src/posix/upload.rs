//! A large file, whose parts are written side by side into one temporary file.

use std::collections::HashMap;
use std::fs::File;
use std::mem::{replace, take};
use std::ops::{Range, RangeInclusive};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::TryStreamExt;
use parking_lot::Mutex;
use sealift_core::{
    Algorithm, Chunk, Commit, Digest, Error, ErrorKind, Part, PartCheck, Result, Upload,
};
use tokio::sync::Semaphore;

use super::part_log::{self, LoggedPart};
use super::pool::Weight;
use super::renaming::Content;
use super::writing::{Draft, Write};
use super::{Calls, Tree, commit, platform, sparse};

/// Bytes go to a file thread in pieces that end at multiples of this.
const PIECE: u64 = sealift_core::Block::SIZE as u64;
/// Write-back is started at each multiple of this, so that the last sync has little left to do.
const WRITE_BEHIND: u64 = 8 << 20;
/// It reaches this far back, to free pages that have been written since for the next pieces.
const WRITE_BEHIND_REACH: u64 = 8 * WRITE_BEHIND;
/// The kernel lets one writer into a file at a time. A second stands ready, and more would idle.
const WRITERS: usize = 2;
const PARTS_AT_ONCE: RangeInclusive<usize> = 4..=128;

pub struct FileUpload {
    tree: Arc<Tree>,
    size: u64,
    crc: Algorithm,
    id: u64,
    token: String,
    /// What a part counts as when it first arrives: after a dead run, any may be half written.
    unseen: Sending,
    shared: Arc<Shared>,
    writers: Semaphore,
    parts_wanted: Mutex<usize>,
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
    record: Option<LoggedPart>,
}

impl FileUpload {
    pub fn begin(tree: &Arc<Tree>, write: Write, size: u64, crc: Algorithm) -> Result<Self> {
        part_log::discard_dead_of(&tree.root, &write.key);
        let replaced = write.look_ahead(tree)?;
        let draft = write.draft(tree, replaced)?;
        if let Err(error) = draft.file.set_len(size) {
            draft.discard(tree);
            return Err(error.into());
        }
        Ok(Self::new(tree, draft, size, crc, fastrand::u64(..)))
    }

    pub fn resumed(
        tree: &Arc<Tree>,
        draft: Draft,
        size: u64,
        crc: Algorithm,
        id: u64,
        intact: &[LoggedPart],
    ) -> Self {
        let unseen = Sending { tries: 1, ..Sending::default() };
        let upload = Self { unseen, ..Self::new(tree, draft, size, crc, id) };
        let arrived = |part: &LoggedPart| (part.number, Sending { arrived: part.len, ..unseen });
        upload.shared.parts.lock().extend(intact.iter().map(arrived));
        upload
    }

    fn new(tree: &Arc<Tree>, draft: Draft, size: u64, crc: Algorithm, id: u64) -> Self {
        Self {
            tree: tree.clone(),
            size,
            crc,
            id,
            token: format!("{id:016x}"),
            unseen: Sending::default(),
            shared: Arc::new(Shared { draft: Mutex::new(Some(draft)), parts: Mutex::default() }),
            writers: Semaphore::new(WRITERS),
            parts_wanted: Mutex::new(*PARTS_AT_ONCE.start()),
        }
    }

    /// A part that mostly waited for its source makes room for one more, and any other for one less.
    fn note_pace(&self, writing: Duration, in_all: Duration) {
        let mut wanted = self.parts_wanted.lock();
        let next = if 2 * writing < in_all { *wanted + 1 } else { *wanted - 1 };
        *wanted = next.clamp(*PARTS_AT_ONCE.start(), *PARTS_AT_ONCE.end());
    }

    /// Counts a part whose bytes are all in the file, and logs it if the file has a log.
    async fn arrive(
        &self,
        (number, tries): (u32, u32),
        len: u64,
        record: Option<LoggedPart>,
    ) -> Result<()> {
        let shared = self.shared.clone();
        let arrive = move |_: &Tree, draft: &Draft| {
            let mut parts = shared.parts.lock();
            if let Some(sending) = parts.get_mut(&number).filter(|sending| sending.tries == tries) {
                (sending.arrived, sending.record) = (len, record);
            }
            drop(parts);
            log(draft, record);
            Ok(())
        };
        self.write((number, tries), arrive).await
    }

    async fn write_piece(&self, sending: (u32, u32), offset: u64, piece: Vec<Chunk>) -> Result<()> {
        let behind = self.write(sending, move |tree, draft| write(tree, draft, offset, &piece));
        let Some(WriteBehind { file, range }) = behind.await? else { return Ok(()) };
        let start = move |_: &Arc<Tree>| {
            start_write_back(&file, range);
            Ok(())
        };
        self.tree.run(Weight::Heavy, start).await
    }

    async fn write<T: Send + 'static>(
        &self,
        (number, tries): (u32, u32),
        work: impl FnOnce(&Tree, &Draft) -> Result<T> + Send + 'static,
    ) -> Result<T> {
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
    /// The CRC is only logged, to check the part with after a crash.
    fn part_check(&self) -> PartCheck {
        PartCheck::After(self.crc)
    }

    fn token(&self) -> Option<&str> {
        Some(&self.token)
    }

    fn lapses(&self) -> bool {
        true
    }

    async fn keep(&self) -> Result<()> {
        let (shared, id) = (self.shared.clone(), self.id);
        let keep = move |tree: &Arc<Tree>, _underway| {
            let mut draft = shared.draft.lock();
            if let Some(draft) = draft.as_mut().filter(|draft| draft.temporary.log().is_none()) {
                draft.temporary.start_log(&tree.root, &draft.write.key, id)?;
                let arrived: Vec<_> = shared.parts.lock().values().map(|it| it.record).collect();
                log(draft, arrived.into_iter().flatten());
            }
            Ok(())
        };
        self.tree.change(Weight::Heavy, keep).await
    }

    async fn put_part(&self, part: Part) -> Result<()> {
        let Part { number, offset, len, mut chunks, digest, asked_at } = part;
        let end = offset.checked_add(len).filter(|&end| end <= self.size).ok_or_else(misfit)?;
        let tries = {
            let mut parts = self.shared.parts.lock();
            let sending = parts.entry(number).or_insert(self.unseen);
            *sending = Sending { tries: sending.tries + 1, ..Sending::default() };
            sending.tries
        };
        if tries > 1 {
            self.write((number, tries), move |tree, draft| wipe(tree, draft, offset, len)).await?;
        }

        let (mut piece, mut start, mut position) = (Vec::new(), offset, offset);
        let mut writing = Duration::ZERO;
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
                    let queued = Instant::now();
                    self.write_piece((number, tries), at, chunks).await?;
                    writing += queued.elapsed();
                }
            }
        }
        if position < end {
            return Err(misfit());
        }
        self.note_pace(writing, asked_at.elapsed());
        let crc = digest.value().await;
        self.arrive((number, tries), len, crc.map(|crc| LoggedPart { number, offset, len, crc }))
            .await
    }

    fn parts_wanted(&self) -> usize {
        *self.parts_wanted.lock()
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

fn log(draft: &Draft, parts: impl IntoIterator<Item = LoggedPart>) {
    if let Some(log) = draft.temporary.log() {
        parts.into_iter().for_each(|part| log.record(part));
    }
}

/// Write-back that is due. Starting it takes a third as long as writing, so it is done through a
/// descriptor of its own, while other parts write.
struct WriteBehind {
    file: File,
    range: Range<u64>,
}

fn write(tree: &Tree, draft: &Draft, offset: u64, chunks: &[Chunk]) -> Result<Option<WriteBehind>> {
    if tree.root.calls == Calls::Native && tree.direct.try_write(&draft.file, offset, chunks)? {
        return Ok(None);
    }
    let end = sparse::write(&draft.file, offset, chunks)?;
    if end / WRITE_BEHIND == offset / WRITE_BEHIND {
        return Ok(None);
    }
    let range = end.saturating_sub(WRITE_BEHIND_REACH)..end;
    // On a network file system, closing a second descriptor could swallow a failed write.
    if !platform::suits_direct_writes(draft.file.as_fd()) {
        start_write_back(&draft.file, range);
        return Ok(None);
    }
    Ok(draft.file.try_clone().ok().map(|file| WriteBehind { file, range }))
}

/// Only a hint: the sync on completion reports any failure.
fn start_write_back(file: &File, range: Range<u64>) {
    let _ = platform::write_behind(file.as_fd(), range.start, range.end - range.start);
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
