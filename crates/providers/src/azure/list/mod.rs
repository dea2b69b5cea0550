//! Lists a range of keys in byte order, from listings in the service's order.
//!
//! An entry is held back until no name that the service has yet to give can come before it. That
//! mostly settles itself within a page. Where it does not, a request for one name tells whether
//! anything is out of place, and if so the listing starts again from there.

mod detour;
mod order;
mod page;
mod seek;

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;
use sealift_core::{Entry, Key, KeyRange, Kind, Lister, PAGE_SIZE, Page, Result};

use super::container::Namespace;
use order::{Fork, Swap, forks};
use page::Blob;
pub(super) use seek::Catalog;
use seek::Stream;

/// All keys in here are whole names.
pub(super) struct RangeLister {
    catalog: Arc<Catalog>,
    /// What is neither ready nor handed out.
    rest: KeyRange,
    ready: VecDeque<Entry>,
    run: Option<Run>,
}

/// One pass of the service, from one position.
struct Run {
    namespace: Namespace,
    stream: Stream,
    /// In byte order.
    held: Vec<Entry>,
    /// The last name that the service gave.
    frontier: Option<Key>,
    /// The name in the middle of the last page.
    midpoint: Key,
    /// Whether the last page has been worked through.
    is_settled: bool,
    /// Every name that the service put before the position, and whose key is below this, is known.
    looked_behind_to: Key,
}

/// How far the keys are known, and what follows.
struct Reach {
    bound: Key,
    then: Then,
}

enum Then {
    GoOn,
    /// Starts a run at the bound, or at the first name that is known to follow it.
    Restart(Option<String>),
}

impl RangeLister {
    pub fn new(catalog: Arc<Catalog>, range: KeyRange) -> Self {
        let root = Key::from(catalog.root.as_str());
        // No UTF-8 has the byte 0xff.
        let end = Some(root.join(range.end.as_deref().unwrap_or(b"\xff")));
        let rest = KeyRange { start: root.join(&range.start), end };
        Self { catalog, rest, ready: VecDeque::new(), run: None }
    }

    fn end(&self) -> Key {
        self.rest.end.clone().unwrap_or_default()
    }

    fn start_run(&mut self, namespace: Namespace, position: Option<String>) {
        let root = &self.catalog.root;
        let position = position.or_else(|| order::position(namespace, root, &self.rest.start));
        let Some(position) = position else {
            self.rest.start = self.end();
            return;
        };
        // A hierarchical account refuses a prefix that leads through a file.
        let prefix = Some(order::prefix(root, self.rest.common_prefix()))
            .filter(|prefix| namespace == Namespace::Flat && position.starts_with(prefix))
            .unwrap_or_else(|| root.clone());
        self.run = Some(Run {
            namespace,
            stream: Stream::new(namespace, position, prefix, PAGE_SIZE),
            held: Vec::new(),
            frontier: None,
            midpoint: Key::default(),
            is_settled: true,
            looked_behind_to: self.rest.start.clone(),
        });
    }

    async fn advance(&mut self) -> Result<()> {
        let namespace = self.catalog.container.namespace().await?;
        if self.run.as_ref().is_none_or(|run| run.namespace != namespace) {
            self.start_run(namespace, None);
        }
        let end = self.end();
        let Some(run) = self.run.as_mut().filter(|_| !self.rest.is_empty()) else { return Ok(()) };
        if run.is_settled {
            let blobs = run.stream.next(&self.catalog).await?;
            if blobs.is_empty() && !run.stream.is_over {
                return Ok(());
            }
            run.take(blobs, &self.rest);
        }
        if namespace == Namespace::Hierarchical && run.frontier.is_none() {
            self.catalog.check_root_folder().await?;
        }
        let ahead = run.look_ahead(&self.catalog, &self.rest).await?;
        let reach = Reach { bound: ahead.bound.min(end), ..ahead };
        let Reach { bound, then } = run.look_behind(&self.catalog, reach).await?;
        run.is_settled = true;
        let known = run.held.partition_point(|entry| entry.key < bound);
        self.ready.extend(run.held.drain(..known));
        self.rest.start = bound.max(self.rest.start.clone());
        if let Then::Restart(position) = then {
            self.start_run(namespace, position);
        }
        Ok(())
    }
}

#[async_trait]
impl Lister for RangeLister {
    async fn next_page(&mut self) -> Result<Page> {
        if self.ready.is_empty() && !self.rest.is_empty() {
            self.advance().await?;
        }
        let root_len = self.catalog.root.len();
        let count = self.ready.len().min(PAGE_SIZE);
        let mut entries = Vec::from_iter(self.ready.drain(..count));
        if root_len > 0 {
            entries.iter_mut().for_each(|entry| entry.key = Key::copy_from(&entry.key[root_len..]));
        }
        Ok(Page { entries, more: !self.ready.is_empty() || !self.rest.is_empty() })
    }

    fn has_surplus(&self) -> bool {
        self.ready.len() >= PAGE_SIZE
    }
}

impl Run {
    fn take(&mut self, blobs: Vec<Blob>, rest: &KeyRange) {
        self.is_settled = false;
        let Some(last) = blobs.last() else { return };
        self.frontier = Some(last.name.clone());
        self.midpoint = blobs[blobs.len() / 2].name.clone();
        let is_tree = self.namespace == Namespace::Hierarchical;
        self.held.reserve(blobs.len());
        for mut blob in blobs {
            if is_tree {
                // A folder's entries come right after it.
                let parent = blob.name.iter().rposition(|&byte| byte == b'/');
                let parent = &blob.name[..parent.map_or(0, |at| at + 1)];
                if let Ok(at) = self.held.binary_search_by(|entry| (*entry.key).cmp(parent)) {
                    self.held[at].kind = Kind::Folder;
                }
                if blob.is_marker() {
                    blob.entry.kind = Kind::EmptyFolder;
                }
            }
            if rest.contains(&blob.entry.key) {
                self.hold(blob.entry);
            }
        }
    }

    /// A blob `a/` takes the place of the marker `a`, which is listed before it.
    fn hold(&mut self, entry: Entry) {
        if self.held.last().is_none_or(|last| last.key < entry.key) {
            return self.held.push(entry);
        }
        match self.held.binary_search_by(|held| held.key.cmp(&entry.key)) {
            Ok(at) => self.held[at] = entry,
            Err(at) => self.held.insert(at, entry),
        }
    }

    /// Stops short of any key that the service may still give.
    async fn look_ahead(&self, catalog: &Catalog, rest: &KeyRange) -> Result<Reach> {
        let go_on = |bound| Ok(Reach { bound, then: Then::GoOn });
        let Some(frontier) = self.frontier.as_ref().filter(|_| !self.stream.is_over) else {
            return go_on(rest.end.clone().unwrap_or_default());
        };
        let is_real = |fork: &Fork| {
            fork.swap == Swap::Surrogates || self.namespace == Namespace::Hierarchical
        };
        let all = || forks(frontier, catalog.root.len()).filter(is_real);
        let is_wanted = |fork: &Fork| fork.overtaking_start() > rest.start;
        // The service has come to names that were handed out before those that overtook them.
        if let Some(fork) = all().find(|fork| !fork.overtakes && !is_wanted(fork))
            && fork.overtaking_end() > rest.start
        {
            return Ok(Reach { bound: fork.overtaking_end(), then: Then::Restart(None) });
        }
        let mut open = Vec::new();
        let mut bound = frontier.successor();
        for fork in all().filter(|fork| fork.overtakes && is_wanted(fork)) {
            let start = fork.overtaken().start;
            let is_long = self.midpoint.starts_with(fork.stem) || !rest.ends_after(frontier);
            if !is_long || !rest.ends_after(&start) {
                bound = start;
                break;
            }
            open.push(fork);
        }
        let searches = open.iter().map(|fork| self.first_overtaken(catalog, fork));
        for (fork, first) in open.iter().zip(try_join_all(Vec::from_iter(searches)).await?) {
            if first.is_some() {
                return Ok(Reach { bound: fork.overtaken().start, then: Then::Restart(first) });
            }
        }
        go_on(bound)
    }

    async fn first_overtaken(&self, catalog: &Catalog, fork: &Fork<'_>) -> Result<Option<String>> {
        let position = fork.before_overtaken();
        let mut stream = Stream::new(self.namespace, position, catalog.root.clone(), 2);
        let overtaking =
            KeyRange { start: fork.overtaking_start(), end: Some(fork.overtaking_end()) };
        while !stream.is_over {
            let blobs = stream.next(catalog).await?;
            if let Some(blob) = blobs.iter().find(|blob| !overtaking.contains(&blob.name)) {
                let name = blob.name.as_str().filter(|_| fork.overtaken().contains(&blob.name));
                return Ok(name.map(str::to_owned));
            }
        }
        Ok(None)
    }

    /// Finds the keys within `reach` that the service put before the run's position.
    async fn look_behind(&mut self, catalog: &Catalog, reach: Reach) -> Result<Reach> {
        let position = self.stream.position.clone();
        let is_flat = self.namespace == Namespace::Flat;
        let is_behind = |fork: &Fork| {
            let is_own_marker =
                is_flat && fork.swap == Swap::Slash && fork.stem.len() + 1 == position.len();
            let start = fork.overtaking_start();
            (!fork.overtakes || is_own_marker)
                && self.looked_behind_to <= start
                && start < reach.bound
        };
        let behind = forks(position.as_bytes(), catalog.root.len()).rev().filter(is_behind);
        let behind = Vec::from_iter(behind);
        let searches = behind.iter().map(|fork| marker_of(catalog, fork));
        for (fork, marker) in behind.iter().zip(try_join_all(Vec::from_iter(searches)).await?) {
            match (fork.swap, marker) {
                (Swap::Slash, None) => {}
                (Swap::Slash, Some(marker)) if is_flat => {
                    if !self.held.iter().any(|held| held.key == marker.key) {
                        self.hold(marker);
                    }
                }
                _ => {
                    return Ok(Reach { bound: fork.overtaking_start(), then: Then::Restart(None) });
                }
            }
        }
        self.looked_behind_to = reach.bound.clone().max(self.looked_behind_to.clone());
        Ok(reach)
    }
}

async fn marker_of(catalog: &Catalog, fork: &Fork<'_>) -> Result<Option<Entry>> {
    if fork.swap != Swap::Slash {
        return Ok(None);
    }
    let first = catalog.container.first_blob(&String::from_utf8_lossy(fork.stem)).await?;
    Ok(first.filter(|blob| *blob.name == *fork.stem && blob.is_marker()).map(|blob| blob.entry))
}
