//! Memory for the chunks of large files, used again because fresh pages cost a fault each.

use std::ops::Range;

use parking_lot::Mutex;

/// Small enough to be hashed and sent while it is still in the core's cache.
pub const CHUNK_SIZE: u64 = 256 << 10;
/// Some processors copy several times slower between pages and memory that is not aligned alike.
const ALIGNMENT: usize = 4096;
const MAX_SPARE: usize = 64;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// [`CHUNK_SIZE`] bytes, of any content.
pub struct Buffer(Vec<u8>);

impl Buffer {
    pub fn take() -> Self {
        let spare = SPARE.lock().pop();
        Self(spare.unwrap_or_else(|| vec![0; CHUNK_SIZE as usize + ALIGNMENT]))
    }

    fn aligned(&self) -> Range<usize> {
        let start = self.0.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        start..start + CHUNK_SIZE as usize
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.0[self.aligned()]
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        let aligned = self.aligned();
        &mut self.0[aligned]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut spare = SPARE.lock();
        if spare.len() < MAX_SPARE {
            spare.push(std::mem::take(&mut self.0));
        }
    }
}
