//! The part of a bucket that a store is rooted at.

use sealift_core::{Key, Place};

pub(crate) struct Prefix {
    /// What goes before the bucket in the store's name: `s3://` or `remote:`.
    label: String,
    /// As written, perhaps without its final slash.
    path: String,
    /// Empty, or ending in a slash.
    pub root: String,
    pub name: String,
    pub place: Place,
}

impl Prefix {
    pub fn new(label: &str, system: String, bucket: &str, path: &str) -> Self {
        let slash = if path.is_empty() || path.ends_with('/') { "" } else { "/" };
        let root = format!("{path}{slash}");
        let place = Place {
            system,
            container: bucket.into(),
            path: root.as_str().into(),
            ..Place::default()
        };
        let separator = if path.is_empty() { "" } else { "/" };
        let name = format!("{label}{bucket}{separator}{path}");
        Self { label: label.into(), path: path.into(), root, name, place }
    }

    /// See [`sealift_core::Store::as_object`].
    pub fn as_object(&self) -> Option<(Self, Key)> {
        let (parent, last) = self.path.split_at(self.path.rfind('/').map_or(0, |at| at + 1));
        let Place { system, container, .. } = &self.place;
        (!last.is_empty())
            .then(|| (Self::new(&self.label, system.clone(), container, parent), last.into()))
    }
}
