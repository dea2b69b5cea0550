//! Scans, pairs, decides, copies and deletes, between any two stores.
