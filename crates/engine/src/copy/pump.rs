//! Carries a large object's bytes through this process, hashing them on the way.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use futures::channel::oneshot;
use futures::{FutureExt, StreamExt, stream};
use sealift_core::{
    Algorithm, Checksums, Chunk, Entry, ErrorKind, Part, PartCheck, PartDigest, Result, Upload,
};

use super::digester::{BATCH, Digester};
use super::doubts::Doubts;
use super::expected::{Expected, Verdict, Verifier};
use super::held::Held;
use super::layout::Layout;
use super::parts::{combine, run_parts};
use super::pass::{Hashed, Pass};
use super::tap::{Tap, Trailer, part_digest};
use super::turn::{Turn, receive};
use super::underway::Underway;
use crate::flow::{Meter, Pace, Side, Watch};

/// A part up to this size may be held in memory, where its bytes are needed twice or in order.
const LARGEST_BUFFER: u64 = 32 << 20;
/// What a streamed part holds at once: a block or chunks, and its connections' buffers.
const STREAM_WINDOW: u64 = 4 << 20;

pub(super) struct Pump {
    pub source: Side,
    pub entry: Entry,
    pub pace: Pace,
    /// Without one, the bytes are only hashed.
    pub outlet: Option<Outlet>,
}

pub(super) struct Outlet {
    pub sink: Side,
    pub upload: Arc<dyn Upload>,
    pub underway: Underway,
    pub doubts: Arc<Doubts>,
}

/// Passes the verifier from each part to the next.
struct Relay {
    turn: Turn,
    next: oneshot::Sender<Verifier>,
}

impl Relay {
    async fn pass_on(self, rest: Vec<Chunk>) {
        if let Some(verifier) = self.turn.finish(rest).await {
            self.next.send(verifier).ok();
        }
    }
}

impl Pump {
    /// Returns the whole object's CRCs, `crc` among them, and how it compares with `expected`.
    pub async fn run(
        self,
        layout: &Layout,
        expected: &Expected,
        crc: Algorithm,
    ) -> Result<(Checksums, Verdict)> {
        let checked_by_part = match expected {
            Expected::Parts(parts, _) if !layout.in_order => Some(parts.digest.algorithm()),
            _ => expected.whole_crc(),
        };
        let checked_by_sink = match self.part_check() {
            PartCheck::Before(algorithm) | PartCheck::After(algorithm) => Some(algorithm),
            PartCheck::None => None,
        };
        let (lanes, size) = (&self.source.flow.md5, self.entry.size);
        let algorithms = [crc].into_iter().chain(checked_by_part).chain(checked_by_sink);
        let hasher = Digester::new(lanes, algorithms, size);
        let window = STREAM_WINDOW + if hasher.gathers() || layout.in_order { BATCH } else { 0 };
        let (first, mut baton) = oneshot::channel();
        first.send(Verifier::new(lanes, expected, size)).ok();
        let pump = Arc::new(self);
        let parts = (1..).zip(layout.parts.clone()).map(|(number, range)| {
            let relay = layout.in_order.then(|| {
                let (next, receiver) = oneshot::channel();
                let previous = std::mem::replace(&mut baton, receiver);
                Relay { turn: Turn::after(previous, &pump.source, &range), next }
            });
            let (pump, hasher, len) = (pump.clone(), hasher.clone(), range.end - range.start);
            let needed_twice = matches!(pump.part_check(), PartCheck::Before(_));
            let may_be_held = len <= LARGEST_BUFFER && (needed_twice || layout.in_order);
            let part = async move {
                match needed_twice && may_be_held {
                    true => pump.buffered(number, range, hasher, relay).await,
                    false => pump.streamed(number, range, hasher, relay).await,
                }
            };
            (if may_be_held { len + STREAM_WINDOW } else { window }, part)
        });
        let upload = pump.outlet.as_ref().map(|outlet| &*outlet.upload);
        let parts = run_parts(&pump.source, &layout.done, upload, parts).await?;
        let whole = combine(layout, &parts);
        let verdict = match layout.in_order {
            true => receive(baton).await.finish(expected).await,
            false => expected.judge(&whole, &parts),
        };
        Ok((whole, verdict))
    }

    fn part_check(&self) -> PartCheck {
        self.outlet.as_ref().map_or(PartCheck::None, |outlet| outlet.upload.part_check())
    }

    async fn open(&self, range: &Range<u64>, pace: Pace, watch: Watch) -> Result<Meter> {
        let doubts = self.outlet.as_ref().map(|it| &it.doubts).filter(|it| it.concern(range));
        if let Some(chunks) = doubts.and_then(|doubts| doubts.read_back(range)) {
            return Ok(Meter::over(&self.source, chunks, range.end - range.start, watch));
        }
        let pace = if doubts.is_some() && self.source.is_local() { Pace::Free } else { pace };
        Ok(Meter::open(&self.source, &self.entry, Some(range.clone()), pace, watch).await?.1)
    }

    /// The part goes on to the sink while it waits for the verifier: only the commit needs that.
    async fn buffered(
        &self,
        number: u32,
        range: Range<u64>,
        hasher: Digester,
        relay: Option<Relay>,
    ) -> Result<Checksums> {
        let (body, checksums) = self.fill_buffer(&range, &hasher).await?;
        let Some(relay) = relay else {
            self.send_buffer(number, &range, body, &checksums).await?;
            self.source.flow.streams.record_bytes(range.end - range.start);
            return Ok(checksums);
        };
        let verify = relay.pass_on(body.clone()).map(Ok);
        tokio::try_join!(self.send_buffer(number, &range, body, &checksums), verify)?;
        Ok(checksums)
    }

    /// Hashes the chunks as they arrive, while they are in cache.
    async fn fill_buffer(
        &self,
        range: &Range<u64>,
        hasher: &Digester,
    ) -> Result<(Vec<Chunk>, Checksums)> {
        let read = |watch| async {
            let mut meter = self.open(range, self.pace, watch).await?;
            let (_seat, mut hasher) = (hasher.seat(), hasher.clone());
            let mut body = Held::new(&self.source, range);
            while let Some(chunk) = meter.next().await? {
                hasher.update(&chunk).await;
                body.push(chunk);
            }
            Ok((body.take_all(), hasher.finish().await))
        };
        self.source.call_watched(0, read).await
    }

    async fn send_buffer(
        &self,
        number: u32,
        range: &Range<u64>,
        body: Vec<Chunk>,
        checksums: &Checksums,
    ) -> Result<()> {
        let len = range.end - range.start;
        if let Some(outlet) = &self.outlet {
            let send = |watch: Watch| {
                let chunks =
                    stream::iter(body.clone()).inspect(move |chunk| watch.moved(chunk.size()));
                let (digest, sender) = part_digest(self.part_check(), checksums);
                sender.into_iter().for_each(|sender| sender.send(checksums));
                let chunks = chunks.map(Ok).boxed();
                let (offset, asked_at) = (range.start, Instant::now());
                outlet.upload.put_part(Part { number, offset, len, chunks, digest, asked_at })
            };
            outlet.sink.call_watched(0, send).await?;
            outlet.underway.add(len);
        }
        Ok(())
    }

    async fn streamed(
        self: &Arc<Self>,
        number: u32,
        range: Range<u64>,
        hasher: Digester,
        mut relay: Option<Relay>,
    ) -> Result<Checksums> {
        if let Some(relay) = relay.as_mut().filter(|_| range.end - range.start > LARGEST_BUFFER) {
            relay.turn.wait().await;
        }
        let pass = || Pass::new(&self.source, &hasher, relay.as_ref().map(|relay| &relay.turn));
        let hashed = match &self.outlet {
            None => self.hash(&range, pass, self.pace).await?,
            Some(outlet) => loop {
                // Too large to hold, so a sink that wants the digest first costs a second read.
                let check = self.part_check();
                let known = match check {
                    PartCheck::Before(_) => {
                        let pace = if self.source.is_local() { Pace::Free } else { self.pace };
                        let unverified = || Pass::new(&self.source, &hasher, None);
                        self.hash(&range, unverified, pace).await?.checksums
                    }
                    _ => Checksums::default(),
                };
                let watched = if outlet.sink.is_local() { &self.source } else { &outlet.sink };
                let send = |watch| async {
                    // A store that has just refused a trailer wants the digest first from now on.
                    if self.part_check() != check {
                        return Ok(None);
                    }
                    let digest = part_digest(check, &known);
                    self.send(outlet, number, &range, pass, digest, watch).await.map(Some)
                };
                if let Some(hashed) = watched.call_watched(0, send).await? {
                    break hashed;
                }
            },
        };
        if let Some((Relay { next, .. }, turn)) = relay.zip(hashed.turn) {
            Relay { turn, next }.pass_on(Vec::new()).await;
        }
        Ok(hashed.checksums)
    }

    async fn hash(
        &self,
        range: &Range<u64>,
        pass: impl Fn() -> Pass,
        pace: Pace,
    ) -> Result<Hashed> {
        let attempt = |watch| async {
            let (mut meter, mut pass) = (self.open(range, pace, watch).await?, pass());
            while let Some(chunk) = meter.next().await? {
                pass.update(&chunk).await;
            }
            Ok(pass.finish().await)
        };
        self.source.call_watched(0, attempt).await
    }

    /// One attempt at streaming a part from the source to the sink.
    async fn send(
        self: &Arc<Self>,
        outlet: &Outlet,
        number: u32,
        range: &Range<u64>,
        pass: impl Fn() -> Pass,
        (digest, trailer): (PartDigest, Option<Trailer>),
        watch: Watch,
    ) -> Result<Hashed> {
        let traffic = &self.source.flow.traffic;
        let (_streaming, reading) = (traffic.streaming(&outlet.sink), traffic.reading());
        let asked_at = Instant::now();
        let meter = self.open(range, self.pace, watch).await?;
        drop(reading);
        let outcome = Arc::default();
        let (pump, pass) = (self.clone(), pass());
        // A file takes whole blocks fastest. A connection must not idle while one fills.
        let blocks = outlet.sink.is_local().then(|| Held::new(&self.source, range));
        let chunks =
            Tap { pump, meter, blocks, pass, trailer, outcome: Arc::clone(&outcome) }.into_chunks();
        let (offset, len) = (range.start, range.end - range.start);
        let sent =
            outlet.upload.put_part(Part { number, offset, len, chunks, digest, asked_at }).await;
        let read = outcome.lock().take();
        match (read, sent) {
            // The sink only knows that the body broke off. The source knows why.
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (Some(Ok(hashed)), Ok(())) => Ok(hashed),
            (None, Ok(())) => {
                Err(ErrorKind::Transient.because("the sink answered before it had the part"))
            }
        }
    }
}
