//! What travels with an object besides its bytes.

use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// Values are bytes, as on the wire.
    pub headers: Vec<(ContentHeader, Vec<u8>)>,
    /// Names are without the store's own prefix.
    pub user: Vec<(String, Vec<u8>)>,
    /// An object store keeps these in user metadata. On a read it fills them in and leaves `user`
    /// whole; on a write it adds those that `user` does not already hold.
    pub file: FileAttributes,
}

impl Metadata {
    pub fn header(&self, name: ContentHeader) -> Option<&[u8]> {
        self.headers.iter().find(|(header, _)| *header == name).map(|(_, value)| value.as_slice())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContentHeader {
    ContentType,
    ContentEncoding,
    ContentDisposition,
    ContentLanguage,
    CacheControl,
    Expires,
}

impl ContentHeader {
    pub const ALL: [Self; 6] = [
        Self::ContentType,
        Self::ContentEncoding,
        Self::ContentDisposition,
        Self::ContentLanguage,
        Self::CacheControl,
        Self::Expires,
    ];

    pub fn http_name(self) -> &'static str {
        match self {
            Self::ContentType => "content-type",
            Self::ContentEncoding => "content-encoding",
            Self::ContentDisposition => "content-disposition",
            Self::ContentLanguage => "content-language",
            Self::CacheControl => "cache-control",
            Self::Expires => "expires",
        }
    }
}

/// A source reports all that it knows. A sink applies all that it is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileAttributes {
    pub modified: Option<Timestamp>,
    /// Permission bits only (`0o7777`).
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// The content is the target of a symbolic link.
    pub is_symlink: bool,
}
