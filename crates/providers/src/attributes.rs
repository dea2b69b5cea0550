//! File attributes as the text of user metadata.

use jiff::Timestamp;

/// rclone writes `mtime` in seconds on S3, and in RFC 3339 elsewhere. A copy brings either along.
pub(crate) fn parse_time(text: &str) -> Option<Timestamp> {
    parse_seconds(text).or_else(|| text.parse().ok())
}

fn parse_seconds(text: &str) -> Option<Timestamp> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut digits = fraction.chars().chain(std::iter::repeat('0')).take(9);
    let nanos = digits.try_fold(0, |nanos, digit| Some(nanos * 10 + digit.to_digit(10)? as i32))?;
    Timestamp::new(seconds.parse().ok()?, if text.starts_with('-') { -nanos } else { nanos }).ok()
}
