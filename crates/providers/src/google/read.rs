//! Looks objects up and reads them.

use std::ops::Range;

use futures::future::try_join;
use hyper::Method;
use hyper::header::{ACCEPT_ENCODING, HeaderValue};
use sealift_core::{Entry, ErrorKind, Head, Key, Metadata, Reading, Result};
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
        match entry.metadata.as_deref().map(Metadata::clone) {
            Some(metadata) => Ok(Head { entry: entry.clone(), metadata, parts_digest: None }),
            None => Box::pin(self.stat_version(name, entry)).await,
        }
    }

    async fn stat_version(&self, name: &str, entry: &Entry) -> Result<Head> {
        let head = self.stat(name, &entry.key).await?;
        head.filter(|head| head.entry.version == entry.version).ok_or_else(changed)
    }

    pub async fn read(
        &self,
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
        let head = async {
            match range {
                Some(_) => Ok(Head { entry: entry.clone(), ..Head::default() }),
                None => self.describe(name, entry).await,
            }
        };
        let both = try_join(self.send(call), head).await;
        let (reply, head) = both.map_err(taking(ErrorKind::Conflict, ErrorKind::Changed))?;
        let (reply, body) = reply.into_parts();
        match header_text(&reply.headers, "x-goog-generation") {
            Some(sent) if sent == generation => {}
            Some(_) => return Err(changed()),
            // An emulator neither honours the condition nor says what it sent.
            None => drop(Box::pin(self.stat_version(name, entry)).await?),
        }
        Ok(Reading { head, chunks: wanted.receive(reply.status, &reply.headers, body)? })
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
