//! What goes wrong during a simulated run.

use fastrand::Rng;
use parking_lot::Mutex;
use sealift_core::ErrorKind;
use sealift_engine::CancellationToken;
use sealift_testkit::{Fault, Op, Request, random_faults};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weather {
    Calm,
    /// Only faults that retries get past.
    Flaky,
    /// Like `Flaky`, and some requests never answer.
    Hanging,
    /// Bytes change on the way, which may use up an object's attempts.
    Corrupting,
    Refusing,
    Interrupted,
}

impl Weather {
    pub fn may_stop_a_run(self) -> bool {
        matches!(self, Self::Corrupting | Self::Refusing | Self::Interrupted)
    }

    /// Reads are corrupted only where the store holds a digest to notice it by.
    pub fn hook(
        self,
        seed: u64,
        checks_reads: bool,
        cancel: CancellationToken,
    ) -> impl Fn(&Request) -> Option<Fault> + Send + Sync + use<> {
        let (passing, random) = (random_faults(seed, 0.06), Mutex::new(Rng::with_seed(!seed)));
        move |request| {
            let mut random = random.lock();
            let struck = random.u8(..40) == 0;
            match self {
                Self::Calm => return None,
                Self::Hanging if struck && random.bool() => return Some(Fault::Hang),
                Self::Interrupted if struck => cancel.cancel(),
                Self::Refusing if struck && request.op != Op::Abort => {
                    use ErrorKind::{AccessDenied, Archived, Locked, NoSpace, Unauthenticated};
                    let kinds = [AccessDenied, Archived, Locked, NoSpace, Unauthenticated];
                    let faults = kinds.map(Fault::Fail).into_iter().chain([Fault::DisorderedPage]);
                    return random.choice(faults.collect::<Vec<_>>());
                }
                _ => {}
            }
            match passing(request)? {
                Fault::FlipByte if self != Self::Corrupting => Some(Fault::ShortBody),
                Fault::FlipByte if request.op == Op::Read && !checks_reads => None,
                // Nobody can abort an upload whose id never arrived.
                Fault::FailAfter(kind) if request.op == Op::BeginUpload => Some(Fault::Fail(kind)),
                fault => Some(fault),
            }
        }
    }
}
