//! Test servers, an in-memory store and the store conformance suite.
