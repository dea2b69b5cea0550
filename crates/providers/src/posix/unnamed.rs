//! New files that have no name until they are linked into place.
//!
//! This spares the folder a temporary entry, which is a quarter of a small file's cost, and a
//! crash leaves nothing behind. But each such file stays open until its batch is synced, so
//! temporary names take over whenever descriptors run short.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Once};

use rustix::fs::Mode;
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::process::{Resource, getrlimit};
use sealift_core::{ErrorKind, Result, Version};

use super::renaming::{overtaken, refusal};
use super::root::Root;
use super::status::{Stamp, Status, classify};
use super::{Tree, platform};

const MAX_OPEN: u64 = 12_000;
/// Of the descriptors beyond these, the process's unnamed files take at most half.
const RESERVED_DESCRIPTORS: u64 = 2048;

static ALLOWED: LazyLock<usize> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let allowed = MAX_OPEN.min(limit.saturating_sub(RESERVED_DESCRIPTORS) / 2);
    if platform::can_link_unnamed() { allowed as usize } else { 0 }
});
static OPEN: AtomicUsize = AtomicUsize::new(0);
/// Set when a security policy turns out to forbid linking.
static FORBIDDEN: AtomicBool = AtomicBool::new(false);

pub struct Unnamed {
    pub file: File,
    _share: Share,
}

struct Share;

impl Share {
    fn take() -> Option<Self> {
        let share = Self;
        (OPEN.fetch_add(1, Relaxed) < *ALLOWED && !FORBIDDEN.load(Relaxed)).then_some(share)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

impl Unnamed {
    /// `None` if the file needs a temporary name after all.
    pub fn create(root: &Root, folder: &[u8], mode: Mode) -> Option<Self> {
        let share = Share::take()?;
        let file = root.open_with_mode(folder, platform::UNNAMED, mode).ok()?;
        // Each time the table of descriptors grows, all threads stall. This grows it once.
        static GROW: Once = Once::new();
        GROW.call_once(|| drop(fcntl_dupfd_cloexec(&file, *ALLOWED as i32)));
        Some(Self { file: file.into(), _share: share })
    }

    /// Gives the file, which was left as `stamp`, a name that is not taken.
    pub fn link(
        &self,
        tree: &Tree,
        folder: BorrowedFd,
        name: &[u8],
        stamp: Stamp,
    ) -> Result<Version> {
        match platform::link_unnamed(self.file.as_fd(), folder, name) {
            Ok(()) => {}
            Err(Errno::NOENT | Errno::PERM | Errno::ACCESS | Errno::XDEV) => {
                FORBIDDEN.store(true, Relaxed);
                return Err(ErrorKind::Transient.because("the new file could not be linked"));
            }
            Err(errno) => return Err(refusal(tree, folder, name, errno)),
        }
        let now = Status::of(&self.file).map_err(classify)?.stamp;
        now.has_content_of(&stamp).then(|| now.version()).ok_or_else(overtaken)
    }
}
