//! Listing objects.

use std::ops::Bound::{Included, Unbounded};

use serde_json::Value;

use super::resource::Mask;
use super::{Gcs, invalid, json_text};
use crate::Fault;
use crate::reply::Result;

pub(super) fn objects(gcs: Gcs) -> Result {
    let param = |name| gcs.request.param(name).unwrap_or_default();
    let (prefix, delimiter, end) = (param("prefix"), param("delimiter"), param("endOffset"));
    let resume = const_hex::decode(param("pageToken").trim_start_matches('t'));
    let resume = resume.map_err(|_| invalid("Invalid page token."))?;
    let mut start = prefix.max(param("startOffset")).as_bytes().max(&resume).to_vec();
    let mut room = match gcs.fault {
        Some(Fault::EmptyPage) => 0,
        _ => gcs.request.number("maxResults")?.unwrap_or(usize::MAX).min(gcs.config.page_size),
    };
    let mask = Mask::inside(&gcs, "items")?;
    let bucket = gcs.objects(&gcs.request.bucket)?;
    let (mut items, mut prefixes, mut next) = (String::new(), Vec::new(), None);
    'seek: loop {
        for (key, stored) in bucket.objects.range::<[u8], _>((Included(&start[..]), Unbounded)) {
            let name = String::from_utf8_lossy(key);
            if !name.starts_with(prefix) || (!end.is_empty() && *name >= *end) {
                break;
            }
            if room == 0 {
                next = Some(const_hex::encode(key));
                break;
            }
            room -= 1;
            if let Some(at) = name[prefix.len()..].find(delimiter).filter(|_| !delimiter.is_empty())
            {
                let folder = &name[..prefix.len() + at + delimiter.len()];
                prefixes.push(folder.to_owned());
                start = [folder.as_bytes(), &[0xff]].concat();
                continue 'seek;
            }
            items.push(if items.is_empty() { '[' } else { ',' });
            mask.render(&gcs, &name, stored, &mut items);
        }
        break;
    }
    let mut page = String::from(r#"{"kind":"storage#objects""#);
    page.extend(next.map(|next| format!(r#","nextPageToken":"t{next}""#)));
    if !prefixes.is_empty() {
        page += &format!(r#","prefixes":{}"#, Value::from(prefixes));
    }
    if !items.is_empty() {
        page.extend([r#","items":"#, &items, "]"]);
    }
    Ok(json_text(page + "}"))
}
