//! Which keys a tree can hold, and the names that it keeps for itself.
//!
//! A folder's path ends in `/`, and the root's is empty.

use sealift_core::{Error, ErrorKind, Result};

/// The folder under the root that holds the journals of runs that are writing.
pub const JOURNALS: &str = ".sealift-tmp";
const TEMPORARY_PREFIX: &str = ".sealift-";
const MAX_NAME_LEN: usize = 255;
/// Leaves room for a temporary name within `PATH_MAX`.
const MAX_KEY_LEN: usize = 4000;

pub fn temporary(attempt: u64, number: u64) -> String {
    format!("{TEMPORARY_PREFIX}{attempt:016x}-{number:x}")
}

/// The attempt that a temporary name belongs to.
pub fn attempt_of(name: &[u8]) -> Option<u64> {
    let (attempt, rest) = name.strip_prefix(TEMPORARY_PREFIX.as_bytes())?.split_at_checked(16)?;
    parse_hex(rest.strip_prefix(b"-")?).and(parse_hex(attempt))
}

pub fn parse_hex(digits: &[u8]) -> Option<u64> {
    let digits = digits.iter().all(u8::is_ascii_hexdigit).then_some(digits)?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Reserved at any depth, because another run's root may lie inside ours.
pub fn is_reserved(name: &[u8]) -> bool {
    name == JOURNALS.as_bytes() || attempt_of(name).is_some()
}

/// Whether a key may be written.
pub fn check(key: &[u8]) -> Result<()> {
    check_path(key)?;
    if components(key).any(|name| name.len() > MAX_NAME_LEN) {
        return Err(invalid(format!("a file's or folder's name is over {MAX_NAME_LEN} bytes")));
    }
    Ok(())
}

/// Whether a key may exist. Some file systems list names that are longer than others can hold.
pub fn check_path(key: &[u8]) -> Result<()> {
    check_len(key)?;
    components(key).try_for_each(|name| match name {
        b"" => Err(invalid("a path cannot be empty, start with a slash or have two in a row")),
        b"." | b".." => Err(invalid("a file or folder cannot be called . or ..")),
        _ if name.contains(&0) => Err(invalid("a file's name cannot hold a NUL byte")),
        _ if is_reserved(name) => Err(invalid("the name is reserved for temporary files")),
        _ => Ok(()),
    })
}

pub fn check_len(key: &[u8]) -> Result<()> {
    if key.len() > MAX_KEY_LEN {
        return Err(invalid(format!("the path below the root is over {MAX_KEY_LEN} bytes")));
    }
    Ok(())
}

pub fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    without_slash(path).split(|&byte| byte == b'/')
}

pub fn without_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}

/// The folder that holds a file or folder, and its bare name there.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let path = without_slash(path);
    path.split_at(folder_part(path).len())
}

/// Everything up to and including the last slash.
pub fn folder_part(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)]
}

/// The name of the folder that a relative key lies in, or else the key.
pub fn first_step(key: &[u8]) -> &[u8] {
    key.split_inclusive(|&byte| byte == b'/').next().unwrap_or(key)
}

/// A folder, then each one above it, up to the root.
pub fn upwards(folder: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| split(folder).0))
}

pub fn folder_with_bytes() -> Error {
    invalid("a name that ends in a slash is a folder here, and cannot hold the object's bytes")
}

fn invalid(reason: impl Into<String>) -> Error {
    ErrorKind::InvalidName.because(reason)
}
