//! The record of the folders in which an attempt has made temporary files.
//!
//! Its writer keeps it locked. The lock ends with the process, however that ends, and whoever can
//! take it then cleans up.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, FileType, FlockOperation, Mode, OFlags, flock, mkdirat, unlinkat};
use rustix::io::{Errno, retry_on_intr};
use sealift_core::Result;

use super::names::{self, JOURNALS};
use super::platform;
use super::root::{FOLDER, FOLDER_HANDLE, Root};
use super::status::{Status, present};

/// How often to try when other runs keep removing the journals' folder.
const TRIES: usize = 20;

/// Holds the paths of folders, each with a slash in front, between NULs.
pub struct Journal {
    file: File,
    attempt: u64,
}

fn name(attempt: u64) -> String {
    format!("{attempt:016x}")
}

fn path(attempt: u64) -> Vec<u8> {
    format!("{JOURNALS}/{}", name(attempt)).into_bytes()
}

impl Journal {
    pub fn create(root: &Root, attempt: u64) -> Result<Self, Errno> {
        let top = root.open(b"", FOLDER_HANDLE)?;
        for _ in 0..TRIES {
            match mkdirat(&top, JOURNALS, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno),
            }
            let how = OFlags::RDWR | OFlags::APPEND | OFlags::CREATE | OFlags::EXCL;
            let file = match root.open_with_mode(&path(attempt), how, Mode::from_raw_mode(0o600)) {
                Err(Errno::NOENT) => continue,
                file => file?,
            };
            // Where locks do not work, no other run can take this one either.
            let _ = retry_on_intr(|| flock(&file, FlockOperation::LockExclusive));
            // Until it was locked, it looked like a dead run's.
            if Status::of(&file)?.links > 0 {
                return Ok(Self { file: file.into(), attempt });
            }
        }
        Err(Errno::NOENT)
    }

    fn take_over(root: &Root, attempt: u64) -> Option<Self> {
        let file = root.open(&path(attempt), OFlags::RDWR | OFlags::NONBLOCK).ok()?;
        flock(&file, FlockOperation::NonBlockingLockExclusive).ok()?;
        let status = Status::of(&file).ok()?;
        let is_journal = status.links > 0 && status.file_type == FileType::RegularFile;
        is_journal.then(|| Self { file: file.into(), attempt })
    }

    pub fn record(&mut self, folder: &[u8]) -> Result<()> {
        // The NUL in front ends whatever a failed write left.
        let record = [b"\0/", folder, b"\0"].concat();
        Ok(self.file.write_all(&record)?)
    }

    /// Removes the attempt's temporary files, as many as it can.
    fn sweep(&mut self, root: &Root) -> Result<()> {
        self.file.rewind()?;
        let mut outcome = Ok(());
        for record in BufReader::new(&self.file).split(0) {
            if let Some(folder) = record?.strip_prefix(b"/") {
                outcome = outcome.and(sweep_folder(root, folder, self.attempt));
            }
        }
        outcome
    }

    pub fn remove(self, root: &Root) -> Result<()> {
        if let Some(journals) = present(root.open(JOURNALS.as_bytes(), FOLDER_HANDLE))? {
            present(unlinkat(journals, name(self.attempt), AtFlags::empty()))?;
        }
        // NFS keeps an unlinked file in its folder while it is open.
        drop(self.file);
        remove_folder_if_empty(root);
        Ok(())
    }
}

pub fn sweep_folder(root: &Root, path: &[u8], attempt: u64) -> Result<()> {
    let Some(folder) = present(root.open(path, FOLDER))? else { return Ok(()) };
    platform::read_folder(folder.as_fd(), |name, _| {
        if names::attempt_of(name.to_bytes()) == Some(attempt) {
            present(unlinkat(&folder, name, AtFlags::empty()))?;
        }
        Ok(true)
    })
}

/// What cannot be removed keeps its journal for a later run, and does not stop this one.
pub fn clean_up_after_the_dead(root: &Root) {
    let Ok(journals) = root.open(JOURNALS.as_bytes(), FOLDER) else { return };
    let _ = platform::read_folder(journals.as_fd(), |name, _| {
        let attempt = names::parse_hex(name.to_bytes());
        if let Some(mut journal) = attempt.and_then(|attempt| Journal::take_over(root, attempt)) {
            let _ = journal.sweep(root).and_then(|()| journal.remove(root));
        }
        Ok(true)
    });
    remove_folder_if_empty(root);
}

fn remove_folder_if_empty(root: &Root) {
    let _ =
        root.open(b"", FOLDER_HANDLE).and_then(|top| unlinkat(top, JOURNALS, AtFlags::REMOVEDIR));
}
