//! Text in paths, queries and headers, as signatures need it.

use hyper::header::HeaderValue;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

pub(crate) fn encode_component(value: &str) -> PercentEncode<'_> {
    utf8_percent_encode(value, RESERVED)
}

pub(crate) fn encode_path(name: &str) -> PercentEncode<'_> {
    utf8_percent_encode(name, RESERVED_IN_PATH)
}

/// For text that we have made from digits, base64 or percent escapes.
pub(crate) fn ascii_value(text: String) -> HeaderValue {
    HeaderValue::try_from(text).expect("the text is visible ASCII")
}
