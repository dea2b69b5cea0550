//! Removing one name of a file moves the ctime of all its names. This remembers which such moves
//! were ours, so that they do not pass for changes.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use sealift_core::Version;

use super::platform;
use super::status::{Stamp, Status, Time};

/// Between one and two times this many files are remembered. A forgotten one counts as changed.
const GENERATION: usize = 100_000;

#[derive(Default)]
pub struct HardLinks(Mutex<Spans>);

/// By device and inode: the first and last ctime between which only we changed a file.
#[derive(Default)]
struct Spans {
    recent: HashMap<(u64, u64), (Time, Time)>,
    older: HashMap<(u64, u64), (Time, Time)>,
}

impl Spans {
    fn of(&self, file: &Status) -> Option<(Time, Time)> {
        let id = (file.device, file.stamp.inode);
        self.recent.get(&id).or_else(|| self.older.get(&id)).copied()
    }
}

impl HardLinks {
    pub fn is_version(&self, file: &Status, version: &Version) -> bool {
        if file.stamp.version() == *version {
            return true;
        }
        let Some(changed) = Stamp::changed_in(version) else { return false };
        let spans_both = |(first, last)| {
            [changed, file.stamp.changed].iter().all(|at| (first..=last).contains(at))
        };
        Stamp { changed, ..file.stamp }.version() == *version
            && self.0.lock().of(file).is_some_and(spans_both)
    }

    /// Runs `remove`, which unlinks or replaces `name`.
    pub fn removing(
        &self,
        folder: BorrowedFd,
        name: &[u8],
        file: &Status,
        remove: impl FnOnce() -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        if file.links < 2 {
            return remove();
        }
        let how = platform::HANDLE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(handle) = openat(folder, name, how, Mode::empty()) else { return remove() };
        // Whoever sees the new ctime waits here until it is on record.
        let mut spans = self.0.lock();
        let before = Status::of(&handle)?;
        remove()?;
        if let Ok(after) = Status::of(&handle) {
            let unbroken = spans.of(&before).filter(|(_, last)| *last == before.stamp.changed);
            let first = unbroken.map_or(before.stamp.changed, |(first, _)| first);
            if spans.recent.len() >= GENERATION {
                spans.older = std::mem::take(&mut spans.recent);
            }
            spans.recent.insert((before.device, before.stamp.inode), (first, after.stamp.changed));
        }
        Ok(())
    }
}
