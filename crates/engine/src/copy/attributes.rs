//! Which metadata a copy gets.

use sealift_core::{
    Attribute, ContentHeader, Entry, FileAttributes, Head, Kind, Meaning, Metadata,
    ObjectAttributes, Result,
};

use crate::flow::Side;
use crate::run::Run;
use crate::{Options, Preserve};

const SET_UID: u32 = 0o4000;
const SET_GID: u32 = 0o2000;

/// Turns the source's `metadata` into the copy's. It asks the source for its ACL and tags, if the
/// run keeps them.
pub(crate) async fn for_sink(run: &Run, entry: &Entry, mut metadata: Metadata) -> Result<Metadata> {
    let Metadata { file, object, .. } = &mut metadata;
    *file = preserved(*file, run.options.preserve);
    if run.options.preserve.has(Attribute::StorageClass) && object.storage_class.is_none() {
        // Azure tells a blob's tier only in a lookup.
        let head = Box::pin(run.source.stat(&entry.key)).await?;
        object.storage_class = head.and_then(|head| head.metadata.object.storage_class);
    }
    *object = asked_for(std::mem::take(object), &run.options);
    fetch_acl_and_tags(&run.source, entry, run.options.preserve, object).await?;
    if run.sink.is_tree() {
        file.modified =
            file.modified.or(Some(entry.modified)).filter(|_| !entry.key.names_folder());
        // Without its owner, the file would run with the rights of whoever copied it.
        let foreign = file.uid.map_or(SET_UID, |_| 0) | file.gid.map_or(SET_GID, |_| 0);
        file.mode =
            file.mode.map(|mode| if entry.key.names_folder() { mode } else { mode & !foreign });
    }
    let has_type = metadata.header(ContentHeader::ContentType).is_some();
    if run.source.is_tree() && !run.sink.is_local() && !has_type {
        let name = entry.key.as_str().filter(|_| !metadata.file.is_symlink).unwrap_or_default();
        let content_type =
            mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
        metadata.headers.push((ContentHeader::ContentType, content_type.into()));
    }
    if run.source.store.capabilities().family != run.sink.store.capabilities().family {
        drop_other_spellings(run, &mut metadata);
    }
    Ok(metadata)
}

fn preserved(file: FileAttributes, preserve: Preserve) -> FileAttributes {
    let is_symlink = file.is_symlink && preserve.has(Attribute::Symlink);
    FileAttributes {
        modified: file.modified,
        mode: file.mode.filter(|_| preserve.has(Attribute::Mode) && !is_symlink),
        uid: file.uid.filter(|_| preserve.has(Attribute::Uid)),
        gid: file.gid.filter(|_| preserve.has(Attribute::Gid)),
        is_symlink,
    }
}

fn asked_for(source: ObjectAttributes, options: &Options) -> ObjectAttributes {
    let keeps = |attribute| options.preserve.has(attribute);
    let storage_class = source.storage_class.filter(|_| keeps(Attribute::StorageClass));
    let kms_key = source.kms_key.filter(|_| keeps(Attribute::KmsKey));
    ObjectAttributes {
        storage_class: storage_class.or_else(|| options.storage_class.clone()),
        kms_key: kms_key.or_else(|| options.kms_key.clone()),
        temporary_hold: source.temporary_hold && keeps(Attribute::TemporaryHold),
        created: source.created.filter(|_| keeps(Attribute::TimeCreated)),
        ..ObjectAttributes::default()
    }
}

async fn fetch_acl_and_tags(
    side: &Side,
    entry: &Entry,
    preserve: Preserve,
    object: &mut ObjectAttributes,
) -> Result<()> {
    if preserve.has(Attribute::Acl) {
        let acl = Box::pin(side.call(|| side.store.acl(entry))).await;
        object.acl = acl.map_err(|error| error.context("cannot read its ACL"))?;
    }
    if preserve.has(Attribute::Tags) {
        let tags = Box::pin(side.call(|| side.store.tags(entry))).await;
        object.tags = tags.map_err(|error| error.context("cannot read its tags"))?;
    }
    Ok(())
}

/// The sink writes each attribute that travels under its own name. Under the source's name it
/// would be a second copy that nobody updates, and a value under the sink's name is such a copy.
fn drop_other_spellings(run: &Run, Metadata { user, file, object, .. }: &mut Metadata) {
    let travels = |meaning| match meaning {
        Meaning::Modified => file.modified.is_some(),
        Meaning::Attribute(Attribute::Mode) => file.mode.is_some() || file.is_symlink,
        Meaning::Attribute(Attribute::Uid) => file.uid.is_some(),
        Meaning::Attribute(Attribute::Gid) => file.gid.is_some(),
        Meaning::Attribute(Attribute::Symlink) => file.is_symlink,
        Meaning::Attribute(Attribute::TimeCreated) => object.created.is_some(),
        Meaning::Attribute(_) => false,
    };
    let stores = [&run.source.store, &run.sink.store];
    // `mode: production` is the user's own, whatever the name means to a store.
    let is_attribute =
        |value: &[u8]| matches!(value, [b'0'..=b'9' | b'-', ..] | b"true" | b"false");
    user.retain(|(name, value)| {
        !is_attribute(value) || !stores.iter().any(|it| it.meaning_of(name).is_some_and(travels))
    });
}

/// Whether a copy of an object that is under a customer's key would be under none that was named.
pub(crate) fn leaves_key_to_sink(run: &Run, copy: &ObjectAttributes) -> bool {
    copy.kms_key.is_none() && !run.sink.store.has_key_setting()
}

/// Whether the sink's object has every attribute that a copy would give it.
pub(crate) async fn sink_has_all(run: &Run, source: &Head, sink: &Head) -> Result<bool> {
    let wanted = for_sink(run, &source.entry, source.metadata.clone()).await?;
    let stray_link = sink.entry.kind == Kind::Symlink && !wanted.file.is_symlink;
    if stray_link
        || !are_in_place(wanted.file, sink.metadata.file)
        || !head_shows(&wanted.object, &sink.metadata.object)
    {
        return Ok(false);
    }
    let (wanted, mut actual) = (wanted.object, ObjectAttributes::default());
    fetch_acl_and_tags(&run.sink, &sink.entry, run.options.preserve, &mut actual).await?;
    Ok((wanted.acl.is_none() || wanted.acl == actual.acl)
        && wanted.tags.iter().all(|tag| actual.tags.contains(tag)))
}

/// Whether the sink has the file attributes that a copy would give it. Its mtime may differ.
pub(crate) fn are_in_place(wanted: FileAttributes, actual: FileAttributes) -> bool {
    let pairs = [(wanted.mode, actual.mode), (wanted.uid, actual.uid), (wanted.gid, actual.gid)];
    pairs.iter().all(|(wanted, actual)| wanted.is_none() || wanted == actual)
        && (actual.is_symlink || !wanted.is_symlink)
}

fn head_shows(wanted: &ObjectAttributes, actual: &ObjectAttributes) -> bool {
    fn is_met<T>(wanted: &Option<T>, actual: &Option<T>, same: fn(&T, &T) -> bool) -> bool {
        wanted.as_ref().is_none_or(|it| actual.as_ref().is_some_and(|actual| same(it, actual)))
    }
    // A store answers with a key's full name, which ends with the short one.
    let same_key = |wanted: &String, actual: &String| {
        let rest = actual.strip_suffix(wanted.as_str());
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', ':']))
    };
    is_met(&wanted.storage_class, &actual.storage_class, |a, b| a.eq_ignore_ascii_case(b))
        && is_met(&wanted.kms_key, &actual.kms_key, same_key)
        && [actual.created, actual.custom_time]
            .iter()
            .any(|actual| is_met(&wanted.created, actual, |a, b| a.as_second() == b.as_second()))
        && (actual.temporary_hold || !wanted.temporary_hold)
}
