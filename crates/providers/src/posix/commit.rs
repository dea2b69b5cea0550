//! Putting written files in place, a batch at a time: sync, rename, sync.
//!
//! Each sync serves two batches: the contents of one, and the new names of the one before it.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use sealift_core::{Commit, Key, Result, Version, Written};
use tokio::sync::oneshot;

use super::pool::{self, Reply};
use super::renaming::{Content, Rename, overtaken};
use super::root::FOLDER_HANDLE;
use super::status::{Stamp, present};
use super::syncing::{self, Need, Subject, Volume};
use super::unnamed::Unnamed;
use super::{Tree, Underway, names};

/// A batch closes when it is this large or this old, or when writes pause.
const FULL_BATCH: usize = 4096;
const MAX_GATHERING: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Queue(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: Vec<Pending>,
    is_served: bool,
}

impl Queue {
    /// Whether the next batch will have its volumes synced whole in any case.
    pub fn is_busy(&self) -> bool {
        self.0.lock().waiting.len() >= syncing::FEW
    }
}

pub struct Change {
    pub key: Key,
    pub volume: Arc<Volume>,
    /// [`Volume::failures`] from before the change was made.
    pub failures: u64,
    pub step: Step,
}

pub enum Step {
    Rename(Rename),
    Link(Unnamed, Stamp),
    /// Like `Placed`, but the file's count of links is not yet durable either.
    Linked(Version),
    /// A file that somebody else may have left unsynced.
    Flush,
    /// It is under its name, which is not yet durable.
    Placed(Version),
}

struct Pending {
    change: Change,
    sender: oneshot::Sender<Result<Written>>,
    _underway: Arc<Underway>,
}

pub fn submit(tree: &Arc<Tree>, change: Change, underway: Arc<Underway>) -> Commit {
    let (sender, receiver) = oneshot::channel();
    let mut state = tree.commits.0.lock();
    state.waiting.push(Pending { change, sender, _underway: underway });
    if !state.is_served {
        let tree = tree.clone();
        let thread = thread::Builder::new().name("sealift-commit".into());
        state.is_served = thread.spawn(move || serve(&tree)).is_ok();
        if !state.is_served {
            state.waiting.clear();
        }
    }
    Box::pin(receiver.map(|outcome| outcome.unwrap_or_else(|_| Err(pool::lost()))))
}

/// Keys that do not exist have only their folders synced, if those do.
pub fn flush(tree: &Arc<Tree>, mut keys: Vec<Key>, underway: Underway) -> Result<Vec<Commit>> {
    let underway = Arc::new(underway);
    let mut commits = Vec::with_capacity(keys.len());
    keys.retain(|key| names::check_path(key).is_ok());
    for neighbours in keys.chunk_by(|a, b| names::folder_part(a) == names::folder_part(b)) {
        let found = tree.volumes.of_folder(&tree.root, names::folder_part(&neighbours[0]));
        let Some(volume) = present(found)? else { continue };
        commits.extend(neighbours.iter().map(|key| {
            let (failures, volume) = (volume.failures(), volume.clone());
            let change = Change { key: key.clone(), volume, failures, step: Step::Flush };
            submit(tree, change, underway.clone())
        }));
    }
    Ok(commits)
}

fn serve(tree: &Arc<Tree>) {
    let mut batch = Vec::new();
    loop {
        gather(&tree.commits, batch.len());
        let mut state = tree.commits.0.lock();
        batch.append(&mut state.waiting);
        if batch.is_empty() {
            state.is_served = false;
            return;
        }
        drop(state);
        batch = advance(tree, batch);
    }
}

/// Waits while writes keep coming. The more there were, the longer a pause must be to count.
fn gather(queue: &Queue, placed: usize) {
    let (start, mut seen) = (Instant::now(), 0);
    loop {
        let waiting = queue.0.lock().waiting.len();
        if waiting == seen || waiting >= FULL_BATCH || start.elapsed() >= MAX_GATHERING {
            return;
        }
        seen = waiting;
        thread::sleep(Duration::from_micros((placed + waiting).clamp(10, 200) as u64 * 50));
    }
}

/// Syncs, and takes each change one step further. Returns those that need another sync.
fn advance(tree: &Arc<Tree>, batch: Vec<Pending>) -> Vec<Pending> {
    let needs: Vec<_> = batch.iter().map(|pending| pending.change.need()).collect();
    let outcomes = syncing::sync(tree, &needs);
    let (mut replies, mut nameless, mut placed) = (Vec::new(), Vec::new(), Vec::new());
    for (mut pending, outcome) in batch.into_iter().zip(outcomes) {
        match (outcome, &pending.change.step) {
            (Err(error), _) => replies.push(pending.settle(tree, Err(error))),
            (Ok(()), Step::Rename(_) | Step::Link(..)) => nameless.push(pending),
            (Ok(()), Step::Flush) => {
                pending.change.step = Step::Placed(Version::default());
                placed.push(pending);
            }
            (Ok(()), Step::Placed(version) | Step::Linked(version)) => {
                let written = Written { version: version.clone(), ..Written::default() };
                replies.push(pending.settle(tree, Ok(written)));
            }
        }
    }
    tree.pool.deliver(replies);

    // A job for each folder, since the kernel adds names to a folder one at a time.
    let mut folders = HashMap::<Vec<u8>, Vec<Pending>>::new();
    for pending in nameless {
        let folder = names::folder_part(&pending.change.key);
        match folders.get_mut(folder) {
            Some(neighbours) => neighbours.push(pending),
            None => drop(folders.insert(folder.to_vec(), vec![pending])),
        }
    }
    let jobs = folders.into_iter().map(|(folder, neighbours)| {
        let tree = tree.clone();
        move || name_all(&tree, &folder, neighbours)
    });
    placed.extend(tree.pool.scatter(jobs).into_iter().flatten());
    placed
}

fn name_all(tree: &Tree, folder: &[u8], neighbours: Vec<Pending>) -> Vec<Pending> {
    let folder = present(tree.root.open(folder, FOLDER_HANDLE));
    let folder = folder.and_then(|folder| folder.ok_or_else(overtaken));
    let (mut placed, mut failures) = (Vec::with_capacity(neighbours.len()), Vec::new());
    for mut pending in neighbours {
        let folder = folder.as_ref().map_err(Clone::clone);
        match folder.and_then(|folder| pending.change.name(tree, folder.as_fd())) {
            Ok(()) => placed.push(pending),
            Err(error) => failures.push(pending.settle(tree, Err(error))),
        }
    }
    if !failures.is_empty() {
        tree.pool.deliver(failures);
    }
    placed
}

impl Change {
    fn name(&mut self, tree: &Tree, folder: BorrowedFd) -> Result<()> {
        let name = names::split(&self.key).1;
        match &mut self.step {
            Step::Rename(rename) => self.step = Step::Placed(rename.to(tree, folder, name)?),
            Step::Link(file, stamp) => {
                self.step = Step::Linked(file.link(tree, folder, name, *stamp)?)
            }
            Step::Flush | Step::Placed(_) | Step::Linked(_) => {}
        }
        Ok(())
    }

    fn need(&self) -> Need<'_> {
        let subject = match &self.step {
            Step::Rename(Rename { content: Content::Synced, .. }) => Subject::Nothing,
            Step::Rename(rename) => Subject::File(&rename.temporary.path),
            Step::Link(..) | Step::Linked(_) => Subject::Volume,
            Step::Flush => Subject::File(&self.key),
            Step::Placed(_) => Subject::Folder(names::folder_part(&self.key)),
        };
        Need { volume: &self.volume, failures: self.failures, subject }
    }
}

impl Pending {
    fn settle(self, tree: &Tree, outcome: Result<Written>) -> Reply {
        if let Step::Rename(mut rename) = self.change.step {
            rename.temporary.remove(&tree.root);
        }
        pool::reply(self.sender, outcome)
    }
}
