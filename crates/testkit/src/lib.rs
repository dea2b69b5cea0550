//! Test servers, an in-memory store and the store conformance suite.

pub mod conformance;
mod memory;
mod proxy;
pub mod servers;

pub use memory::{Digests, Fault, MemoryOptions, MemoryStore, Op, Origin, Request, random_faults};
pub mod site;
pub use proxy::{Direction, FaultPlan, FaultProxy, Harm, LEAST_FLIPPED, Repeats};
