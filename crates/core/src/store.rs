//! The interface between the engine and a store.
//!
//! A store speaks its protocol and classifies its errors. It never retries, throttles or counts:
//! the engine does, and may repeat any call after an error or drop any future half way.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::SignedDuration;

use crate::{
    Algorithm, Attribute, Checksums, Chunk, Chunks, ContentTag, Digest, Entry, ErrorKind, Head,
    Key, KeyRange, Meaning, Metadata, Part, Place, Result, StoreSettings, Version,
};

/// The most entries in a listing page, and the most keys in a batch of lookups or deletions.
pub const PAGE_SIZE: usize = 1000;

/// A rooted tree of objects: a folder, or a prefix of a bucket.
#[async_trait]
pub trait Store: Any + Send + Sync {
    /// The root as users would write it, without secrets.
    fn name(&self) -> &str;

    fn place(&self) -> &Place;

    /// The layout is final only after [`Self::learn_layout`].
    fn capabilities(&self) -> &Capabilities;

    /// Asks the service, once, where only that can tell a flat store from a tree.
    async fn learn_layout(&self) -> Result<()> {
        Ok(())
    }

    /// If the root's name may be that of one object: the store around it, and its key there.
    fn as_object(&self) -> Option<(Arc<dyn Store>, Key)>;

    /// How far the store's clock is ahead of ours, once it has answered. Zero if too close to tell.
    fn clock_skew(&self) -> SignedDuration {
        SignedDuration::ZERO
    }

    /// Whether reading its objects may be billed, as a cloud's egress is.
    fn charges_for_reads(&self) -> bool {
        self.capabilities().locality == Locality::Remote
    }

    /// Fails with `InvalidName` if the store can never hold this key. Makes no request.
    fn check_name(&self, key: &Key) -> Result<()>;

    /// What the store keeps under this name in [`Metadata::user`], if it is one of its own.
    fn meaning_of(&self, _name: &str) -> Option<Meaning> {
        None
    }

    /// Whether the store's settings name a customer's key for every write.
    fn has_key_setting(&self) -> bool {
        false
    }

    /// Every storage class that a write may name, in any letter case. Empty if they are not known.
    fn storage_classes(&self) -> &'static [&'static str] {
        &[]
    }

    /// One of this store's versions as users know it, such as an ETag. Safe to print.
    fn show_version(&self, version: &Version) -> String {
        Key::copy_from(version.as_bytes()).to_string()
    }

    /// What the store will not tell, or not to these credentials, is unknown and no error.
    async fn settings(&self) -> Result<StoreSettings> {
        Ok(StoreSettings::default())
    }

    /// Whether each [`Version`] is a generation in decimal digits, as a manifest may name it.
    fn has_generations(&self) -> bool {
        false
    }

    /// Lists `range` in byte order. Makes no request itself. Many listers run at once, and each
    /// must cost little more than the entries that it returns, wherever it starts.
    fn list(&self, range: KeyRange) -> Box<dyn Lister>;

    /// Looks one key up, byte for byte, with every checksum that the store holds.
    async fn stat(&self, key: &Key) -> Result<Option<Head>>;

    /// The entries, in order, of those of the sorted `keys` that exist, as a listing shows them.
    /// A local store overrides this to answer in one trip to its threads.
    async fn look_up(&self, keys: &[Key]) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        for key in keys {
            found.extend(self.stat(key).await?.map(|head| head.entry));
        }
        Ok(found)
    }

    /// Reads the stored bytes of exactly `entry`'s version: all of them, or a non-empty `range`.
    /// Fails with `Changed` or `NotFound`, here or from the stream, if it is any other version.
    async fn read(&self, entry: &Entry, range: Option<Range<u64>>) -> Result<Reading>;

    /// The length of part `number` (from 1) of an object that has a [`Head::parts_digest`], or
    /// `None` if the store does not tell.
    async fn part_size(&self, _entry: &Entry, _number: u32) -> Result<Option<u64>> {
        Ok(None)
    }

    /// The grants on `entry`, for [`crate::ObjectAttributes::acl`].
    async fn acl(&self, _entry: &Entry) -> Result<Option<String>> {
        Ok(None)
    }

    async fn tags(&self, _entry: &Entry) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// Asks for an archived object to be made readable, for `days` where the store limits that.
    /// A restore that is already under way is no error.
    async fn restore(&self, _entry: &Entry, _days: u32) -> Result<()> {
        Err(ErrorKind::Unsupported.because("this store has no archive to restore from"))
    }

    /// Writes a whole object, atomically. `checksums` are those of `body`, and hold a CRC from
    /// [`Capabilities::crcs`]; the store has the bytes checked against one, or computes its own.
    /// In a tree, an empty body under a key that ends in `/` makes that folder or updates its
    /// attributes, whatever the condition.
    async fn put(&self, target: &Target, body: &[Chunk], checksums: &Checksums) -> Result<Commit>;

    /// Starts an object of `size` bytes that arrives in parts, and is to be stored with `crc`.
    async fn begin_upload(
        &self,
        target: &Target,
        size: u64,
        crc: Algorithm,
    ) -> Result<Box<dyn Upload>>;

    /// Takes up the upload of a dead run, by its [`Upload::token`] and what it began with. `None` if
    /// it is gone, or began under other settings of the store.
    async fn resume_upload(
        &self,
        _target: &Target,
        _size: u64,
        _crc: Algorithm,
        _token: &str,
    ) -> Result<Option<Resumed>> {
        Ok(None)
    }

    /// Discards an upload of a dead run, by its [`Upload::token`]. One that is gone is no error.
    async fn abandon_upload(&self, _key: &Key, _token: &str) -> Result<()> {
        Ok(())
    }

    /// Whether [`Self::copy_from`] and [`Upload::copy_part`] may work with this source.
    fn can_copy_from(&self, _source: &dyn Store) -> bool {
        false
    }

    /// False if there is no [`Upload::copy_part`], and [`Self::copy_from`] takes any size instead.
    fn copies_in_parts(&self) -> bool {
        true
    }

    /// Whether [`Self::copy_from`] takes `entry` whole and reports a digest of the bytes that it
    /// copied, although the store's other digests are only claimed.
    fn checks_copy_of(&self, _entry: &Entry) -> bool {
        false
    }

    /// Copies `entry`'s version and its metadata inside the store. Of `target.metadata`, only
    /// `object` is used, and it replaces the source's.
    /// `Unsupported` tells the engine to carry the bytes itself. If the store does not say which
    /// condition failed, the error is `Changed`.
    async fn copy_from(
        &self,
        _source: &dyn Store,
        _entry: &Entry,
        _target: &Target,
    ) -> Result<Written> {
        Err(no_server_side_copy())
    }

    /// Deletes up to [`PAGE_SIZE`] objects, in order, with one outcome for each. A missing object
    /// is no error. In a tree, a folder goes only if it is empty, whatever its version; otherwise
    /// its outcome is `Changed`.
    async fn delete(&self, deletions: &[Deletion]) -> Result<Vec<Result<()>>>;

    /// Makes existing objects durable, whoever wrote them.
    async fn flush(&self, _keys: &[Key]) -> Result<()> {
        Ok(())
    }

    /// Readies the store for writing: makes a missing root folder, and removes the temporary files
    /// of dead runs, never of live ones, nor those that [`Upload::keep`] asked for within a week.
    /// Costs next to nothing when there are none.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for writes under way, also those whose futures were dropped, and removes this
    /// store's own temporary files. The store can be prepared and written again afterwards.
    async fn close(&self) -> Result<()> {
        Ok(())
    }

    /// Lets go of descriptors and threads until the next call, so that thousands can wait their turn.
    fn rest(&self) {}
}

#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The kind of store, as users call it: `S3`, `GCS`. Storage classes, keys and ACLs mean
    /// something only within one family.
    pub family: &'static str,
    /// False for a store that can only be a source, and not of a move.
    pub writable: bool,
    /// The attributes that its objects can have, and those that a write can give them.
    pub reports: &'static [Attribute],
    pub keeps: &'static [Attribute],
    pub digests: Assurance,
    /// Whether every read, whole or ranged, fails unless it gives the stored bytes, even of an
    /// object that has no digest.
    pub checks_reads: bool,
    pub layout: Layout,
    pub locality: Locality,
    /// The CRCs that a write can be checked and stored with, the preferred one first. Never empty.
    pub crcs: &'static [Algorithm],
    pub parts: PartLimits,
    pub max_object_size: u64,
    /// Whether [`Store::delete`] is known to honour versions. If not, the engine looks again first.
    pub conditional_delete: bool,
}

/// Who stands behind [`Entry::checksums`] and [`Head::parts_digest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assurance {
    /// The store computed them from the bytes that it holds.
    Computed,
    /// Whoever wrote the object said so, and the store may never have checked.
    Claimed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Keys are only names: `a` and `a/b` can both exist.
    Flat,
    /// Real folders, each listed before its entries. The root is not listed.
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locality {
    /// A mounted file system: reads cost no fee, no digests are stored, and versions rest on
    /// timestamps, which tell two writes apart only if they are some time apart.
    Local,
    Remote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartLimits {
    /// Applies to every part but the last.
    pub min_size: u64,
    pub max_size: u64,
    pub max_count: u32,
}

#[async_trait]
pub trait Lister: Send {
    /// The next page. After an error or a dropped future, the next call asks for the same page.
    async fn next_page(&mut self) -> Result<Page>;

    /// Whether a store that does not page has sent more than a page, which another lister would
    /// have it send again.
    fn has_surplus(&self) -> bool {
        false
    }
}

#[derive(Debug, Default)]
pub struct Page {
    /// Only keys in the range. May be empty although more follow.
    pub entries: Vec<Entry>,
    /// False only when the range has certainly been listed to its end.
    pub more: bool,
}

pub struct Reading {
    /// For a ranged read, only `entry.size` and `entry.version` need be filled in.
    pub head: Head,
    /// Read lazily, at most 1 MiB of data a chunk. The read is good only if the stream ends
    /// without an error.
    pub chunks: Chunks,
}

/// Where and how to write.
#[derive(Clone, Debug)]
pub struct Target {
    pub key: Key,
    pub condition: Condition,
    pub metadata: Metadata,
}

/// What a write expects to find under its key. If it finds anything else, it fails with `Conflict`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Absent,
    Version(Version),
}

/// A write whose bytes the store has taken. It resolves when the object is durable under its name.
///
/// A file system commits in batches, so the engine frees the bytes and starts more writes first.
/// Dropping it leaves open whether the object appears.
pub type Commit = BoxFuture<'static, Result<Written>>;

#[derive(Clone, Debug, Default)]
pub struct Written {
    pub version: Version,
    pub tag: Option<ContentTag>,
    /// The whole-object digests that the store reported.
    pub checksums: Checksums,
}

/// A large object on its way in. Nothing shows under its key until it is completed.
#[async_trait]
pub trait Upload: Send + Sync {
    fn part_check(&self) -> PartCheck;

    /// What [`Store::resume_upload`] and [`Store::abandon_upload`] need after a crash. It is
    /// stored, so it must be of no use without credentials.
    fn token(&self) -> Option<&str>;

    /// Whether its parts go away by themselves after a crash that leaves nobody its token.
    fn lapses(&self) -> bool {
        false
    }

    /// Its token has been stored. From now on it outlives [`Store::close`] and [`Store::prepare`].
    async fn keep(&self) -> Result<()> {
        Ok(())
    }

    /// Parts arrive at once and in any order. One that is sent again replaces the earlier attempt.
    async fn put_part(&self, part: Part) -> Result<()>;

    /// More parts at once than this would only queue, and take memory. At least one.
    fn parts_wanted(&self) -> usize {
        usize::MAX
    }

    /// Fills a part from `range` of `entry`'s version, inside the store, and returns the digests
    /// that the store vouches for. Errors are those of [`Store::copy_from`].
    async fn copy_part(
        &self,
        _number: u32,
        _source: &dyn Store,
        _entry: &Entry,
        _range: Range<u64>,
    ) -> Result<Checksums> {
        Err(no_server_side_copy())
    }

    /// `crc` is the whole object's, in the algorithm that the upload began with. It is unknown
    /// only after parts were copied by a store that reports no CRC.
    async fn complete(&self, crc: Option<Digest>) -> Result<Commit>;

    async fn abort(&self) -> Result<()>;
}

pub struct Resumed {
    pub upload: Box<dyn Upload>,
    /// These count as sent. Each may still be replaced.
    pub parts: Vec<HeldPart>,
    /// Only from a store that can read an unfinished upload, and at no fee.
    pub read_back: Option<ReadBack>,
}

/// Reads a range of the parts that an upload holds.
pub type ReadBack = Box<dyn Fn(Range<u64>) -> Chunks + Send + Sync>;

impl Resumed {
    pub fn new(upload: impl Upload + 'static, parts: Vec<HeldPart>) -> Self {
        Self { upload: Box::new(upload), parts, read_back: None }
    }
}

/// A part that the store has just been seen to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldPart {
    pub number: u32,
    pub len: u64,
    /// Of the bytes held, so a match proves them. One that rests on an ETag may match nothing.
    pub digest: Option<Digest>,
}

/// The digest that a store checks each part with, and when it must have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartCheck {
    None,
    Before(Algorithm),
    After(Algorithm),
}

/// Deletes `key` if it still is `version`; otherwise the outcome is `Changed`.
#[derive(Clone, Debug)]
pub struct Deletion {
    pub key: Key,
    pub version: Version,
}

fn no_server_side_copy() -> crate::Error {
    ErrorKind::Unsupported.because("this store has no server-side copy")
}
