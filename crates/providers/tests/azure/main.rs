//! The Azure store, on Azurite and on the fake.

mod azurite;
mod blobs;
mod conformance;
mod credentials;
mod listing;
mod support;
