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
    pub object: ObjectAttributes,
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

/// A source reports those that cost no further request. A sink applies all that it is given, on
/// every path, server-side copies too, and leaves the rest to the bucket's defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectAttributes {
    /// In the words of its store: `STANDARD_IA`, `NEARLINE`, `Cool`.
    pub storage_class: Option<String>,
    /// A key that the customer manages, or an Azure encryption scope. Not a key's version.
    pub kms_key: Option<String>,
    pub temporary_hold: bool,
    /// A sink that cannot set it keeps it in its own way: GCS as the custom time.
    pub created: Option<Timestamp>,
    /// Only ever reported, by a store that keeps `created` there.
    pub custom_time: Option<Timestamp>,
    /// From [`crate::Store::acl`]. Only a store of the same family can read it.
    pub acl: Option<String>,
    /// From [`crate::Store::tags`].
    pub tags: Vec<(String, String)>,
}

/// What is copied only on request. Receipts depend on the order, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attribute {
    Mode,
    Uid,
    Gid,
    Symlink,
    StorageClass,
    KmsKey,
    TemporaryHold,
    TimeCreated,
    Acl,
    Tags,
}

impl Attribute {
    pub const OF_FILES: &[Self] = &[Self::Mode, Self::Uid, Self::Gid, Self::Symlink];
    pub const ALL: [Self; 10] = [
        Self::StorageClass,
        Self::KmsKey,
        Self::TemporaryHold,
        Self::TimeCreated,
        Self::Acl,
        Self::Mode,
        Self::Uid,
        Self::Gid,
        Self::Symlink,
        Self::Tags,
    ];

    /// As users write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mode => "mode",
            Self::Uid => "uid",
            Self::Gid => "gid",
            Self::Symlink => "symlink",
            Self::StorageClass => "storage-class",
            Self::KmsKey => "kms-key",
            Self::TemporaryHold => "temporary-hold",
            Self::TimeCreated => "time-created",
            Self::Acl => "acl",
            Self::Tags => "tags",
        }
    }
}

/// What a store keeps under a name in user metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// [`FileAttributes::modified`].
    Modified,
    Attribute(Attribute),
}
