//! The store's clock, as its `Date` headers show it.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use hyper::HeaderMap;
use hyper::header::{AGE, DATE, HeaderName};
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

/// A `Date` counts whole seconds, and servers refresh it about once a second.
const TOLERANCE_SECONDS: i64 = 2;

#[derive(Default)]
pub(crate) struct Clock {
    seconds_ahead: AtomicI64,
}

impl Clock {
    pub fn skew(&self) -> SignedDuration {
        SignedDuration::from_secs(self.seconds_ahead.load(Relaxed))
    }

    pub fn now(&self) -> Timestamp {
        let ours = Timestamp::now();
        ours.checked_add(self.skew()).unwrap_or(ours)
    }

    /// Learns from a reply to a request that left at `sent`, by our own clock.
    pub fn observe(&self, sent: Timestamp, headers: &HeaderMap) {
        // A reply from a cache carries the date of the original.
        let date = http_date(headers, DATE).filter(|_| !headers.contains_key(AGE));
        let Some(date) = date.map(Timestamp::as_second) else { return };
        let (least, most) = (date - Timestamp::now().as_second(), date - sent.as_second());
        let plausible = least - TOLERANCE_SECONDS..=most + TOLERANCE_SECONDS;
        if !plausible.contains(&self.seconds_ahead.load(Relaxed)) {
            self.seconds_ahead.store(if plausible.contains(&0) { 0 } else { least }, Relaxed);
        }
    }
}

pub(crate) fn http_date(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    static PARSER: DateTimeParser = DateTimeParser::new().relaxed_weekday(true);
    PARSER.parse_timestamp(headers.get(name)?.as_bytes()).ok()
}
