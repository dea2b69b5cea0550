//! An in-memory S3 with cloud latency and faults, for benchmarks and tests.
