//! What a transfer is asked to do.

use std::sync::Arc;
use std::time::Duration;

use sealift_core::Store;

use crate::{Ceilings, Filters};

#[derive(Clone)]
pub struct Options {
    pub mode: Mode,
    pub overwrite: Overwrite,
    pub filters: Filters,
    pub manifest: Option<Manifest>,
    pub preserve: Preserve,
    /// Reads and decides, but changes nothing, not even the state.
    pub dry_run: bool,
    /// Replaces the delete guard's judgement with a plain limit.
    pub max_delete: Option<u64>,
    pub bytes_per_second: Option<u64>,
    pub ceilings: Ceilings,
    /// How long a request may make no real progress before it is tried again.
    pub stall_timeout: Duration,
    /// Where receipts are kept. Without it, every run proves everything afresh.
    pub state: Option<Arc<dyn Store>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            mode: Mode::Copy,
            overwrite: Overwrite::Different,
            filters: Filters::default(),
            manifest: None,
            preserve: Preserve::default(),
            dry_run: false,
            max_delete: None,
            bytes_per_second: None,
            ceilings: Ceilings::default(),
            stall_timeout: Duration::from_secs(60),
            state: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Copy,
    /// Copies, then deletes what only the sink has.
    Mirror,
    /// Copies, and deletes from the source what is proven to be in the sink.
    Move,
}

/// When an object that the sink already has is copied again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    /// Unless it is proven equal.
    Different,
    DifferentSize,
    Never,
    Always,
}

/// A CSV file whose first column names the objects to transfer.
#[derive(Clone)]
pub struct Manifest(pub Arc<dyn Store>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preserve {
    pub mode: bool,
    pub uid: bool,
    pub gid: bool,
    pub symlink: bool,
}

impl Preserve {
    pub(crate) fn permissions(self) -> bool {
        self.mode || self.uid || self.gid
    }

    pub(crate) fn anything(self) -> bool {
        self != Self::default()
    }
}
