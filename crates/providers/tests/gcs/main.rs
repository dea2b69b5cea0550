//! The GCS store, on the strict fake and on gcp-storage-emulator.

mod conformance;
mod credentials;
mod listing;
mod objects;
mod support;
mod uploads;
