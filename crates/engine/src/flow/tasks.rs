//! Background tasks whose end can be awaited, and whose panics cannot pass for success.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::FutureExt;
use sealift_core::{ErrorKind, Result};
use tokio_util::task::TaskTracker;

#[derive(Default)]
pub(crate) struct Tasks {
    tracker: TaskTracker,
    panicked: Arc<AtomicBool>,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let panicked = self.panicked.clone();
        let caught = AssertUnwindSafe(task).catch_unwind();
        self.tracker
            .spawn(caught.map(move |end| end.unwrap_or_else(|_| panicked.store(true, Relaxed))));
    }

    /// Waits for every task, also those that tasks spawn meanwhile.
    pub async fn wait(&self) -> Result<()> {
        self.tracker.close();
        self.tracker.wait().await;
        self.tracker.reopen();
        if self.panicked.load(Relaxed) {
            return Err(ErrorKind::Other.because("sealift hit an internal error; please report it"));
        }
        Ok(())
    }
}
