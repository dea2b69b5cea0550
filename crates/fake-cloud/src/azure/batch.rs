//! Blob Batch, for deletes.

use super::{Azure, refusal};
use crate::reply::{Reply, Result};
use crate::request::decode;

const MAX_REQUESTS: usize = 256;

impl Azure<'_> {
    pub(super) fn batch(&self) -> Result {
        let request = self.call.request;
        let invalid = || refusal(400, "InvalidInput");
        let content_type = request.header("content-type").unwrap_or_default();
        let boundary = format!("--{}", content_type.split_once("boundary=").ok_or_else(invalid)?.1);
        let body = String::from_utf8_lossy(&request.body);
        let parts: Vec<_> = body.split(&boundary).filter(|part| part.contains("DELETE ")).collect();
        if parts.len() > MAX_REQUESTS {
            return Err(refusal(400, "ExceedsMaxBatchRequestCount"));
        }
        let mut reply = String::new();
        // The service answers in any order.
        for part in parts.into_iter().rev() {
            let field = |wanted: &str| {
                let mut fields = part.lines().filter_map(|line| line.split_once(": "));
                Some(fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1)
            };
            let target = part.lines().find_map(|line| line.strip_prefix("DELETE "));
            let name =
                target.and_then(|target| target.split([' ', '?']).next()?.splitn(4, '/').nth(3));
            let outcome = match self.delete(&decode(name.ok_or_else(invalid)?)?, field("if-match"))
            {
                Ok(()) => "202 Accepted".into(),
                Err(no) => format!("{} Refused\r\nx-ms-error-code: {}", no.status, no.code),
            };
            reply += &format!(
                "--batchresponse_1\r\nContent-Type: application/http\r\nContent-ID: {}\r\n\r\n\
                 HTTP/1.1 {outcome}\r\n\r\n",
                field("content-id").ok_or_else(invalid)?
            );
        }
        Ok(Reply::new(202, reply + "--batchresponse_1--")
            .with("content-type", "multipart/mixed; boundary=batchresponse_1"))
    }
}
