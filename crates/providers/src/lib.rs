//! The stores that sealift reads and writes.

#[cfg(feature = "posix")]
pub mod posix;

/// What a location is opened for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A missing root is an error.
    #[default]
    Source,
    /// A missing root folder reads as empty until it is made. A bucket is never made.
    Sink,
}
