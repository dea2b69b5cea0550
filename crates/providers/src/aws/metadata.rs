//! Metadata to and from headers. File attributes follow rclone's convention.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use jiff::Timestamp;
use sealift_core::{
    Attribute, ContentHeader, ErrorKind, FileAttributes, Key, Meaning, Metadata, ObjectAttributes,
    Result, Target,
};

use crate::attributes::parse_time;

const USER_PREFIX: &str = "x-amz-meta-";
/// For the names and values together.
const MAX_USER_BYTES: usize = 2048;
const SYMLINK: &str = "sealift-symlink";
const CREATED: &str = "btime";

const PERMISSIONS: u32 = 0o7777;
const FOLDER_TYPE: u32 = 0o040000;
const FILE_TYPE: u32 = 0o100000;
const LINK_TYPE: u32 = 0o120000;
const NANOS: u128 = 1_000_000_000;

/// How a store takes user metadata that is not ASCII.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NonAscii {
    Raw,
    /// RFC 2047. AWS reads raw bytes as Latin-1, and answers in this form itself.
    EncodedWords,
}

pub(super) fn write(target: &Target, style: NonAscii, headers: &mut HeaderMap) -> Result<()> {
    let Metadata { headers: content, user, file, object } = &target.metadata;
    for (header, value) in content {
        headers.insert(header.http_name(), header_value(header.http_name(), value)?);
    }
    let mut size = 0;
    let mut add = |name: &str, value: &[u8]| {
        size += name.len() + value.len();
        if size > MAX_USER_BYTES {
            return Err(ErrorKind::TooLarge.because("the user metadata is over S3's limit of 2 KB"));
        }
        let unfit = |flaw| {
            ErrorKind::InvalidInput.because(format!("the metadata name {} {flaw}", Key::from(name)))
        };
        let header = HeaderName::try_from([USER_PREFIX, name].concat())
            .map_err(|_| unfit("cannot be part of an HTTP header"))?;
        let value = if style == NonAscii::EncodedWords && !value.is_ascii() {
            header_value(name, format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(value)).as_bytes())
        } else {
            header_value(name, value)
        };
        match headers.insert(header, value?) {
            Some(_) => Err(unfit("occurs twice, and S3 ignores letter case")),
            None => Ok(()),
        }
    };
    for (name, value) in user {
        add(name, value)?;
    }
    let created = object.created.map(|time| (CREATED, time.to_string()));
    for (name, value) in attributes(file, &target.key).chain(created) {
        if !user.iter().any(|(held, _)| held.eq_ignore_ascii_case(name)) {
            add(name, value.as_bytes())?;
        }
    }
    Ok(())
}

pub(super) fn read(headers: &HeaderMap) -> Metadata {
    let joined = |name: &str| {
        let mut values = headers.get_all(name).iter().map(HeaderValue::as_bytes);
        let first = values.next()?.to_vec();
        Some(values.fold(first, |all, next| [&all, &b","[..], next].concat()))
    };
    let content = ContentHeader::ALL.into_iter().filter_map(|header| {
        let name = header.http_name();
        let value = match header {
            ContentHeader::ContentEncoding => without_framing(joined(name)?)?,
            ContentHeader::ContentLanguage | ContentHeader::CacheControl => joined(name)?,
            // These are not lists, so of two values one must go.
            _ => headers.get_all(name).iter().next_back()?.as_bytes().to_vec(),
        };
        Some((header, value))
    });
    let user = headers.keys().filter_map(|header| {
        Some((header.as_str().strip_prefix(USER_PREFIX)?.to_owned(), joined(header.as_str())?))
    });
    let mut user: Vec<_> = user.collect();
    user.sort_unstable();

    let text = |name: &str| {
        let (_, value) = user.iter().find(|(held, _)| held == name)?;
        str::from_utf8(value).ok()
    };
    let file = FileAttributes {
        modified: text("mtime").and_then(parse_time),
        mode: text("mode").and_then(parse_mode),
        uid: text("uid").and_then(|uid| uid.parse().ok()),
        gid: text("gid").and_then(|gid| gid.parse().ok()),
        is_symlink: text(SYMLINK) == Some("true"),
    };
    let created = text(CREATED).and_then(|time| time.parse().ok());
    let object = ObjectAttributes { created, ..ObjectAttributes::default() };
    Metadata { headers: content.collect(), user, file, object }
}

pub(super) fn meaning_of(name: &str) -> Option<Meaning> {
    Some(Meaning::Attribute(match name.to_ascii_lowercase().as_str() {
        "mtime" => return Some(Meaning::Modified),
        "mode" => Attribute::Mode,
        "uid" => Attribute::Uid,
        "gid" => Attribute::Gid,
        SYMLINK => Attribute::Symlink,
        CREATED => Attribute::TimeCreated,
        _ => return None,
    }))
}

fn header_value(name: &str, value: &[u8]) -> Result<HeaderValue> {
    HeaderValue::from_bytes(value).map_err(|_| {
        let message =
            format!("the metadata {name} holds a control character, which S3 cannot store");
        ErrorKind::InvalidInput.because(message)
    })
}

fn attributes(file: &FileAttributes, key: &Key) -> impl Iterator<Item = (&'static str, String)> {
    let file_type = match (file.is_symlink, key.names_folder()) {
        (true, _) => LINK_TYPE,
        (false, true) => FOLDER_TYPE,
        (false, false) => FILE_TYPE,
    };
    [
        ("mtime", file.modified.map(format_time)),
        ("mode", file.mode.map(|mode| format!("{:o}", file_type | mode))),
        ("uid", file.uid.map(|uid| uid.to_string())),
        ("gid", file.gid.map(|gid| gid.to_string())),
        (SYMLINK, file.is_symlink.then(|| "true".into())),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
}

/// Some stores keep `aws-chunked`, which described the upload and not the stored bytes.
fn without_framing(encoding: Vec<u8>) -> Option<Vec<u8>> {
    let codings = encoding.split(|&byte| byte == b',');
    let kept: Vec<_> = codings.filter(|coding| coding.trim_ascii() != b"aws-chunked").collect();
    Some(kept.join(&b',').trim_ascii().to_vec()).filter(|kept| !kept.is_empty())
}

fn format_time(time: Timestamp) -> String {
    let sign = if time < Timestamp::UNIX_EPOCH { "-" } else { "" };
    let nanos = time.as_nanosecond().unsigned_abs();
    format!("{sign}{}.{:09}", nanos / NANOS, nanos % NANOS)
}

/// Other tools write the mode in decimal, which read as octal has no valid file type.
fn parse_mode(text: &str) -> Option<u32> {
    let mode = u32::from_str_radix(text, 8).ok()?;
    matches!(mode & !PERMISSIONS, 0 | FOLDER_TYPE | FILE_TYPE | LINK_TYPE)
        .then_some(mode & PERMISSIONS)
}

#[cfg(test)]
mod tests {
    use sealift_core::Condition;

    use super::*;

    #[test]
    fn times_keep_their_nanoseconds_on_both_sides_of_the_epoch() {
        for text in ["1700000000.000000123", "0.000000000", "-0.500000000", "-12.250000000"] {
            assert_eq!(format_time(parse_time(text).unwrap()), text);
        }
        assert_eq!(parse_time("17.5"), Timestamp::new(17, 500_000_000).ok());
        assert_eq!(parse_time("17"), Timestamp::new(17, 0).ok());
        assert_eq!(parse_time("99999999999999999"), None);
    }

    #[test]
    fn a_decimal_mode_is_not_misread_as_octal() {
        assert_eq!(parse_mode("100755"), Some(0o755));
        assert_eq!(parse_mode("33261"), None);
    }

    #[test]
    fn aws_gets_non_ascii_values_as_encoded_words() {
        let metadata = Metadata { user: vec![("city".into(), "é".into())], ..Metadata::default() };
        let target = Target { key: "k".into(), condition: Condition::Absent, metadata };
        let mut headers = HeaderMap::new();
        write(&target, NonAscii::EncodedWords, &mut headers).unwrap();
        assert_eq!(headers["x-amz-meta-city"], "=?UTF-8?B?w6k=?=");
    }

    #[test]
    fn a_stored_aws_chunked_coding_is_not_passed_on() {
        assert_eq!(without_framing(b"aws-chunked, gzip".to_vec()), Some(b"gzip".to_vec()));
        assert_eq!(without_framing(b"gzip, br".to_vec()), Some(b"gzip, br".to_vec()));
        assert_eq!(without_framing(b"aws-chunked".to_vec()), None);
    }
}
