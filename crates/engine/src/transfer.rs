//! One transfer from start to end: the checks before it, its phases, and its summary.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use sealift_core::{Entry, Nesting, Store};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::backlog::{Backlog, Order};
use crate::delete::{Departures, Extras};
use crate::flow::{Flow, Side, Tasks};
use crate::ledger::Ledger;
use crate::overlap::{self, AliasProbe};
use crate::phases::{self, Scope};
use crate::receipts::Receipts;
use crate::run::Run;
use crate::select::Selection;
use crate::source::single_object;
use crate::state::{Access, State};
use crate::{
    Ceiling, Counters, FailureGroup, Manifest, Mode, Observer, Options, Resources, Stop, fitness,
    manifest,
};

const MOST_JOBS: usize = 16 << 10;

pub struct Transfer {
    source: Arc<dyn Store>,
    sink: Arc<dyn Store>,
    options: Options,
    flow: Arc<Flow>,
    progress: Progress,
}

/// A live view of a transfer.
#[derive(Clone)]
pub struct Progress {
    ledger: Arc<Ledger>,
    listed: Arc<AtomicBool>,
}

impl Progress {
    pub fn counters(&self) -> Counters {
        self.ledger.counters()
    }

    /// Until then, more may be found.
    pub fn has_listed_everything(&self) -> bool {
        self.listed.load(Relaxed)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub counters: Counters,
    pub failures: Vec<FailureGroup>,
    pub stop: Option<Stop>,
    pub ceilings_reached: Vec<Ceiling>,
    pub elapsed: Duration,
}

impl Summary {
    pub fn succeeded(&self) -> bool {
        self.stop.is_none() && self.failures.is_empty()
    }
}

impl Transfer {
    pub fn new(
        source: Arc<dyn Store>,
        sink: Arc<dyn Store>,
        options: Options,
        resources: &Resources,
        observer: Option<Observer>,
    ) -> Self {
        let progress = Progress { ledger: Arc::new(Ledger::new(observer)), listed: Arc::default() };
        Self { source, sink, flow: Flow::new(resources, &options), options, progress }
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// After `cancel`, it drops what is under way, cleans up, and keeps its receipts.
    pub async fn run(self, cancel: &CancellationToken) -> Summary {
        let began = Instant::now();
        let stop = match self.prepare(cancel.child_token()).await {
            Ok((run, scope)) => phases::run_all(&run, scope, &self.progress.listed).await,
            Err(stop) => Some(stop),
        };
        let ledger = &self.progress.ledger;
        Summary {
            counters: ledger.counters(),
            failures: ledger.failures(),
            stop,
            ceilings_reached: self.flow.ceilings_reached(),
            elapsed: began.elapsed(),
        }
    }

    /// Changes nothing.
    async fn prepare(&self, cancel: CancellationToken) -> Result<(Arc<Run>, Scope), Stop> {
        let (options, began) = (self.options.clone(), Timestamp::now());
        check_options(&options)?;
        fitness::check(&*self.source, &*self.sink, &options)?;
        let mut selection = Selection::new(&options.filters)?;
        let side =
            |store: &Arc<dyn Store>| Side::new(store.clone(), self.flow.clone(), cancel.clone());
        let (root, sink) = (side(&self.source), side(&self.sink));
        let (source, object) = match single_object(&root).await? {
            Some((parent, entry)) => (parent, Some(entry)),
            None => (root, None),
        };
        self.check_overlap(&source, object.as_ref())?;
        let scope = match (object, &options.manifest) {
            (None, None) => Scope::Ranges,
            (Some(entry), None) => Scope::Object(Box::new(entry)),
            (None, Some(Manifest(store))) => {
                Scope::Keys(manifest::read(&side(store), source.store.capabilities().layout).await?)
            }
            (Some(_), Some(_)) => {
                return Err(Stop::Refused(
                    "with a manifest, the source must be the folder that holds its objects".into(),
                ));
            }
        };

        let state = options.state.as_ref().map(|store| {
            // The default state lies in the home folder, which people back up and restore.
            for root in [&source, &sink] {
                if let Some(Nesting::Contains(prefix)) = root.store.place().nesting(store.place()) {
                    selection.exclude_prefix(&prefix);
                }
            }
            let access = if options.dry_run { Access::ReadOnly } else { Access::ReadWrite };
            let side = Side::for_chores(store.clone(), self.flow.clone());
            State::new(side, source.store.place(), sink.store.place(), access)
        });
        let receipts = match &state {
            Some(state) => Some(Receipts::open(state.clone()).await),
            None => None,
        };
        let whole_folder = matches!(scope, Scope::Ranges);
        let mirrors = options.mode == Mode::Mirror && whole_folder;
        let (departures, queue) = (options.mode == Mode::Move).then(Departures::new).unzip();
        let run = Arc::new(Run {
            refusals_left: match sink.store.can_copy_from(&*source.store) {
                true => crate::copy::REFUSALS_IN_A_ROW.into(),
                false => 0.into(),
            },
            alias_probe: match scope {
                Scope::Object(_) => AliasProbe::default(),
                _ => AliasProbe::new(&*source.store, &*sink.store),
            },
            flow: self.flow.clone(),
            ledger: self.progress.ledger.clone(),
            jobs: Tasks::default(),
            job_room: Arc::new(Semaphore::new(MOST_JOBS)),
            source_entries: 0.into(),
            extras: mirrors.then(|| Extras::new(began)),
            blocked: Backlog::new(Order::ByKey),
            may_defer: mirrors.into(),
            locked_folders: Backlog::new(Order::LongestFirst),
            stop: OnceLock::new(),
            options,
            selection,
            source,
            sink,
            state,
            receipts,
            departures,
            cancel,
        });
        if let Some((departures, queue)) = run.departures.as_ref().zip(queue) {
            departures.start(run.clone(), queue);
        }
        Ok((run, scope))
    }

    fn check_overlap(&self, source: &Side, object: Option<&Entry>) -> Result<(), Stop> {
        // One object overlaps the sink only if it would be copied onto itself.
        let nesting = source.store.place().nesting(self.sink.place());
        if let Some(nesting) =
            nesting.filter(|nesting| object.is_none() || *nesting == Nesting::Same)
        {
            return Err(overlap::refusal(&*source.store, &*self.sink, &nesting));
        }
        if object.is_none() && source.store.place().shares_mount_with(self.sink.place()) {
            return Err(Stop::Refused(format!(
                "the source {} and the sink {} share a folder, through a mount beneath one of \
                 them; unmount it, or transfer the other folders one by one",
                source.store.name(),
                self.sink.name()
            )));
        }
        let shares_root = |state: &&Arc<dyn Store>| {
            [&source.store, &self.sink]
                .iter()
                .any(|root| root.place().nesting(state.place()) == Some(Nesting::Same))
        };
        match self.options.state.as_ref().filter(shares_root) {
            Some(state) => Err(Stop::Refused(format!(
                "the state would lie among the objects in {}; give --state a folder of its own",
                state.name()
            ))),
            None => Ok(()),
        }
    }
}

fn check_options(options: &Options) -> Result<(), Stop> {
    let partial_by = match options {
        Options { manifest: Some(_), .. } => "a manifest",
        Options { filters, .. } if filters.selects_by_time() => "time conditions",
        _ => return Ok(()),
    };
    match options.mode {
        Mode::Mirror => Err(Stop::Refused(format!(
            "a mirror cannot be combined with {partial_by}: everything left out would look deleted. Use copy instead"
        ))),
        Mode::Copy | Mode::Move => Ok(()),
    }
}
