//! The stores that sealift reads and writes.

#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "aws")]
mod environment;
#[cfg(feature = "aws")]
mod http;
#[cfg(feature = "aws")]
mod location;
#[cfg(feature = "posix")]
pub mod posix;
#[cfg(feature = "aws")]
mod providers;
#[cfg(feature = "aws")]
mod rclone;
#[cfg(feature = "aws")]
mod settings_file;

#[cfg(feature = "aws")]
pub use environment::Environment;
#[cfg(feature = "aws")]
pub use providers::{OpenOptions, Providers, Settings};

/// What a location is opened for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A missing root is an error.
    #[default]
    Source,
    /// A missing root folder reads as empty until it is made. A bucket is never made.
    Sink,
}
