//! Walking a range of the tree in key order.
//!
//! Each page finds its way down from the key where the last one stopped, so a lister holds no
//! descriptor between pages and is none the worse for a page that failed.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use sealift_core::{Entry, Key, KeyRange, Kind, Lister, PAGE_SIZE, Page, Result};
use sealift_spill::Cursor;

use super::folders::{Availability, Names, Slot};
use super::lookup::Finder;
use super::pool::Weight;
use super::root::{FOLDER, FOLDER_HANDLE};
use super::status::{Status, classify, present, unreadable};
use super::{Tree, names};

pub struct TreeLister {
    tree: Arc<Tree>,
    since: Instant,
    /// `None` at the end.
    position: Option<Position>,
}

#[derive(Clone)]
struct Position {
    rest: KeyRange,
    /// The folders around the start of `rest`, by the length of their paths.
    around: Vec<(usize, Arc<Names>)>,
}

impl TreeLister {
    pub fn new(tree: Arc<Tree>, range: KeyRange) -> Self {
        let position = (!range.is_empty()).then(|| Position { rest: range, around: Vec::new() });
        Self { tree, since: Instant::now(), position }
    }
}

#[async_trait]
impl Lister for TreeLister {
    async fn next_page(&mut self) -> Result<Page> {
        while let Some(from) = self.position.clone() {
            // Allocated here, so that each of many file threads need not keep large blocks.
            let (since, entries) = (self.since, Vec::with_capacity(PAGE_SIZE));
            let list = move |tree: &Arc<Tree>| {
                let (path, levels, current, busy) = Default::default();
                let mut walk = Walk { tree, since, from, path, levels, current, entries, busy };
                walk.page().map(|next| (walk.entries, next, walk.busy))
            };
            let (mut entries, next, busy) = self.tree.run(Weight::Heavy, list).await?;
            self.position = next;
            if let Some(folder) = busy.filter(|_| entries.is_empty()) {
                folder.wait().await;
                continue;
            }
            if entries.len() < PAGE_SIZE / 2 {
                entries.shrink_to_fit();
            }
            return Ok(Page { entries, more: self.position.is_some() });
        }
        Ok(Page::default())
    }
}

struct Walk<'a> {
    tree: &'a Tree,
    since: Instant,
    from: Position,
    /// The key that is being looked at.
    path: Vec<u8>,
    levels: Vec<Level>,
    /// The innermost folder, if it is open.
    current: Option<OwnedFd>,
    entries: Vec<Entry>,
    /// The folder at `path`, if the walk has had to stop in front of it.
    busy: Option<Arc<Slot>>,
}

struct Level {
    path_len: usize,
    names: Arc<Names>,
    cursor: Cursor,
}

impl Walk<'_> {
    /// Fills `entries`, and returns where the next page starts.
    fn page(&mut self) -> Result<Option<Position>> {
        if !self.tree.root.exists()? {
            return Ok(None);
        }
        self.enter_top()?;
        let mut visited = self.entries.len();
        while self.busy.is_none()
            && let Some(level) = self.levels.last_mut()
        {
            let Some((name, _)) = level.cursor.peek() else {
                self.levels.pop();
                self.current = None;
                continue;
            };
            let folder_len = level.path_len;
            self.path.truncate(folder_len);
            self.path.extend_from_slice(name);
            if !self.from.rest.ends_after(&self.path) {
                break;
            }
            if visited >= PAGE_SIZE && *self.path > *self.from.rest.start {
                return Ok(Some(self.position()));
            }
            level.cursor.advance()?;
            visited += 1;
            let outcome = match self.path.ends_with(b"/") {
                true => self.enter(),
                false => self.examine(folder_len),
            };
            self.report(outcome);
        }
        Ok(self.busy.is_some().then(|| self.position()))
    }

    /// Enters the innermost folder that holds the whole range, without reading those above it.
    fn enter_top(&mut self) -> Result<()> {
        self.path = names::folder_part(self.from.rest.common_prefix()).to_vec();
        if self.path.is_empty() {
            let root = &self.tree.root;
            let status = root.open(b"", FOLDER_HANDLE).and_then(Status::of).map_err(classify)?;
            return if status.links == 0 { Err(root.missing()) } else { self.enter() };
        }
        let is_there = match self.held() {
            Some(_) => Ok(true),
            None => Finder::new(self.tree)?.has_folder(&self.path),
        };
        let outcome = is_there.and_then(|is_there| if is_there { self.enter() } else { Ok(()) });
        self.report(outcome);
        Ok(())
    }

    fn enter(&mut self) -> Result<()> {
        names::check_len(&self.path)?;
        let opened = self.tree.root.open_to_read(&self.path, FOLDER);
        let Some(folder) = present(opened)? else { return Ok(()) };
        let status = Status::of(&folder).map_err(classify)?;
        let names = match self.held() {
            Some(names) => names,
            None => {
                match self.tree.folders.names(&self.path, folder.as_fd(), &status, self.since)? {
                    Availability::Ready(names) => names,
                    Availability::Busy(slot) => {
                        self.busy = Some(slot);
                        return Ok(());
                    }
                }
            }
        };
        let start = self.from.rest.start.strip_prefix(self.path.as_slice());
        let cursor = names.sorted.cursor_from(start.map_or(b"", names::first_step))?;
        if !self.path.is_empty() && self.from.rest.contains(&self.path) {
            let kind = if names.sorted.is_empty() { Kind::EmptyFolder } else { Kind::Folder };
            self.entries.push(Entry { kind, ..status.entry(Key::copy_from(&self.path)) });
        }
        self.levels.push(Level { path_len: self.path.len(), names, cursor });
        self.current = Some(folder);
        Ok(())
    }

    /// The names that the last page had for the folder at `path`.
    fn held(&self) -> Option<Arc<Names>> {
        let (_, names) = self.from.around.iter().find(|(len, _)| *len == self.path.len())?;
        self.from.rest.start.starts_with(&self.path).then(|| names.clone())
    }

    fn examine(&mut self, folder_len: usize) -> Result<()> {
        names::check_len(&self.path)?;
        let (folder, name) = self.path.split_at(folder_len);
        if self.current.is_none() {
            self.current = present(self.tree.root.open(folder, FOLDER_HANDLE))?;
        }
        if let Some(folder) = &self.current
            && let Some(status) = present(Status::at(folder, name))?
            // A folder that has taken a file's name since belongs elsewhere in the order.
            && !status.is_folder()
        {
            self.entries.push(status.entry(Key::copy_from(&self.path)));
        }
        Ok(())
    }

    /// A range that starts inside an unreadable folder has that reported under its first key.
    fn report(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.entries.push(unreadable(self.reached(), error));
        }
    }

    /// `path`, unless that is a folder on the way down to the range.
    fn reached(&self) -> Key {
        Key::copy_from(self.path.as_slice().max(&self.from.rest.start))
    }

    fn position(&self) -> Position {
        Position {
            rest: KeyRange { start: self.reached(), end: self.from.rest.end.clone() },
            around: self.levels.iter().map(|level| (level.path_len, level.names.clone())).collect(),
        }
    }
}
