//! The hidden folder where a run writes its files before it renames them.
//!
//! Each run has its own under `.sealift-tmp`, and holds a file open in it. The name node lets
//! nobody else open that file until the run has not renewed its lease for a minute, so telling a
//! dead run from a live one needs no clock and works between hosts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hdfs_native::file::FileWriter;
use hdfs_native::{Client, WriteOptions};
use sealift_core::{ErrorKind, Result};
use tokio::sync::{Mutex, OnceCell};

use super::fault::{classify, present};
use super::status::{MODE_BITS, name_of};
use crate::names::{self, JOURNALS};

const LEASE: &str = "lease";

pub struct Staging {
    client: Client,
    root: String,
    /// Holds every run's folder.
    shared: String,
    /// Made for the first write, so that a run with nothing to copy writes nothing.
    own: Mutex<Option<Claim>>,
    files_made: AtomicU64,
    block_size: OnceCell<u64>,
}

struct Claim {
    folder: String,
    _lease: FileWriter,
}

impl Staging {
    pub fn new(client: &Client, root: &str) -> Self {
        let (own, files_made, block_size) = Default::default();
        let (root, shared) = (root.to_owned(), format!("{root}{JOURNALS}"));
        Self { client: client.clone(), root, shared, own, files_made, block_size }
    }

    /// A new file, and its path.
    pub async fn create(&self) -> Result<(FileWriter, String)> {
        let folder = self.folder().await?;
        let path = format!("{folder}/{}", self.files_made.fetch_add(1, Relaxed));
        let created = self.client.create(&path, WriteOptions::default().create_parent(false)).await;
        let Some(file) = present(created.map_err(classify))? else {
            self.own.lock().await.take_if(|claim| claim.folder == folder);
            return Err(ErrorKind::Transient.because("the folder for temporary files was removed"));
        };
        Ok((file, path))
    }

    /// The block size of the new file at `path`, which all of them share.
    pub async fn block_size(&self, path: &str) -> Result<u64> {
        let ask = || async {
            let status = self.client.get_file_info(path).await.map_err(classify)?;
            Ok(status.blocksize.filter(|size| *size > 0).unwrap_or(u64::MAX))
        };
        self.block_size.get_or_try_init(ask).await.copied()
    }

    /// Removes the folders of dead runs.
    pub async fn sweep(&self) -> Result<()> {
        let runs = match self.client.list_status(&self.shared, false).await.map_err(classify) {
            Err(error) if error.kind == ErrorKind::AccessDenied => None,
            runs => present(runs)?,
        };
        let Some(runs) = runs else { return Ok(()) };
        for run in runs.iter().filter(|run| names::attempt_of(name_of(run).as_bytes()).is_some()) {
            let lease = self.client.append(&format!("{}/{LEASE}", run.path)).await;
            if present(lease.map_err(classify)).is_ok() {
                self.discard(&run.path).await;
            }
        }
        self.remove_shared_if_empty().await;
        Ok(())
    }

    pub async fn close(&self) -> Result<()> {
        let mut own = self.own.lock().await;
        if let Some(claim) = &*own {
            self.client.delete(&claim.folder, true).await.map_err(classify)?;
            *own = None;
            self.remove_shared_if_empty().await;
        }
        Ok(())
    }

    /// Frees space early. What stays goes with its run's folder, or in a later sweep.
    pub async fn discard(&self, path: &str) {
        self.client.delete(path, true).await.ok();
    }

    async fn remove_shared_if_empty(&self) {
        self.client.delete(&self.shared, false).await.ok();
    }

    async fn folder(&self) -> Result<String> {
        let mut own = self.own.lock().await;
        match &*own {
            Some(claim) => Ok(claim.folder.clone()),
            None => Ok(own.insert(self.claim().await.map_err(classify)?).folder.clone()),
        }
    }

    async fn claim(&self) -> hdfs_native::Result<Claim> {
        let folder = format!("{}/{}", self.shared, names::temporary(fastrand::u64(..), 0));
        // One request makes the folder and the lease, so no sweep can come between them.
        let lease = self.client.create(&format!("{folder}/{LEASE}"), WriteOptions::default()).await;
        let claim = Claim { folder, _lease: lease? };
        self.client.set_permission(&claim.folder, 0o700).await?;
        // Whoever may write the root may stage files too. Only the first user can grant that.
        let mode = u32::from(self.client.get_file_info(&self.root).await?.permission);
        self.client.set_permission(&self.shared, mode & MODE_BITS).await.ok();
        Ok(claim)
    }
}
