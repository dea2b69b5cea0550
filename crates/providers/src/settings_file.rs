//! Small text files that users write by hand.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_LEN: u64 = 4 << 20;

/// The file's text without a byte order mark.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_LEN + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_LEN {
        return Err(io::Error::other("it is over 4 MiB, too large for a file of settings"));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
