//! HDFS, through the name node's RPC and the data nodes' own protocol.

mod config;
mod crcs;
mod deleting;
mod fault;
mod folders;
mod listing;
mod messages;
mod name_node;
mod packets;
mod plain;
mod reading;
mod staging;
mod status;
mod tree;
mod upload;
mod writing;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, future, stream};
use sealift_core::{
    Algorithm, Assurance, Attribute, Capabilities, Checksums, Chunk, Commit, Deletion, Entry,
    ErrorKind, Head, Key, KeyRange, Layout, Lister, Locality, PartLimits, Place, Reading, Result,
    Store, Target, Upload, Version,
};

use crate::{Environment, Role, names};
pub(crate) use config::Config;
use tree::Tree;
use upload::FileUpload;

pub(crate) const CAPABILITIES: Capabilities = Capabilities {
    family: "HDFS",
    writable: true,
    reports: &[Attribute::Mode],
    keeps: &[Attribute::Mode],
    digests: Assurance::Computed,
    checks_reads: true,
    layout: Layout::Tree,
    locality: Locality::Remote,
    crcs: &[Algorithm::Crc32c, Algorithm::Crc64Nvme, Algorithm::Crc32],
    // A file is written from its first byte to its last, so it is one part, streamed.
    parts: PartLimits { min_size: 1, max_size: i64::MAX as u64, max_count: 1 },
    max_object_size: i64::MAX as u64,
    conditional_delete: true,
};

struct HdfsStore {
    tree: Arc<Tree>,
    place: Place,
    object: Option<(Arc<dyn Store>, Key)>,
}

/// Opens `path`, which counts from the top of the file system. `label` goes before it in messages.
pub(crate) fn open(
    label: Option<&str>,
    path: &str,
    config: Config,
    role: Role,
    env: &Environment,
) -> Result<Arc<dyn Store>> {
    let steps: Vec<_> = path.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    if steps.iter().any(|step| *step == ".." || step.contains(':')) {
        return Err(ErrorKind::InvalidInput.because("an HDFS path cannot hold .. or a colon"));
    }
    let cluster = config.connect(env)?;
    let label = label.map_or_else(|| format!("hdfs://{}", cluster.name), str::to_owned);
    let store = |steps: &[&str], object| -> Arc<dyn Store> {
        let root = steps.iter().fold(String::from("/"), |root, step| root + step + "/");
        let (system, path) = (format!("hdfs:{}", cluster.name), root.as_str().into());
        let tree = Arc::new(Tree::new(&cluster, format!("{label}{root}"), root, role));
        Arc::new(HdfsStore { tree, place: Place { system, path, ..Place::default() }, object })
    };
    let object = steps.split_last().filter(|_| !path.ends_with('/'));
    let object = object.map(|(name, above)| (store(above, None), Key::from(*name)));
    Ok(store(&steps, object))
}

#[async_trait]
impl Store for HdfsStore {
    fn name(&self) -> &str {
        &self.tree.name
    }

    fn place(&self) -> &Place {
        &self.place
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn charges_for_reads(&self) -> bool {
        false
    }

    fn as_object(&self) -> Option<(Arc<dyn Store>, Key)> {
        self.object.clone()
    }

    fn show_version(&self, version: &Version) -> String {
        status::show_version(version)
    }

    fn check_name(&self, key: &Key) -> Result<()> {
        self.tree.path_to_write(key).map(drop)
    }

    fn list(&self, range: KeyRange) -> Box<dyn Lister> {
        Box::new(listing::Walk::new(self.tree.clone(), range))
    }

    async fn stat(&self, key: &Key) -> Result<Option<Head>> {
        self.tree.stat(key).await
    }

    async fn read(&self, entry: &Entry, range: Option<Range<u64>>) -> Result<Reading> {
        self.tree.read(entry, range).await
    }

    async fn put(&self, target: &Target, body: &[Chunk], checksums: &Checksums) -> Result<Commit> {
        let size = body.iter().map(Chunk::size).sum();
        let written = match (target.key.names_folder(), size) {
            (true, 0) => self.tree.make_folder(target).await?,
            (true, _) => return Err(names::folder_with_bytes()),
            (false, _) => {
                let crc = checksums.preferred();
                let algorithm = crc.map_or(Algorithm::Crc32c, |crc| crc.algorithm());
                let upload = FileUpload::new(&self.tree, target, size, algorithm)?;
                upload.fill(stream::iter(body.to_vec()).map(Ok).boxed()).await?;
                return upload.complete(crc).await;
            }
        };
        Ok(future::ok(written).boxed())
    }

    async fn begin_upload(
        &self,
        target: &Target,
        size: u64,
        crc: Algorithm,
    ) -> Result<Box<dyn Upload>> {
        if target.key.names_folder() {
            return Err(names::folder_with_bytes());
        }
        Ok(Box::new(FileUpload::new(&self.tree, target, size, crc)?))
    }

    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<Result<()>>> {
        self.tree.delete(deletions).await
    }

    async fn prepare(&self) -> Result<()> {
        self.tree.make_root().await?;
        self.tree.staging.sweep().await
    }

    async fn close(&self) -> Result<()> {
        self.tree.folders.clear();
        self.tree.staging.close().await
    }
}
