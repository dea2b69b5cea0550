//! Notes of unfinished uploads, so that a later run can discard the parts of a killed one.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, test_kill_process};
use sealift_core::{Entry, ErrorKind, Key, Result};
use serde::{Deserialize, Serialize};

use crate::flow::Side;
use crate::state::State;

const FOLDER: &str = "uploads/";
const FORMAT: u32 = 1;
/// Whether a process on another host lives cannot be told. No upload takes this long.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    key_hex: String,
    token: String,
    owner: Owner,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Owner {
    /// The host and its process namespace: where `pid` has its meaning.
    host: String,
    pid: u32,
    /// Tells this process from an earlier one that had its id.
    nonce: u64,
}

static THIS_PROCESS: LazyLock<Owner> = LazyLock::new(|| {
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    let host =
        format!("{} {}", rustix::system::uname().nodename().to_string_lossy(), namespace.display());
    Owner { host, pid: std::process::id(), nonce: fastrand::u64(..) }
});

impl Owner {
    fn is_dead(&self, noted: Timestamp) -> bool {
        let is_gone = |pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH);
        let dead_here = if self.pid == THIS_PROCESS.pid {
            self.nonce != THIS_PROCESS.nonce
        } else {
            self.pid.try_into().ok().and_then(Pid::from_raw).is_some_and(is_gone)
        };
        (self.host == THIS_PROCESS.host && dead_here)
            || Timestamp::now().duration_since(noted) > ABANDONED_AFTER
    }
}

/// Notes an upload. The note is to be deleted when the upload is completed or aborted.
pub(crate) async fn note(state: &State, key: &Key, token: &str) -> Result<Entry> {
    let (key_hex, token) = (const_hex::encode(&**key), token.to_owned());
    let note = Note { format: FORMAT, key_hex, token, owner: THIS_PROCESS.clone() };
    let json = serde_json::to_vec(&note).map_err(std::io::Error::from)?;
    state.write(&format!("{FOLDER}{:032x}.json", fastrand::u128(..)), json).await
}

pub(crate) async fn abandon_dead(state: &State, sink: &Side) -> Result<()> {
    for file in state.list(FOLDER).await? {
        match abandon_if_dead(state, sink, &file).await {
            // A sink that is away would fail for each of the others too, and slowly.
            Err(error) if matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Cancelled) => {
                return Err(error);
            }
            Err(error) => tracing::debug!("cannot act on {}: {error}", file.key),
            Ok(()) => {}
        }
    }
    Ok(())
}

async fn abandon_if_dead(state: &State, sink: &Side, file: &Entry) -> Result<()> {
    let json = state.read(file, 0..file.size).await?;
    if let Ok(note) = serde_json::from_slice::<Note>(&json)
        && note.format == FORMAT
        && note.owner.is_dead(file.changed)
        && let Ok(key) = const_hex::decode(&note.key_hex).map(Key::from)
    {
        sink.call(|| sink.store.abandon_upload(&key, &note.token)).await?;
        state.delete([file]).await?;
    }
    Ok(())
}
