//! The way of a request to the store and back: counts, latency and the hook.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sealift_core::{Key, Result};

use super::{Fault, MemoryStore, Op, Request, faults};

type Hook = Arc<dyn Fn(&Request) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
pub struct Traffic(Mutex<State>);

#[derive(Default)]
struct State {
    hook: Option<Hook>,
    counts: BTreeMap<Op, u64>,
    in_flight: usize,
    peak: usize,
}

struct InFlight<'a>(&'a Traffic);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.0.lock().in_flight -= 1;
    }
}

impl Traffic {
    pub fn set_hook(&self, hook: Option<Hook>) {
        self.0.lock().hook = hook;
    }

    pub fn counts(&self) -> BTreeMap<Op, u64> {
        self.0.lock().counts.clone()
    }

    pub fn peak(&self) -> usize {
        self.0.lock().peak
    }

    pub fn reset(&self) {
        let mut state = self.0.lock();
        state.counts.clear();
        state.peak = state.in_flight;
    }

    fn enter(&self) -> InFlight<'_> {
        let mut state = self.0.lock();
        state.in_flight += 1;
        state.peak = state.peak.max(state.in_flight);
        InFlight(self)
    }
}

impl MemoryStore {
    pub(super) async fn request<T>(
        &self,
        op: Op,
        key: &Key,
        effect: impl FnOnce(Option<Fault>) -> Result<T>,
    ) -> Result<T> {
        let _in_flight = self.shared.traffic.enter();
        let options = self.options();
        let one_way = if op == Op::List { options.listing_latency } else { options.latency } / 2;
        travel(one_way).await;
        let fault = self.arrive(op, key);
        if fault == Some(Fault::Hang) {
            std::future::pending::<()>().await;
        }
        let reply = faults::around(fault, || effect(fault));
        travel(one_way).await;
        reply
    }

    /// Counts the request and asks the hook, with no lock held.
    pub(super) fn arrive(&self, op: Op, key: &Key) -> Option<Fault> {
        let hook = {
            let mut state = self.shared.traffic.0.lock();
            *state.counts.entry(op).or_default() += 1;
            state.hook.clone()
        };
        hook?(&Request { op, key, store: self })
    }
}

async fn travel(time: Duration) {
    if time.is_zero() {
        // A caller that loops on instant replies must not starve other tasks.
        tokio::task::consume_budget().await;
    } else {
        tokio::time::sleep(time).await;
    }
}
