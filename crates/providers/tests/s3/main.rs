//! The S3 store, against real servers and against a fake that can misbehave.

mod access;
mod conformance;
mod copying;
mod credentials;
mod deleting;
mod listing;
mod minio;
mod reading;
mod support;
mod transport;
mod uploads;
mod writing;
