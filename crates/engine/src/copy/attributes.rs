//! Which metadata a copy gets.

use sealift_core::{ContentHeader, Entry, FileAttributes, Metadata};

use crate::Preserve;
use crate::run::Run;

const SET_UID: u32 = 0o4000;
const SET_GID: u32 = 0o2000;

pub(crate) fn for_sink(run: &Run, entry: &Entry, mut metadata: Metadata) -> Metadata {
    let file = &mut metadata.file;
    *file = preserved(*file, run.options.preserve);
    if run.sink.is_tree() {
        file.modified =
            file.modified.or(Some(entry.modified)).filter(|_| !entry.key.names_folder());
        // Without its owner, the file would run with the rights of whoever copied it.
        let foreign = file.uid.map_or(SET_UID, |_| 0) | file.gid.map_or(SET_GID, |_| 0);
        file.mode =
            file.mode.map(|mode| if entry.key.names_folder() { mode } else { mode & !foreign });
    } else if run.source.is_tree() {
        let name = entry.key.as_str().filter(|_| !file.is_symlink).unwrap_or_default();
        let content_type =
            mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
        metadata.headers.push((ContentHeader::ContentType, content_type.into()));
    }
    metadata
}

fn preserved(file: FileAttributes, preserve: Preserve) -> FileAttributes {
    let is_symlink = file.is_symlink && preserve.symlink;
    FileAttributes {
        modified: file.modified,
        mode: file.mode.filter(|_| preserve.mode && !is_symlink),
        uid: file.uid.filter(|_| preserve.uid),
        gid: file.gid.filter(|_| preserve.gid),
        is_symlink,
    }
}

/// Whether the sink has the attributes that a copy would give it. Its mtime may differ.
pub(crate) fn are_in_place(wanted: FileAttributes, actual: FileAttributes) -> bool {
    let pairs = [(wanted.mode, actual.mode), (wanted.uid, actual.uid), (wanted.gid, actual.gid)];
    pairs.iter().all(|(wanted, actual)| wanted.is_none() || wanted == actual)
        && (actual.is_symlink || !wanted.is_symlink)
}
