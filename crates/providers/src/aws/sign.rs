//! Signature Version 4 for S3 requests.
//!
//! reqsign's signer derives the signing key anew for every request and takes only ASCII header
//! values, while user metadata is any bytes. It still signs the requests that fetch credentials.

use std::sync::Arc;

use hyper::Request;
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqsign_aws_v4::Credential;
use ring::{digest, hmac};
use sealift_core::{Error, ErrorKind, Result};

pub(super) const PAYLOAD_HASH: HeaderName = HeaderName::from_static("x-amz-content-sha256");
const DATE: HeaderName = HeaderName::from_static("x-amz-date");
const TOKEN: HeaderName = HeaderName::from_static("x-amz-security-token");
const UNSIGNED: HeaderValue = HeaderValue::from_static("UNSIGNED-PAYLOAD");

pub(super) struct Signer {
    id: String,
    secret: String,
    token: Option<HeaderValue>,
    service: &'static str,
    latest: Mutex<Option<Arc<Stamp>>>,
}

/// What all the signatures of one second share.
struct Stamp {
    second: i64,
    region: String,
    date: HeaderValue,
    /// Has taken in the string to sign, up to the request's hash.
    mac: hmac::Context,
    /// The `Authorization` header, up to the signed headers' names.
    preamble: String,
}

impl Signer {
    pub fn new(credential: &Credential) -> Result<Self> {
        let token = credential.session_token.as_deref().filter(|token| !token.is_empty());
        Ok(Self {
            id: credential.access_key_id.clone(),
            secret: credential.secret_access_key.clone(),
            token: token.map(|token| secret_header(token.into())).transpose()?,
            service: "s3",
            latest: Mutex::default(),
        })
    }

    pub fn for_service(&self, service: &'static str) -> Self {
        let (id, secret, token) = (self.id.clone(), self.secret.clone(), self.token.clone());
        Self { id, secret, token, service, latest: Mutex::default() }
    }

    /// `request` has its `Host` header, and its path and query are in canonical form.
    pub fn sign<B>(&self, request: &mut Request<B>, region: &str, now: Timestamp) -> Result<()> {
        let stamp = self.stamp(region, now)?;
        let headers = request.headers_mut();
        headers.insert(DATE, stamp.date.clone());
        let payload_hash = headers.entry(PAYLOAD_HASH).or_insert(UNSIGNED).clone();
        if let Some(token) = &self.token {
            headers.insert(TOKEN, token.clone());
        }

        let mut signed = Vec::with_capacity(request.headers().len());
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value));
        signed.extend(headers.filter(|(name, _)| must_be_signed(name)));
        signed.sort_unstable_by_key(|(name, _)| *name);

        let mut canonical = Vec::with_capacity(1000);
        let uri = request.uri();
        for line in [request.method().as_str(), uri.path(), uri.query().unwrap_or_default()] {
            canonical.extend_from_slice(line.as_bytes());
            canonical.push(b'\n');
        }
        let mut authorization = Vec::with_capacity(400);
        authorization.extend_from_slice(stamp.preamble.as_bytes());
        for (name, value) in signed {
            push_header(&mut canonical, name, value);
            authorization.extend_from_slice(name.as_bytes());
            authorization.push(b';');
        }
        authorization.pop();
        for line in [&authorization[stamp.preamble.len()..], payload_hash.as_bytes()] {
            canonical.push(b'\n');
            canonical.extend_from_slice(line);
        }

        let mut mac = stamp.mac.clone();
        mac.update(&to_hex(digest::digest(&digest::SHA256, &canonical)));
        authorization.extend_from_slice(b", Signature=");
        authorization.extend_from_slice(&to_hex(mac.sign()));
        request.headers_mut().insert(AUTHORIZATION, secret_header(authorization)?);
        Ok(())
    }

    fn stamp(&self, region: &str, now: Timestamp) -> Result<Arc<Stamp>> {
        let mut latest = self.latest.lock();
        let second = now.as_second();
        if let Some(stamp) = latest.as_ref().filter(|it| it.second == second && it.region == region)
        {
            return Ok(stamp.clone());
        }
        let date = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = [&date[..8], region, self.service, "aws4_request"];
        let key_from = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        let root = key_from(format!("AWS4{}", self.secret).as_bytes());
        let key = scope
            .iter()
            .fold(root, |key, step| key_from(hmac::sign(&key, step.as_bytes()).as_ref()));
        let scope = scope.join("/");
        let mut mac = hmac::Context::with_key(&key);
        mac.update(format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n").as_bytes());
        let preamble = format!("AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders=", self.id);
        let date = HeaderValue::try_from(date).map_err(|_| unusable())?;
        let stamp = Stamp { second, region: region.to_owned(), date, mac, preamble };
        Ok(latest.insert(Arc::new(stamp)).clone())
    }
}

/// Others stay unsigned, since proxies and stores rewrite them.
fn must_be_signed(name: &str) -> bool {
    name.starts_with("x-amz-") || matches!(name, "host" | "content-md5" | "content-type")
}

fn push_header(canonical: &mut Vec<u8>, name: &str, value: &HeaderValue) {
    canonical.extend_from_slice(name.as_bytes());
    canonical.push(b':');
    let words = value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    for (index, word) in words.enumerate() {
        if index > 0 {
            canonical.push(b' ');
        }
        canonical.extend_from_slice(word);
    }
    canonical.push(b'\n');
}

fn to_hex(sha256: impl AsRef<[u8]>) -> [u8; 64] {
    let mut text = [0; 64];
    const_hex::encode_to_slice(sha256, &mut text).expect("a SHA-256 digest has 32 bytes");
    text
}

fn secret_header(bytes: Vec<u8>) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_maybe_shared(bytes::Bytes::from(bytes)).map_err(|_| unusable())?;
    value.set_sensitive(true);
    Ok(value)
}

fn unusable() -> Error {
    ErrorKind::Unauthenticated
        .because("the access key or session token holds a control character; copy it again")
}

#[cfg(test)]
mod tests {
    use reqsign_aws_v4::RequestSigner;
    use reqsign_core::SignRequest;

    use super::*;
    use crate::Environment;
    use crate::signing::local_context;

    #[tokio::test]
    async fn signatures_equal_those_of_reqsign() {
        let credential = Credential {
            access_key_id: "id".into(),
            secret_access_key: "secret".into(),
            session_token: Some("token".into()),
            expires_in: None,
        };
        let request = || {
            Request::put("https://store.test/b/a%20b%2B/c?partNumber=2&uploadId=x%3D")
                .header("host", "store.test")
                .header("x-amz-meta-note", "two  spaces")
                .header(PAYLOAD_HASH, UNSIGNED)
                .body(())
                .unwrap()
        };
        let time = "2026-03-04T05:06:07Z";
        let mut ours = request();
        Signer::new(&credential)
            .unwrap()
            .sign(&mut ours, "eu-west-1", time.parse().unwrap())
            .unwrap();

        let (mut theirs, ()) = request().into_parts();
        let signer = RequestSigner::new("s3", "eu-west-1").with_time(time.parse().unwrap());
        let context = local_context(&Environment::default());
        signer.sign_request(&context, &mut theirs, Some(&credential), None).await.unwrap();
        assert_eq!(
            ours.headers()[AUTHORIZATION].as_bytes(),
            theirs.headers[AUTHORIZATION].as_bytes()
        );
    }
}
