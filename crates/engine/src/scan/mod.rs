//! Lists key ranges in parallel, on both sides, and pairs their entries.
//!
//! A page takes a tenth of a second and the next needs its last key, so speed comes from listing
//! many ranges at once. A range whose page comes back truncated gives pieces to idle lanes.

mod cursor;
mod pair;
mod split;

use std::sync::Arc;

pub(crate) use cursor::Cursor;
pub(crate) use pair::{Pair, Pairs};
use parking_lot::Mutex;
use sealift_core::{Entry, Error, Key, KeyRange, Result};
use split::{Course, Splitter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::flow::{Flow, Reservation, Tasks, left_to_others};
use crate::ranges::RangeSet;

/// Pages on both sides, their entries, and the blocks of receipts that go with them.
const MEMORY_PER_LANE: u64 = 896 << 10;
/// Until a page has shown what a lane costs.
const FIRST_LANES: usize = 16;
const MOST_CUTS_AT_ONCE: usize = 32;
/// While objects wait for their turn, this many ranges spread the writes. More only hold pages.
const LANES_WHEN_BUSY: usize = 24;

/// Takes the pairs of one key range, in order.
pub(crate) trait Consumer: Send + Sized + 'static {
    /// A consumer for the keys from `cut` on. `pending` are the source's entries below it that
    /// this one has not been given yet.
    fn fork<'a>(&self, cut: &Key, pending: impl Iterator<Item = &'a Entry>) -> Self;

    fn consume(&mut self, pairs: Pairs) -> impl Future<Output = Result<()>> + Send;

    /// Asked between pages. A yes ends the range as a cancellation does.
    fn has_seen_enough(&self) -> bool {
        false
    }

    /// The range could not be finished, from about `key` on.
    fn fail(&self, key: &Key, error: Error);
}

/// How much of the sink matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SinkScope {
    Everything,
    /// Only keys that the source has. The stretches between them are jumped over.
    SourceKeys,
}

pub(crate) struct Shard {
    pub range: KeyRange,
    pub source: Cursor,
    pub sink: Cursor,
}

pub(crate) struct Scan {
    flow: Arc<Flow>,
    pub scope: SinkScope,
    lanes: Arc<Semaphore>,
    /// The number of lanes.
    width: usize,
    pacing: Mutex<Pacing>,
    tasks: Tasks,
    splitting: Mutex<Splitting>,
    coverage: Mutex<RangeSet>,
}

/// The right to list one range.
pub(crate) struct Lane {
    _permit: Option<OwnedSemaphorePermit>,
    _memory: Reservation,
}

/// For ranges that are begun from outside, such as prefixes.
struct Pacing {
    /// Going by the heaviest of the latest pages.
    memory_per_lane: u64,
    closed_lanes: usize,
}

#[derive(Default)]
struct Splitting {
    splitter: Splitter,
    truncated_pages: f64,
    /// A cut that meets no key costs a page. One that does costs half a page on average.
    pages_spent: f64,
}

impl Splitting {
    /// Pages cost money, so cuts get a head start and then a share of the pages listed.
    fn allowance(&self) -> usize {
        let earned = (12.0 * self.truncated_pages).min(110.0) + 0.33 * self.truncated_pages;
        (earned - self.pages_spent) as usize
    }

    fn review(&mut self, cut: &Key, below: &Key, first: Option<&Key>) {
        self.splitter.review(cut, below, first);
        self.pages_spent -= first.map_or(0.0, |_| 0.5);
    }
}

impl Scan {
    pub fn new(flow: &Arc<Flow>, scope: SinkScope) -> Arc<Self> {
        let lanes = flow.lanes.min(flow.checkers.ceiling().unwrap_or(usize::MAX));
        Arc::new(Self {
            flow: flow.clone(),
            scope,
            lanes: Arc::new(Semaphore::new(lanes.min(FIRST_LANES))),
            width: lanes,
            pacing: Mutex::new(Pacing {
                memory_per_lane: MEMORY_PER_LANE,
                closed_lanes: lanes.saturating_sub(FIRST_LANES),
            }),
            tasks: Tasks::default(),
            splitting: Mutex::default(),
            coverage: Mutex::default(),
        })
    }

    pub async fn lane(&self) -> Lane {
        let _permit = self.lanes.clone().acquire_owned().await.ok();
        let memory = self.pacing.lock().memory_per_lane;
        Lane { _permit, _memory: self.flow.memory.reserve_for_listing(memory).await }
    }

    /// The memory that a lane like this shard's takes.
    fn weigh(&self, shard: &Shard) -> u64 {
        // Long names and metadata are held twice: in a store's reply, and in its entries.
        let memory = MEMORY_PER_LANE.max(2 * (shard.source.text_len() + shard.sink.text_len()));
        let mut pacing = self.pacing.lock();
        pacing.memory_per_lane = memory.max(pacing.memory_per_lane / 32 * 31);
        // A page that ends its range may be all but empty, and says little about the others.
        let is_telling = shard.source.frontier().or(shard.sink.frontier()).is_some();
        let opened = pacing.closed_lanes.min(if is_telling { usize::MAX } else { 2 });
        pacing.closed_lanes -= opened;
        self.lanes.add_permits(opened);
        memory
    }

    fn idle_lane(&self, memory: u64) -> Option<Lane> {
        let _permit = Some(self.lanes.clone().try_acquire_owned().ok()?);
        Some(Lane { _permit, _memory: self.flow.memory.try_reserve_for_listing(memory)? })
    }

    /// Runs a shard in the background, once `shard` has made it.
    pub fn start<C: Consumer>(
        self: &Arc<Self>,
        lane: Lane,
        shard: impl Future<Output = Option<Shard>> + Send + 'static,
        consumer: C,
    ) {
        self.start_both(lane, async { Some((shard.await?, consumer)) });
    }

    /// For a consumer that can only be made together with its shard.
    pub fn start_both<C: Consumer>(
        self: &Arc<Self>,
        lane: Lane,
        both: impl Future<Output = Option<(Shard, C)>> + Send + 'static,
    ) {
        let scan = self.clone();
        self.tasks.spawn(async move {
            if let Some((shard, consumer)) = both.await {
                scan.run(shard, None, consumer).await;
            }
            drop(lane);
        });
    }

    pub async fn wait(&self) -> Result<()> {
        self.tasks.wait().await
    }

    /// Whether the finished shards leave no gap in `ranges`.
    pub fn covers(&self, ranges: &[KeyRange]) -> bool {
        let coverage = self.coverage.lock();
        ranges.iter().all(|range| coverage.covers(range))
    }

    /// `witness` is a real key below the shard: where the next one parts from it is worth knowing.
    async fn run<C: Consumer>(
        self: Arc<Self>,
        mut shard: Shard,
        mut witness: Option<Key>,
        mut consumer: C,
    ) {
        let (mut previous, is_piece) = (None::<Key>, witness.is_some());
        let (mut start, mut is_finished) = (shard.range.start.clone(), false);
        let mut course = Course::default();
        while !is_finished {
            let round = async {
                self.fill(&mut shard).await?;
                let listed = &self.leader(&shard).buffer;
                let first = listed.front().map(|entry| &entry.key);
                if let Some(witness) = witness.take() {
                    self.splitting.lock().review(&shard.range.start, &witness, first);
                } else if let Some((previous, first)) = previous.as_ref().zip(first) {
                    // A counter may carry exactly between two pages, every time.
                    self.splitting.lock().splitter.learn(previous, first);
                }
                previous = listed.back().map(|entry| entry.key.clone());
                if !(is_piece && consumer.has_seen_enough()) {
                    self.share(&mut shard, &mut course, &consumer);
                }
                let bound =
                    shard.source.frontier().into_iter().chain(shard.sink.frontier()).min().cloned();
                let source = shard.source.take_below(bound.as_ref());
                let sink = shard.sink.take_below(bound.as_ref());
                is_finished = self.is_finished(&shard);
                let end = match bound {
                    Some(bound) if !is_finished => Some(bound.max(start.clone())),
                    _ => shard.range.end.clone(),
                };
                let start = std::mem::replace(&mut start, end.clone().unwrap_or_default());
                consumer.consume(Pairs { range: KeyRange { start, end }, source, sink }).await?;
                match !is_finished && consumer.has_seen_enough() {
                    true => Err(left_to_others()),
                    false => Ok(()),
                }
            };
            if let Err(error) = round.await {
                let reached =
                    shard.source.frontier().into_iter().chain(shard.sink.frontier()).min();
                return consumer.fail(reached.unwrap_or(&shard.range.start), error);
            }
        }
        self.coverage.lock().add(shard.range);
    }

    fn is_finished(&self, shard: &Shard) -> bool {
        shard.source.is_exhausted()
            && (self.scope == SinkScope::SourceKeys || shard.sink.is_exhausted())
    }

    async fn fill(&self, Shard { source, sink, .. }: &mut Shard) -> Result<()> {
        if self.scope == SinkScope::Everything {
            return tokio::try_join!(source.fill(), sink.fill()).map(drop);
        }
        if sink.is_local() {
            // Lookups are cheap here, and spare us reading a huge folder for a few of its names.
            source.fill().await?;
            let wanted = sink.aim_at(source.buffer.iter().map(|entry| &entry.key));
            return if wanted { sink.fill().await } else { Ok(()) };
        }
        sink.aim_at(source.buffer.iter().map(|entry| &entry.key));
        tokio::try_join!(source.fill(), sink.fill()).map(drop)
    }

    /// The side whose keys decide how much work is left.
    fn leader<'a>(&self, shard: &'a Shard) -> &'a Cursor {
        let sink_is_behind = (shard.sink.frontier())
            .is_some_and(|sink| shard.source.frontier().is_none_or(|source| sink < source));
        if self.scope == SinkScope::Everything && sink_is_behind {
            &shard.sink
        } else {
            &shard.source
        }
    }

    /// Gives pieces of the shard's rest to idle lanes.
    fn share<C: Consumer>(self: &Arc<Self>, shard: &mut Shard, course: &mut Course, consumer: &C) {
        let memory = self.weigh(shard);
        let cuts = self.cuts(shard, course);
        if cuts.is_empty() {
            return;
        }
        let lanes: Vec<_> = cuts.iter().map_while(|_| self.idle_lane(memory)).collect();
        let witness = self.leader(shard).buffer.back().map(|entry| entry.key.clone());
        for (cut, lane) in cuts.into_iter().zip(lanes).rev() {
            let (source, sink) = (shard.source.split_off(&cut), shard.sink.split_off(&cut));
            let consumer = consumer.fork(&cut, shard.source.buffer.iter());
            let range = KeyRange { start: cut.clone(), end: shard.range.end.replace(cut) };
            let run = self.clone().run(Shard { range, source, sink }, witness.clone(), consumer);
            self.tasks.spawn(async move {
                run.await;
                drop(lane);
            });
        }
    }

    fn cuts(&self, shard: &Shard, course: &mut Course) -> Vec<Key> {
        if shard.source.has_surplus() || shard.sink.has_surplus() {
            return Vec::new();
        }
        let leader = self.leader(shard);
        let lagging_sink = shard.sink.frontier().filter(|sink| {
            leader.frontier().is_none() && leader.count_below(sink) < leader.buffer.len()
        });
        if leader.frontier().is_none() && lagging_sink.is_none() {
            return Vec::new();
        }
        let mut splitting = self.splitting.lock();
        splitting.truncated_pages += 1.0;
        let idle = self.lanes.available_permits();
        if idle == 0
            && self.flow.checkers.ceiling().is_some_and(|ceiling| ceiling < self.flow.lanes)
        {
            self.flow.checkers.note_reached();
        }
        let spared =
            if self.flow.is_busy() { self.width.saturating_sub(LANES_WHEN_BUSY) } else { 0 };
        let most = splitting.allowance().min(idle.saturating_sub(spared)).min(MOST_CUTS_AT_ONCE);
        let keys = leader.buffer.iter().map(|entry| &entry.key);
        let cuts = match lagging_sink {
            Some(_) if most == 0 => Vec::new(),
            // The source is listed, and its keys lie among many more of the sink's: cut at those.
            Some(sink) => match leader.count_below(sink) {
                0..12 => Vec::new(),
                per_page => {
                    let step = (3 * per_page).max(keys.len() / (most + 1) + 1);
                    keys.step_by(step).skip(1).cloned().collect()
                }
            },
            None => {
                let page: Vec<_> =
                    keys.skip(leader.buffer.len().saturating_sub(leader.page_len)).collect();
                let end = shard.range.end.as_ref();
                match course.cuts(&page, end, most) {
                    cuts if cuts.is_empty() && most > 0 => {
                        splitting.splitter.cuts(&page, end, most)
                    }
                    cuts => cuts,
                }
            }
        };
        splitting.pages_spent += cuts.len() as f64;
        cuts
    }
}
