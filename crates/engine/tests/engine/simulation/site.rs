//! One end of a simulated transfer, and the random edits that it gets.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use jiff::Timestamp;
use sealift_core::{Algorithm, Key, PartCheck, PartLimits, Store};
use sealift_providers::Role;
use sealift_providers::posix::PosixStore;
use sealift_testkit::{Digests, MemoryOptions, MemoryStore, Origin};
use tempfile::TempDir;

use crate::harness::{Contents, noise};

pub const WATERSHED: Timestamp = Timestamp::constant(1_500_000_000, 0);

pub enum Site {
    Bucket(Arc<MemoryStore>),
    Folder(TempDir),
}

impl Site {
    pub fn open(&self, role: Role) -> Arc<dyn Store> {
        match self {
            Self::Bucket(bucket) => bucket.clone(),
            Self::Folder(folder) => PosixStore::open(folder.path(), role).unwrap(),
        }
    }

    pub fn bucket(&self) -> Option<&Arc<MemoryStore>> {
        if let Self::Bucket(bucket) = self { Some(bucket) } else { None }
    }

    pub fn contents(&self) -> Contents {
        match self {
            Self::Bucket(bucket) => bucket.contents(),
            Self::Folder(folder) => files_in(folder.path()),
        }
    }

    pub fn write(&self, key: &Key, body: Bytes, random: &mut Rng) {
        let written = modified(&body);
        match self {
            Self::Bucket(bucket) => {
                let (mut left, mut part_sizes) = (body.len() as u64, Vec::new());
                let in_parts = random.u8(..3) == 0;
                while in_parts && left > 0 {
                    let size = random.u64(8..60).min(left);
                    part_sizes.push(size);
                    left -= size;
                }
                let origin = Origin { part_sizes, written: Some(written), ..Origin::default() };
                bucket.insert_with(key.clone(), body, origin);
            }
            Self::Folder(folder) => {
                let path = folder.path().join(key.as_str().unwrap());
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                // A new inode, since edits here follow each other faster than the clock ticks.
                let mut file = tempfile::NamedTempFile::new_in(folder.path()).unwrap();
                std::io::Write::write_all(&mut file, &body).unwrap();
                file.as_file().set_modified(written.into()).unwrap();
                file.persist(path).unwrap();
            }
        }
    }

    pub fn remove(&self, key: &Key) {
        match self {
            Self::Bucket(bucket) => drop(bucket.remove(key.clone())),
            Self::Folder(folder) => {
                fs::remove_file(folder.path().join(key.as_str().unwrap())).unwrap();
            }
        }
    }

    /// The model knows only objects, and an empty folder would become one in a bucket.
    pub fn remove_empty_folders(&self) {
        fn prune(folder: &Path) {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    prune(&path);
                    fs::remove_dir(path).ok();
                }
            }
        }
        if let Self::Folder(folder) = self {
            prune(folder.path());
        }
    }

    /// Adds objects, some like those of `other`, and changes, empties and deletes some.
    pub fn edit(&self, other: &Self, additions: usize, random: &mut Rng) {
        for (key, body) in self.contents() {
            match random.u8(..16) {
                0 => self.remove(&key),
                1 => self.write(&key, noise(body.len(), random.u64(..)), random),
                2 => self.write(&key, Bytes::new(), random),
                3 => self.write(&key, body, random),
                _ => {}
            }
        }
        let (theirs, flat) = (other.contents(), self.bucket().and(other.bucket()).is_some());
        for _ in 0..random.usize(..=additions) {
            let (key, body) = match random.choice(&theirs).filter(|_| random.u8(..3) == 0) {
                Some((key, body)) => (key.clone(), body.clone()),
                None => {
                    let longest = if random.u8(..4) == 0 { 150 } else { 8 };
                    (awkward_key(random, flat), noise(random.usize(..longest), random.u64(..)))
                }
            };
            self.write(&key, body, random);
        }
    }
}

/// An object's time follows from its content, so the model needs no record of it.
pub fn modified(body: &[u8]) -> Timestamp {
    let day = Duration::from_secs(86_400);
    if body.len().is_multiple_of(2) { WATERSHED - day } else { WATERSHED }
}

pub fn files_in(root: &Path) -> Contents {
    let (mut files, mut folders) = (Contents::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let key = path.strip_prefix(root).unwrap().to_str().unwrap();
                files.insert(key.into(), fs::read(&path).unwrap().into());
            }
        }
    }
    files
}

fn awkward_key(random: &mut Rng, flat: bool) -> Key {
    let mut folders = vec!["a/", "a/", "b/", "a-b/", "logs/", "é/", "A/"];
    let mut names =
        vec!["a.x", "a-b.x", "a b+%2F", "k.tmp", "q?#*", "\u{1}\n", "\"x,y\"", "😀", "～"];
    if flat {
        folders.extend(["/", "../", "./", "e\u{301}/"]);
        names.extend(["a", "b", "a/", "logs", "a\0", "\u{10ffff}"]);
    }
    let mut key: String = (0..random.u8(..3)).map(|_| *random.choice(&folders).unwrap()).collect();
    if random.bool() {
        key += &random.u8(..30).to_string();
    }
    (key + random.choice(names).unwrap()).into()
}

pub fn personality(random: &mut Rng) -> MemoryOptions {
    use Algorithm::{Crc32, Crc32c, Crc64Nvme, Md5};
    let part_checks: [fn(Algorithm) -> PartCheck; 4] =
        [PartCheck::After, PartCheck::Before, |_| PartCheck::Before(Md5), |_| PartCheck::None];
    let crcs: [&[Algorithm]; 3] = [&[Crc64Nvme, Crc32c, Crc32], &[Crc32c], &[Crc32]];
    let max_size = random.choice([30, 60, 5 << 30]).unwrap();
    MemoryOptions {
        page_size: random.choice([1, 2, 5, 20, 1000]).unwrap(),
        latency: Duration::from_millis(random.choice([0, 2, 10]).unwrap()),
        listing_latency: Duration::from_millis(random.choice([0, 2, 20]).unwrap()),
        crcs: random.choice(crcs).unwrap(),
        parts: PartLimits { min_size: random.u64(1..20), max_size, max_count: random.u32(5..9) },
        part_check: random.choice(part_checks).unwrap(),
        digests: random.choice([Digests::Crc, Digests::Md5, Digests::None]).unwrap(),
        listed_tags: random.bool(),
        listed_checksums: random.bool(),
        conditional_delete: random.bool(),
        server_side_copy: random.u8(..4) > 0,
        ..MemoryOptions::default()
    }
}
