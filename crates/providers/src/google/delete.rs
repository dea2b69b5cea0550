//! Deletes objects, a hundred to a request.

use std::fmt::Write;

use bytes::Bytes;
use futures::future::join_all;
use hyper::header::CONTENT_TYPE;
use hyper::{Method, StatusCode};
use sealift_core::{ErrorKind, Result};

use super::bucket::{Bucket, Call};
use super::fault::{malformed, refusal};
use crate::http::header_text;

const MAX_BATCH: usize = 100;
const MAX_REPLY: usize = 4 << 20;
/// No request line can hold it: a plus sign is always encoded.
const BOUNDARY: &str = "sealift+batch";

impl Bucket {
    /// Leaves a noncurrent version behind, if the bucket keeps them.
    pub fn deletion(&self, name: &str, generation: &str) -> Call {
        self.call(Method::DELETE, self.object_path(name)).query("ifGenerationMatch", generation)
    }

    /// Leaves no noncurrent version.
    pub fn erasure(&self, name: &str, generation: &str) -> Call {
        self.call(Method::DELETE, self.object_path(name)).query("generation", generation)
    }

    /// One outcome for each call, in order.
    pub async fn delete(&self, calls: Vec<Call>) -> Result<Vec<Result<()>>> {
        let outcomes = match <[Call; 1]>::try_from(calls) {
            Ok([only]) => vec![self.fetch(only).await.map(drop)],
            Err(calls) => {
                let targets: Vec<_> = calls.into_iter().map(|call| call.target).collect();
                let batches = targets.chunks(MAX_BATCH).map(|batch| self.send_batch(batch));
                join_all(batches).await.into_iter().collect::<Result<Vec<_>>>()?.concat()
            }
        };
        let outcomes = outcomes.into_iter().map(|outcome| match outcome {
            Err(error) => match error.kind {
                ErrorKind::NotFound => Ok(Ok(())),
                ErrorKind::Conflict => Ok(Err(ErrorKind::Changed.because(error.message))),
                ErrorKind::AccessDenied | ErrorKind::Locked | ErrorKind::Other => Ok(Err(error)),
                // The whole call can be repeated, since what is gone is no error.
                _ => Err(error),
            },
            deleted => Ok(deleted),
        });
        outcomes.collect()
    }

    async fn send_batch(&self, targets: &[String]) -> Result<Vec<Result<()>>> {
        let mut body = String::new();
        for (index, target) in targets.iter().enumerate() {
            let _ = write!(
                body,
                "--{BOUNDARY}\r\nContent-Type: application/http\r\nContent-ID: <{index}>\r\n\r\n\
                 DELETE {target} HTTP/1.1\r\n\r\n\r\n"
            );
        }
        let _ = write!(body, "--{BOUNDARY}--\r\n");
        let content_type = format!("multipart/mixed; boundary=\"{BOUNDARY}\"");
        let call = Call::new(Method::POST, "/batch/storage/v1".into());
        let reply = self.send(call.body(&content_type, Bytes::from(body).into())).await?;
        let (head, body) = reply.into_parts();
        let body = body.collect_up_to(MAX_REPLY).await?;
        let content_type = header_text(&head.headers, CONTENT_TYPE).unwrap_or_default();
        outcomes(content_type, &String::from_utf8_lossy(&body), targets.len()).ok_or_else(malformed)
    }
}

/// `None` unless the reply answers each of `count` requests.
fn outcomes(content_type: &str, body: &str, count: usize) -> Option<Vec<Result<()>>> {
    let boundary = content_type.split_once("boundary=")?.1.split(';').next()?.trim_matches('"');
    let delimiter = format!("--{boundary}");
    let (parts, _) = body.rsplit_once(&format!("{delimiter}--"))?;
    let mut outcomes = vec![None; count];
    for (position, part) in parts.split(&delimiter).skip(1).enumerate() {
        let (envelope, reply) = part.split_once("HTTP/1.1 ")?;
        let index = match envelope.split_once("<response-") {
            Some((_, rest)) => rest.split_once('>')?.0.parse().ok()?,
            None => position,
        };
        let status: StatusCode = reply.get(..3)?.parse().ok()?;
        let complaint = reply.split_once("\r\n\r\n").map_or("", |(_, complaint)| complaint);
        *outcomes.get_mut(index)? = Some(match status.is_success() {
            true => Ok(()),
            false => Err(refusal(status, complaint.as_bytes())),
        });
    }
    outcomes.into_iter().collect()
}
