//! Objects made from other objects: rewrite and compose.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::resource::{Make, Mask, new_object, writable};
use super::{Gcs, check_generation, document, invalid, json_text, no_such_object};
use crate::Object;
use crate::reply::Result;

pub(super) fn rewrite(gcs: Gcs) -> Result {
    let request = gcs.request;
    let param = |name| request.param(name).unwrap_or_default();
    let source = gcs.find(param("sourceBucket"), param("sourceObject"))?;
    check_generation(request.number("ifSourceGenerationMatch")?, source.generation)?;
    let size = source.object.body.len();
    let done = request.number("rewriteToken")?.unwrap_or(0) + gcs.settings.rewrite_step;
    let size_text = size.to_string();
    if done < size {
        let done = done.to_string();
        return Ok(document(&json!({
            "done": false, "rewriteToken": done, "totalBytesRewritten": done, "objectSize": size_text,
        })));
    }
    let mut fields = writable(&gcs.json()?)?;
    if fields.is_empty() {
        fields = source.object.gcs.clone();
        fields.retain(|name, _| {
            !["acl", "temporaryHold", "kmsKeyName", "storageClass"].contains(&&**name)
        });
    }
    fields.extend(
        request.param("destinationKmsKeyName").map(|key| ("kmsKeyName".into(), key.into())),
    );
    let object = Object { gcs: fields, modified: Timestamp::now(), ..source.object.clone() };
    let stored = gcs.commit(&request.key, object, request.number("ifGenerationMatch")?)?;
    let mut text = format!(
        r#"{{"done":true,"totalBytesRewritten":"{size}","objectSize":"{size}","resource":"#
    );
    Mask::inside(&gcs, "resource")?.render(&gcs, &request.key, &stored, &mut text);
    Ok(json_text(text + "}"))
}

pub(super) fn compose(gcs: Gcs) -> Result {
    let (request, order) = (gcs.request, gcs.json()?);
    let sources = order["sourceObjects"].as_array().filter(|it| (1..=32).contains(&it.len()));
    let sources = sources.ok_or_else(|| invalid("A composition takes 1 to 32 sources."))?;
    let name_of = |source: &Value| source["name"].as_str().unwrap_or_default().to_owned();
    let found = sources.iter().map(|source| {
        let stored = gcs.find(&request.bucket, &name_of(source))?;
        let wanted = &source["generation"];
        let is_wanted = wanted.is_null()
            || *wanted == stored.generation
            || *wanted == *stored.generation.to_string();
        if is_wanted { Ok(stored) } else { Err(no_such_object()) }
    });
    let found = found.collect::<Result<Vec<_>>>()?;
    let bodies: Vec<_> = found.iter().map(|stored| &stored.object.body[..]).collect();
    let mut object = new_object(bodies.concat().into(), &order["destination"], Make::Composite)?;
    object.gcs.extend(request.param("kmsKeyName").map(|key| ("kmsKeyName".into(), key.into())));
    // It has the class of its sources, whatever the request says.
    object.gcs.extend(
        found[0].object.gcs.get("storageClass").map(|it| ("storageClass".into(), it.clone())),
    );
    let components =
        found.iter().map(|it| it.object.gcs.get("componentCount").and_then(Value::as_u64));
    let components: u64 = components.map(|count| count.unwrap_or(1)).sum();
    object.gcs.insert("componentCount".into(), components.into());
    let deletes_sources = order["deleteSourceObjects"] == true;
    if deletes_sources {
        found.iter().try_for_each(|stored| gcs.check_unlocked(&stored.object))?;
    }
    let stored = gcs.commit(&request.key, object, request.number("ifGenerationMatch")?)?;
    for source in sources.iter().map(name_of).filter(|name| deletes_sources && *name != request.key)
    {
        gcs.store.delete(&request.bucket, &source);
    }
    gcs.describe(&request.key, &stored)
}
