//! Real servers and independent clients, from the folder that `scripts/install-tools` fills.
//!
//! A test that uses them is marked `#[ignore = "needs ..."]`. Everything here panics on failure.

mod process;
mod s3;
mod tools;

pub use s3::{S3Server, boto3};
pub use tools::{isolate, stdout_of, tool};
