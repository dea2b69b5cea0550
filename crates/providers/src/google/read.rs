//! Looks objects up and reads them.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};
use hyper::Method;
use hyper::header::{ACCEPT_ENCODING, HeaderValue};
use sealift_core::{Entry, ErrorKind, Head, Key, Reading, Result};
use serde_json::{Value, json};

use super::bucket::Bucket;
use super::fault::taking;
use super::metadata;
use super::resource::{DESCRIPTION, IDENTITY, Resource, generation, parse};
use crate::http::{Wanted, changed, header_text};

impl Bucket {
    pub async fn resource(&self, name: &str, fields: &str) -> Result<Option<Vec<u8>>> {
        match self.fetch(self.call(Method::GET, self.object_path(name)).fields(fields)).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind == ErrorKind::MissingRoot => Err(self.missing()),
            document => document.map(Some),
        }
    }

    pub async fn stat(&self, name: &str, key: &Key) -> Result<Option<Head>> {
        let document = self.resource(name, &format!("{IDENTITY},{DESCRIPTION}")).await?;
        let Some(document) = document else { return Ok(None) };
        let resource: Resource = parse(&document)?;
        let mut head = Head { entry: resource.entry(key.clone()), ..Head::default() };
        head.metadata = metadata::read(&resource);
        head.entry.metadata = Some(head.metadata.clone().into());
        Ok(Some(head))
    }

    /// All that is known of exactly `entry`'s version.
    pub async fn describe(&self, name: &str, entry: &Entry) -> Result<Head> {
        match entry.metadata.as_deref().cloned() {
            Some(metadata) => Ok(Head { entry: entry.clone(), metadata, parts_digest: None }),
            None => Box::pin(self.stat_version(name, entry)).await,
        }
    }

    async fn stat_version(&self, name: &str, entry: &Entry) -> Result<Head> {
        let head = self.stat(name, &entry.key).await?;
        head.filter(|head| head.entry.version == entry.version).ok_or_else(changed)
    }

    pub async fn read(
        self: &Arc<Self>,
        name: &str,
        entry: &Entry,
        range: Option<Range<u64>>,
    ) -> Result<Reading> {
        let wanted = Wanted::new(entry.size, range.as_ref())?;
        let generation = generation(&entry.version);
        let call = self.call(Method::GET, format!("/download{}", self.object_path(name)));
        let mut call = call.query("alt", "media").query("ifGenerationMatch", generation);
        // Otherwise the store unpacks a gzip-encoded object, and ignores the range.
        call.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        wanted.ask(&mut call.headers);
        let head = match range {
            Some(_) => Head { entry: entry.clone(), ..Head::default() },
            None => self.describe(name, entry).await?,
        };
        let reply =
            self.send(call).await.map_err(taking(ErrorKind::Conflict, ErrorKind::Changed))?;
        let (reply, body) = reply.into_parts();
        let sent = header_text(&reply.headers, "x-goog-generation");
        if sent.is_some_and(|sent| sent != generation) {
            return Err(changed());
        }
        let mut chunks = wanted.receive(reply.status, &reply.headers, body)?;
        if sent.is_none() {
            // An emulator neither honours the condition nor says what it sent. It serves one
            // request at a time, so the lookup has to wait for the last byte.
            let (bucket, name, entry) = (self.clone(), name.to_owned(), entry.clone());
            let failure = async move { bucket.stat_version(&name, &entry).await.err().map(Err) };
            chunks = chunks.chain(stream::once(failure).filter_map(std::future::ready)).boxed();
        }
        Ok(Reading { head, chunks })
    }

    /// The grants as JSON, in the form that a write takes.
    pub async fn acl(&self, name: &str, entry: &Entry) -> Result<String> {
        let call = self.call(Method::GET, format!("{}/acl", self.object_path(name)));
        let call = call.query("generation", generation(&entry.version));
        let document: Value = parse(&self.fetch(call).await?)?;
        let grants = document["items"].as_array().into_iter().flatten();
        let grants =
            grants.map(|grant| json!({ "entity": grant["entity"], "role": grant["role"] }));
        let mut grants: Vec<_> = grants.collect();
        grants.sort_by_cached_key(Value::to_string);
        Ok(Value::from(grants).to_string())
    }
}
