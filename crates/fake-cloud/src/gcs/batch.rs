//! Several requests in one.

use bytes::Bytes;

use super::{Gcs, error_document, invalid, route};
use crate::Fault;
use crate::api::Call;
use crate::reply::{Refusal, Reply, Result};

const BOUNDARY: &str = "batch_reply";

pub(super) fn run(gcs: Gcs) -> Result {
    let boundary = gcs.request.header("content-type").and_then(|it| it.split_once("boundary="));
    let boundary = boundary.ok_or_else(|| invalid("There is no boundary."))?.1.trim_matches('"');
    let (body, delimiter) = (String::from_utf8_lossy(&gcs.request.body), format!("--{boundary}"));
    let parts: Vec<_> = body.split(&delimiter).skip(1).filter(|it| !it.starts_with("--")).collect();
    if parts.len() > 100 {
        return Err(invalid("A batch holds at most 100 requests."));
    }
    let mut replies = Vec::new();
    for part in &parts {
        let id = part.lines().find_map(|line| line.strip_prefix("Content-ID: <"));
        let id = id.map(|id| format!("Content-ID: <response-{id}\r\n")).unwrap_or_default();
        let Reply { status, body, .. } = answer(gcs, part).unwrap_or_else(error_document);
        replies.push(format!(
            "--{BOUNDARY}\r\nContent-Type: application/http\r\n{id}\r\nHTTP/1.1 {status}\r\n\
             Content-Length: {}\r\n\r\n{}\r\n",
            body.len(),
            String::from_utf8_lossy(&body)
        ));
    }
    // No order is promised, so a client that gave ids must use them.
    if parts.iter().all(|part| part.contains("Content-ID")) {
        replies.reverse();
    }
    let reply = Reply::new(200, format!("{}--{BOUNDARY}--\r\n", replies.concat()));
    Ok(reply.with("content-type", &format!("multipart/mixed; boundary={BOUNDARY}")))
}

fn answer(gcs: Gcs, part: &str) -> Result {
    let line = part.lines().find_map(|line| line.strip_suffix(" HTTP/1.1")?.split_once(' '));
    let inner = line
        .and_then(|(method, uri)| hyper::Request::builder().method(method).uri(uri).body(()).ok());
    let (mut head, ()) = inner.ok_or_else(|| invalid("There is no request line."))?.into_parts();
    head.headers = gcs.request.headers.clone();
    let request = route::request(head, Bytes::new())?;
    if let Some(Fault::FailKeys { keys, code }) = gcs.fault
        && keys.contains(&request.key)
    {
        let status = if *code == "backendError" { 503 } else { 403 };
        return Err(Refusal::new(status, code, "an injected fault"));
    }
    let call = Call { store: gcs.store, config: gcs.config, request: &request, fault: None };
    Gcs { call: &call, settings: gcs.settings }.dispatch()
}
