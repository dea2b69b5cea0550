//! Removing files of a known version, and empty folders.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{AtFlags, unlinkat};
use rustix::io::Errno;
use sealift_core::{Deletion, ErrorKind, Result};

use super::root::FOLDER_HANDLE;
use super::status::{Status, present};
use super::{Tree, names};

pub fn delete(tree: &Tree, deletions: &[Deletion]) -> Result<Vec<Result<()>>> {
    tree.root.exists()?;
    let mut outcomes = Vec::with_capacity(deletions.len());
    for neighbours in deletions.chunk_by(|a, b| names::split(&a.key).0 == names::split(&b.key).0) {
        let mut folder = None;
        outcomes.extend(neighbours.iter().map(|deletion| {
            if names::check_path(&deletion.key).is_err() {
                return Ok(());
            }
            let (path, name) = names::split(&deletion.key);
            if folder.is_none() {
                folder = present(tree.root.open(path, FOLDER_HANDLE))?;
            }
            match &folder {
                None => Ok(()),
                Some(folder) if deletion.key.names_folder() => delete_folder(folder.as_fd(), name),
                Some(folder) => delete_file(tree, folder.as_fd(), name, deletion),
            }
        }));
    }
    Ok(outcomes)
}

fn delete_folder(parent: BorrowedFd, name: &[u8]) -> Result<()> {
    match unlinkat(parent, name, AtFlags::REMOVEDIR) {
        Err(Errno::NOTEMPTY | Errno::EXIST) => {
            Err(ErrorKind::Changed.because("the folder is not empty"))
        }
        outcome => present(outcome).map(drop),
    }
}

fn delete_file(tree: &Tree, folder: BorrowedFd, name: &[u8], deletion: &Deletion) -> Result<()> {
    let found = present(Status::at(folder, name))?;
    let Some(file) = found.filter(|found| !found.is_folder()) else { return Ok(()) };
    if !tree.hard_links.is_version(&file, &deletion.version) {
        return Err(ErrorKind::Changed.because("the file has changed since it was listed"));
    }
    let unlink = || unlinkat(folder, name, AtFlags::empty());
    present(tree.hard_links.removing(folder, name, &file, unlink)).map(drop)
}
