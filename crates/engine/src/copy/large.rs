//! An object that goes in parts. It is completed only after the source's digest has matched.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::FusedFuture;
use sealift_core::{Algorithm, Checksums, Error, ErrorKind, Result, Target, Upload};
use tokio::time::timeout;

use super::doubts::Doubts;
use super::expected::{Expected, Verdict};
use super::layout::Layout;
use super::parts::{combine, run_parts};
use super::pump::{Outlet, Pump};
use super::underway::Underway;
use super::{Copy, Route, SLOW_REQUEST, Sent, resume};
use crate::flow::Side;
use crate::ledger::Counter;
use crate::run::Run;
use crate::uploads::Hold;

const GRACE: Duration = Duration::from_secs(2);

pub(super) async fn copy(copy: &Copy<'_>, route: Route) -> Result<Sent> {
    // Only the whole can be checked, so one flipped bit costs another attempt at every part.
    let mut attempts_left = 3;
    loop {
        attempts_left -= 1;
        match attempt(copy, route).await {
            Err(error) if error.kind == ErrorKind::Corrupt && attempts_left > 0 => {}
            outcome => return outcome,
        }
    }
}

/// How one version of an object is to arrive.
pub(super) struct Plan {
    pub target: Target,
    pub expected: Expected,
    pub layout: Layout,
    pub crc: Algorithm,
}

pub(super) struct Begun {
    pub upload: Arc<dyn Upload>,
    pub hold: Option<Hold>,
    pub route: Route,
    pub doubts: Arc<Doubts>,
}

async fn attempt(copy: &Copy<'_>, route: Route) -> Result<Sent> {
    let Copy { run, entry, .. } = *copy;
    let head = super::head_of(&run.source, entry).await?;
    let expected = Expected::of(&run.source, &head).await?;
    let layout = Layout::new(entry.size, &expected, run.sink.store.capabilities().parts)?;
    let (crc, target) = (copy.crc_for(&expected), copy.target(head.metadata).await?);
    let plan = Plan { target, expected, layout, crc };
    let Begun { upload, hold, route, doubts } = resume_or_begin(copy, &plan, route).await?;
    let Plan { target, expected, layout, .. } = plan;
    let underway = Underway::new(&run.ledger, entry.size);
    underway.add(doubts.spared());
    let fill_and_complete = async {
        let outlet = Outlet {
            sink: run.sink.clone(),
            upload: upload.clone(),
            underway: underway.clone(),
            doubts: doubts.clone(),
        };
        let (whole, verdict) = match route {
            Route::InsideStore => copy_parts(copy, outlet, &layout, &expected).await?,
            Route::ThroughUs => {
                let (source, entry, outlet) = (run.source.clone(), entry.clone(), Some(outlet));
                Pump { source, entry, pace: copy.pace(), outlet }
                    .run(&layout, &expected, crc)
                    .await?
            }
        };
        verdict.unless_it_differs()?;
        let commit =
            run.sink.call_watched(SLOW_REQUEST, |_| upload.complete(whole.get(crc))).await?;
        Result::<Sent>::Ok(Sent {
            _underway: Some(underway.clone()),
            ..copy.sent(route, &head.entry, &target, commit, verdict, whole.get(crc))
        })
    };
    match fill_and_complete.await {
        Ok(sent) => {
            let (ledger, spared) = (run.ledger.clone(), doubts.spared());
            let commit = sent.commit.inspect(move |written| {
                hold.into_iter().for_each(Hold::finish);
                if written.is_ok() && spared > 0 {
                    ledger.add(Counter::Resumed, spared);
                }
            });
            Ok(Sent { commit: commit.boxed(), ..sent })
        }
        Err(error) => {
            give_up(run, &*upload, hold, &error).await;
            Err(error)
        }
    }
}

async fn resume_or_begin(copy: &Copy<'_>, plan: &Plan, route: Route) -> Result<Begun> {
    let Copy { run, entry, .. } = *copy;
    let basis = resume::basis(copy, plan, route);
    if let Some(resumed) = resume::resume(copy, plan, &basis).await? {
        return Ok(resumed);
    }
    let upload = begin(&run.sink, &plan.target, entry.size, plan.crc).await?.into();
    let (state, began) = (run.state.as_ref(), (&entry.key, basis));
    let hold = run.uploads.hold_new(state, began, &upload, &plan.layout.done).await;
    Ok(Begun { upload, hold, route, doubts: Arc::default() })
}

/// Aborts the upload, unless a later run is to continue it or another has taken it over.
async fn give_up(run: &Run, upload: &dyn Upload, hold: Option<Hold>, error: &Error) {
    let chores = Side::for_chores(run.sink.store.clone(), run.flow.clone());
    let abort = || async { chores.call(|| upload.abort()).await.is_ok() };
    let Some(hold) = hold else {
        abort().await;
        return;
    };
    if run.is_to_be_continued(error) {
        if !hold.release().await {
            abort().await;
        }
    } else if hold.is_taken_over().await || abort().await {
        hold.finish();
    } else {
        hold.release().await;
    }
}

/// Only the reply tells how to abort the upload, so a stopped run still waits a little for it.
async fn begin(sink: &Side, target: &Target, size: u64, crc: Algorithm) -> Result<Box<dyn Upload>> {
    let mut attempts = sink.attempts();
    loop {
        let mut request = sink.store.begin_upload(target, size, crc).fuse();
        match attempts.make(&attempts.watch(0), &mut request).await {
            Some(Err(error)) if error.kind == ErrorKind::Cancelled && !request.is_terminated() => {
                return timeout(GRACE, request).await.ok().and_then(Result::ok).ok_or(error);
            }
            Some(begun) => return begun,
            None => {}
        }
    }
}

async fn copy_parts(
    copy: &Copy<'_>,
    outlet: Outlet,
    layout: &Layout,
    expected: &Expected,
) -> Result<(Checksums, Verdict)> {
    let shared = Arc::new((outlet, copy.run.source.store.clone(), copy.entry.clone()));
    let parts = (1..).zip(layout.parts.clone()).map(|(number, range)| {
        let shared = shared.clone();
        let part = async move {
            let (Outlet { sink, upload, underway, .. }, source, entry) = &*shared;
            let copy_part = |_| upload.copy_part(number, &**source, entry, range.clone());
            let checksums = sink.call_watched(SLOW_REQUEST, copy_part).await?;
            sink.flow.streams.record_bytes(range.end - range.start);
            underway.add(range.end - range.start);
            Ok(checksums)
        };
        (0, part)
    });
    let parts = run_parts(&copy.run.sink, &layout.done, None, parts).await?;
    let whole = combine(layout, &parts);
    let verdict = if layout.in_order { Verdict::Unchecked } else { expected.judge(&whole, &parts) };
    let verdict = verdict.resting_on(copy.run.assurance());
    Ok((whole, verdict))
}
