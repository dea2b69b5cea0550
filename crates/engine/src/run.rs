//! What all tasks of one transfer share.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, OnceLock};

use sealift_core::{Assurance, Digest, Entry, Error, ErrorKind, Key, Version};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::backlog::Backlog;
use crate::delete::{Departures, Extras};
use crate::flow::{Flow, Side, Tasks};
use crate::ledger::Ledger;
use crate::overlap::AliasProbe;
use crate::receipts::{Attestation, Receipt, Receipts};
use crate::select::Selection;
use crate::state::State;
use crate::{Options, Outcome};

/// Why a transfer ended before it had done everything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The job is wrong or unsafe as given. The message says what to change.
    #[error("{0}")]
    Refused(String),
    /// Something failed that every further object would run into.
    #[error("{0}")]
    Failed(Error),
    #[error("interrupted")]
    Interrupted,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::Cancelled => Self::Interrupted,
            ErrorKind::InvalidInput | ErrorKind::MissingRoot => Self::Refused(error.message),
            _ => Self::Failed(error),
        }
    }
}

pub(crate) struct Run {
    pub options: Options,
    pub selection: Selection,
    pub source: Side,
    pub sink: Side,
    pub flow: Arc<Flow>,
    pub ledger: Arc<Ledger>,
    pub state: Option<State>,
    pub receipts: Option<Arc<Receipts>>,
    /// Server-side copies are tried while this is positive.
    pub refusals_left: AtomicI64,
    pub alias_probe: AliasProbe,

    pub jobs: Tasks,
    /// Bounds the jobs that exist, most of which only wait for a file system's batch.
    pub job_room: Arc<Semaphore>,
    /// Whatever the source listed, selected or not.
    pub source_entries: AtomicU64,
    /// Present in a mirror.
    pub extras: Option<Extras>,
    /// Present in a move.
    pub departures: Option<Departures>,
    /// In a mirror, copies that wait for a delete to make room.
    pub blocked: Backlog,
    pub may_defer: AtomicBool,
    /// Folders whose mode would lock us out, to be set last.
    pub locked_folders: Backlog,

    pub cancel: CancellationToken,
    pub stop: OnceLock<Stop>,
}

impl Run {
    /// What a match between the two sides' digests is worth.
    pub fn assurance(&self) -> Assurance {
        if self.source.digests_prove() && self.sink.digests_prove() {
            Assurance::Computed
        } else {
            Assurance::Claimed
        }
    }

    /// Ends the run. The first reason counts.
    pub fn halt(&self, stop: Stop) {
        self.stop.set(stop).ok();
        self.cancel.cancel();
    }

    /// Records a failure, and ends the run if no other object could succeed.
    pub fn fail<'a>(
        &self,
        key: &Key,
        size: u64,
        outcome: fn(&'a Error) -> Outcome<'a>,
        error: &'a Error,
    ) {
        match error.kind {
            ErrorKind::Cancelled => {}
            ErrorKind::Unauthenticated
            | ErrorKind::CredentialsExpired
            | ErrorKind::Unreachable
            | ErrorKind::MissingRoot => self.halt(error.clone().into()),
            ErrorKind::NoSpace => {
                let doing = format!("cannot write \"{key}\" to {}", self.sink.store.name());
                self.halt(error.clone().context(doing).into());
            }
            _ => self.ledger.record(key, size, outcome(error)),
        }
    }

    pub async fn attest(
        &self,
        source: &Entry,
        sink: &Version,
        attestation: Attestation,
        digest: Option<Digest>,
    ) {
        if let Some(receipts) = self.receipts.as_ref().filter(|_| !self.options.dry_run) {
            receipts.record(Receipt::new(source, sink, attestation, digest, &self.options)).await;
        }
    }
}
