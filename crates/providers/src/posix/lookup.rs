//! Looking keys up byte for byte, also where the file system takes `A` for `a`.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use sealift_core::{Entry, Head, Key, Kind, Result};

use super::root::{FOLDER, FOLDER_HANDLE};
use super::status::{Status, classify, present, unreadable};
use super::{Calls, Tree, folders, names, platform};

pub fn entries(tree: &Tree, keys: Vec<Key>) -> Result<Vec<Entry>> {
    let mut finder = Finder::new(tree)?;
    let entry = |key: Key| match finder.head(&key) {
        Ok(head) => head.map(|head| head.entry),
        Err(error) => Some(unreadable(key, error)),
    };
    Ok(keys.into_iter().filter_map(entry).collect())
}

/// Keeps the last key's folder open for the next.
pub struct Finder<'a> {
    tree: &'a Tree,
    last: Option<Folder>,
}

impl<'a> Finder<'a> {
    pub fn new(tree: &'a Tree) -> Result<Self> {
        tree.root.exists()?;
        Ok(Self { tree, last: None })
    }

    pub fn head(&mut self, key: &Key) -> Result<Option<Head>> {
        let Some(status) = self.find(key)? else { return Ok(None) };
        let mut head = status.head(key.clone());
        if status.is_folder() {
            let opened = self.tree.root.open_to_read(key, FOLDER);
            let Some(folder) = present(opened)? else { return Ok(None) };
            if folders::is_empty(folder)? {
                head.entry.kind = Kind::EmptyFolder;
            }
        }
        Ok(Some(head))
    }

    pub fn has_folder(&mut self, path: &[u8]) -> Result<bool> {
        Ok(self.find(path)?.is_some())
    }

    fn find(&mut self, key: &[u8]) -> Result<Option<Status>> {
        if names::check_path(key).is_err() {
            return Ok(None);
        }
        let (tree, (path, _)) = (self.tree, names::split(key));
        match self.descend(path)? {
            Some(folder) => folder.find(tree, &key[path.len()..]),
            None => Ok(None),
        }
    }

    fn descend(&mut self, path: &[u8]) -> Result<Option<&Folder>> {
        let start = match self.last.take().filter(|last| path.starts_with(&last.path)) {
            Some(last) => Some(last),
            None => Folder::open(self.tree, b"")?,
        };
        let Some(start) = start else { return Ok(None) };
        let folder = self.last.insert(start);
        for step in path[folder.path.len()..].split_inclusive(|&byte| byte == b'/') {
            let Some(inner) = folder.enter(self.tree, step)? else { return Ok(None) };
            *folder = inner;
        }
        Ok(Some(folder))
    }
}

pub struct Folder {
    pub handle: OwnedFd,
    path: Vec<u8>,
    matches_exactly: bool,
}

impl Folder {
    /// Takes `path` to be spelt as it is stored.
    pub fn open(tree: &Tree, path: &[u8]) -> Result<Option<Self>> {
        Self::new(tree, path.to_vec(), |how| tree.root.open(path, how))
    }

    fn new(
        tree: &Tree,
        path: Vec<u8>,
        open: impl Fn(OFlags) -> Result<OwnedFd, Errno>,
    ) -> Result<Option<Self>> {
        let opened = match open(FOLDER) {
            Err(Errno::ACCESS) => open(FOLDER_HANDLE),
            opened => opened,
        };
        Ok(present(opened)?.map(|handle| {
            let matches_exactly =
                tree.root.calls == Calls::Native && platform::matches_names_exactly(handle.as_fd());
            Self { handle, path, matches_exactly }
        }))
    }

    fn enter(&self, tree: &Tree, step: &[u8]) -> Result<Option<Self>> {
        if self.find(tree, step)?.is_none() {
            return Ok(None);
        }
        Self::new(tree, [&self.path, step].concat(), |how| {
            let how = how | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            openat(&self.handle, names::without_slash(step), how, Mode::empty())
        })
    }

    /// `name` ends in `/` if it is to be a folder's.
    pub fn find(&self, tree: &Tree, name: &[u8]) -> Result<Option<Status>> {
        let bare = names::without_slash(name);
        let status = match Status::at(&self.handle, bare) {
            Err(Errno::NAMETOOLONG | Errno::ILSEQ) => None,
            status => present(status)?,
        };
        let Some(status) = status.filter(|status| status.is_folder() == name.ends_with(b"/"))
        else {
            return Ok(None);
        };
        if self.matches_exactly || bare.is_ascii() && !self.answers_to_other_case(bare) {
            return Ok(Some(status));
        }
        let folder = tree.root.open_to_read(&self.path, FOLDER).map_err(classify)?;
        let folder_status = Status::of(&folder).map_err(classify)?;
        Ok(tree.folders.holds(&self.path, folder.as_fd(), &folder_status, name)?.then_some(status))
    }

    fn answers_to_other_case(&self, name: &[u8]) -> bool {
        let mut other = name.to_vec();
        let Some(letter) = other.iter_mut().find(|byte| byte.is_ascii_alphabetic()) else {
            return false;
        };
        *letter ^= b'a' ^ b'A';
        Status::at(&self.handle, &other).err() != Some(Errno::NOENT)
    }
}
