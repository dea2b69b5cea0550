//! Lists from any position, in the service's own order.
//!
//! Azure does that with `startFrom`. Emulators and gateways may ignore or misread it, so it is
//! used only after it has found a name that is known to exist. Without it, listers share the
//! markers of one pass over the root, and each starts from the last marker before its position.
//! Only markers are kept, so no listing is ever stale.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sealift_core::{ErrorKind, Key, PAGE_SIZE, Result};
use tokio::sync::OnceCell;

use super::order::compare;
use super::page::{Blob, Listing, Query};
use crate::Role;
use crate::azure::container::{Container, Namespace};
use crate::azure::read::is_marker;

/// What the listers of one root share.
pub(in crate::azure) struct Catalog {
    pub container: Arc<Container>,
    /// Empty, or ending in `/`.
    pub root: String,
    pub role: Role,
    root_is_there: OnceCell<()>,
    /// A name that was not the first in its listing.
    witness: OnceLock<String>,
    can_seek: OnceCell<bool>,
    pass: Mutex<Pass>,
    passing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Pass {
    /// Markers, each with the first name that it led to.
    landmarks: Vec<(Key, Option<String>)>,
    next_marker: Option<String>,
    pages: u64,
    is_over: bool,
}

impl Catalog {
    pub fn new(container: Arc<Container>, root: String, role: Role) -> Self {
        Self {
            container,
            root,
            role,
            root_is_there: OnceCell::new(),
            witness: OnceLock::new(),
            can_seek: OnceCell::new(),
            pass: Mutex::default(),
            passing: Default::default(),
        }
    }

    /// A missing folder lists as empty, which only a sink's may do.
    pub(super) async fn check_root_folder(&self) -> Result<()> {
        let Some(folder) = self.root.strip_suffix('/').filter(|_| self.role != Role::Sink) else {
            return Ok(());
        };
        let look = || async {
            let found = self.container.properties(folder).await?.filter(is_marker);
            found.map(drop).ok_or_else(|| {
                let folder = Key::from(folder);
                ErrorKind::MissingRoot
                    .because(format!("there is no folder {folder}; check its spelling"))
            })
        };
        self.root_is_there.get_or_try_init(look).await.copied()
    }

    /// `None` as long as no listing has been long enough for it to matter.
    async fn can_seek(&self) -> Result<Option<bool>> {
        let Some(witness) = self.witness.get() else { return Ok(None) };
        let try_it = || async {
            let (prefix, start_from) = (self.root.clone(), Some(witness.clone()));
            match self.container.first_of(Query { prefix, start_from, ..Query::default() }).await {
                Ok(found) => Ok(found.is_some_and(|blob| *blob.name == *witness.as_bytes())),
                Err(fault) if fault.is_refusal() => Ok(false),
                Err(fault) => Err(fault.error),
            }
        };
        Ok(Some(*self.can_seek.get_or_try_init(try_it).await?))
    }

    /// A query that starts within a page before `position`, or `None` after one step towards it.
    async fn landmark(&self, namespace: Namespace, position: &str) -> Result<Option<Query>> {
        let query = |marker| Query {
            prefix: self.root.clone(),
            start_from: None,
            marker,
            max_results: PAGE_SIZE,
        };
        let (pages, next_marker) = {
            let pass = self.pass.lock();
            let passed = (pass.landmarks)
                .partition_point(|(name, _)| compare(namespace, name, position.as_bytes()).is_le());
            if pass.is_over || passed < pass.landmarks.len() {
                let marker = pass.landmarks[..passed].last().and_then(|(_, marker)| marker.clone());
                return Ok(Some(query(marker)));
            }
            (pass.pages, pass.next_marker.clone())
        };
        let _turn = self.passing.lock().await;
        if self.pass.lock().pages == pages {
            let listing = self.container.list(&query(next_marker.clone())).await?;
            let mut pass = self.pass.lock();
            pass.landmarks.extend(listing.blobs.first().map(|it| (it.name.clone(), next_marker)));
            (pass.pages, pass.is_over) = (pages + 1, listing.next_marker.is_none());
            pass.next_marker = listing.next_marker;
        }
        Ok(None)
    }
}

/// The blobs from a position on. An error or a dropped future leaves it where it was.
pub(super) struct Stream {
    namespace: Namespace,
    pub position: String,
    /// No name that lacks it is wanted.
    prefix: String,
    /// For a request that starts right at the position.
    page_size: usize,
    query: Option<Query>,
    /// The last name that the service gave, wanted or not.
    last: Option<Key>,
    pub is_over: bool,
}

impl Stream {
    pub fn new(namespace: Namespace, position: String, prefix: String, page_size: usize) -> Self {
        Self { namespace, position, prefix, page_size, query: None, last: None, is_over: false }
    }

    /// May be empty although more follow.
    pub async fn next(&mut self, catalog: &Catalog) -> Result<Vec<Blob>> {
        let (query, is_blind) = match &self.query {
            Some(query) => (query.clone(), false),
            None => match self.aim(catalog).await? {
                Some(aimed) => aimed,
                None => return Ok(Vec::new()),
            },
        };
        let Listing { mut blobs, next_marker } = catalog.container.list(&query).await?;
        if catalog.container.known_namespace() != self.namespace {
            return Err(ErrorKind::Adjusted.because("the account is a hierarchical one"));
        }
        self.check_order(&blobs)?;
        if let ([_, .., last], Some(_)) = (&blobs[..], &next_marker)
            && let Some(name) = last.name.as_str()
        {
            catalog.witness.get_or_init(|| name.to_owned());
        }
        let last = blobs.last().map(|blob| blob.name.clone());
        let is_early = |blob: &Blob| compare(self.namespace, &blob.name, self.position.as_bytes());
        blobs.drain(..blobs.partition_point(|blob| is_early(blob).is_lt()));
        self.is_over = next_marker.is_none();
        if !(is_blind && blobs.is_empty() && catalog.witness.get().is_some()) {
            self.query = Some(Query { marker: next_marker, ..query });
            self.last = last.or(self.last.take());
        }
        Ok(blobs)
    }

    /// The first query, and whether it starts at the prefix for want of knowing better.
    async fn aim(&self, catalog: &Catalog) -> Result<Option<(Query, bool)>> {
        let prefix = self.prefix.clone();
        let plain = Query { prefix, max_results: self.page_size, ..Query::default() };
        if self.position == self.prefix {
            return Ok(Some((plain, false)));
        }
        Ok(match catalog.can_seek().await? {
            None => Some((Query { max_results: PAGE_SIZE, ..plain }, true)),
            Some(true) => Some((Query { start_from: Some(self.position.clone()), ..plain }, false)),
            Some(false) => {
                catalog.landmark(self.namespace, &self.position).await?.map(|query| (query, false))
            }
        })
    }

    /// In any other order, keys would be lost in silence.
    fn check_order(&self, blobs: &[Blob]) -> Result<()> {
        let names = || self.last.iter().chain(blobs.iter().map(|blob| &blob.name));
        match names().zip(names().skip(1)).find(|(a, b)| compare(self.namespace, a, b).is_ge()) {
            None => Ok(()),
            Some((_, name)) => Err(ErrorKind::Unsupported
                .because(format!("the listing is not in Azure's order at \"{name}\""))),
        }
    }
}
