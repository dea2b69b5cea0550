//! A file on its way in: written and synced under a temporary name, then checked and renamed.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{FutureExt, TryStreamExt, future};
use hdfs_native::HdfsError;
use hdfs_native::file::FileWriter;
use parking_lot::Mutex;
use sealift_core::{
    Algorithm, Checksums, Chunks, Commit, Digest, ErrorKind, Hasher, Part, PartCheck, Result,
    Target, Upload,
};

use super::fault::classify;
use super::tree::Tree;

pub struct FileUpload {
    tree: Arc<Tree>,
    target: Target,
    size: u64,
    crc: Algorithm,
    temporary: Mutex<Option<Temporary>>,
}

#[derive(Clone)]
struct Temporary {
    path: String,
    /// Known once the file is whole and closed.
    checksums: Option<Checksums>,
}

impl FileUpload {
    pub fn new(tree: &Arc<Tree>, target: &Target, size: u64, crc: Algorithm) -> Result<Self> {
        tree.path_to_write(&target.key)?;
        let (tree, target) = (tree.clone(), target.clone());
        Ok(Self { tree, target, size, crc, temporary: Mutex::default() })
    }

    /// Writes the whole file, in place of any earlier attempt.
    pub async fn fill(&self, chunks: Chunks) -> Result<()> {
        self.discard().await;
        let (file, path) = self.tree.staging.create().await?;
        *self.temporary.lock() = Some(Temporary { path: path.clone(), checksums: None });
        let checksums = self.write(file, &path, chunks).await?;
        *self.temporary.lock() = Some(Temporary { path, checksums: Some(checksums) });
        Ok(())
    }

    async fn write(
        &self,
        mut file: FileWriter,
        path: &str,
        mut chunks: Chunks,
    ) -> Result<Checksums> {
        let block_size = self.tree.staging.block_size(path).await?;
        let (mut hasher, mut written) = (Hasher::new([self.crc]), 0);
        while let Some(chunk) = chunks.try_next().await? {
            for mut bytes in chunk.into_bytes() {
                hasher.update(&bytes);
                while !bytes.is_empty() {
                    let len = (block_size - written % block_size).min(bytes.len() as u64);
                    file.write_bytes(bytes.split_to(len as usize)).await.map_err(classify)?;
                    written += len;
                    // A sync reaches only the block that is being written.
                    if written % block_size == 0 || written == self.size {
                        sync(&mut file).await?;
                    }
                }
            }
        }
        if written != self.size {
            let cause = "the source did not give the number of bytes that it announced";
            return Err(ErrorKind::Changed.because(cause));
        }
        file.close().await.map_err(classify)?;
        Ok(hasher.finish())
    }

    async fn discard(&self) {
        let earlier = self.temporary.lock().take();
        if let Some(earlier) = earlier {
            self.tree.staging.discard(&earlier.path).await;
        }
    }
}

async fn sync(file: &mut FileWriter) -> Result<()> {
    match file.hsync().await {
        // HDFS has no way to sync these.
        Err(HdfsError::OperationFailed(cause)) if cause.contains("erasure-coded") => Ok(()),
        synced => synced.map_err(classify),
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
        if part.offset != 0 || part.len != self.size {
            return Err(ErrorKind::Unsupported.because("HDFS takes a file as one part"));
        }
        self.fill(part.chunks).await
    }

    async fn complete(&self, crc: Option<Digest>) -> Result<Commit> {
        let temporary = self.temporary.lock().clone();
        let Some(Temporary { path, checksums: Some(checksums) }) = temporary else {
            return Err(ErrorKind::Conflict.because("the upload no longer exists"));
        };
        // From here to the data nodes' disks, each packet's CRCs guard the bytes.
        if crc.is_some_and(|crc| checksums.get(crc.algorithm()) != Some(crc)) {
            return Err(ErrorKind::Corrupt.because("the bytes written do not match their CRC"));
        }
        let written = self.tree.publish(&path, self.size, &self.target).await?;
        Ok(future::ok(written).boxed())
    }

    async fn abort(&self) -> Result<()> {
        self.discard().await;
        Ok(())
    }
}
