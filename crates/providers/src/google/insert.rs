//! Writes a whole object in one request, which the store checks against its CRC.

use bytes::Bytes;
use futures::{StreamExt, stream};
use hyper::Method;
use sealift_core::{Chunk, Condition, Digest, ErrorKind, Result};
use serde_json::Value;

use super::bucket::{Bucket, Call};
use super::metadata::Description;
use super::resource::{WRITTEN, base64, expected_generation};
use crate::http::Body;

impl Bucket {
    /// Returns the new object's resource.
    pub async fn insert(
        &self,
        name: &str,
        condition: &Condition,
        mut description: Description,
        body: &[Chunk],
        crc: Digest,
    ) -> Result<Vec<u8>> {
        let call = self.upload_call("multipart", name, &description);
        let call = call.query("ifGenerationMatch", expected_generation(condition));
        let content_type = description.content_type().to_owned();
        description.resource.insert("crc32c".into(), base64(crc).into());
        let boundary = format!("{:032x}", fastrand::u128(..));
        let opening = format!(
            "--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{}\r\n\
             --{boundary}\r\nContent-Type: {content_type}\r\n\r\n",
            Value::Object(description.resource)
        );
        let closing = format!("\r\n--{boundary}--\r\n");
        let mut pieces = vec![Bytes::from(opening)];
        pieces.extend(body.iter().cloned().flat_map(Chunk::into_bytes));
        pieces.push(closing.into());
        let len = pieces.iter().map(|piece| piece.len() as u64).sum();
        let body = Body::streamed(len, stream::iter(pieces).map(Ok).boxed());
        self.upload(call.body(&format!("multipart/related; boundary={boundary}"), body)).await
    }

    pub fn upload_call(&self, kind: &str, name: &str, description: &Description) -> Call {
        self.call(Method::POST, format!("/upload/storage/v1/b/{}/o", self.name))
            .query("uploadType", kind)
            .query("name", name)
            .query_if("kmsKeyName", description.kms_key.as_deref())
            .query_if("predefinedAcl", description.predefined_acl.as_deref())
            .fields(WRITTEN)
    }

    pub async fn upload(&self, call: Call) -> Result<Vec<u8>> {
        self.fetch(call).await.map_err(|error| match error.kind {
            ErrorKind::NotFound | ErrorKind::MissingRoot => self.missing(),
            _ => error,
        })
    }
}
