//! Reads from AWS Secrets Manager, with the credentials that this machine has.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{Request, StatusCode};
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use sealift_core::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::bucket::SIGNIFICANT_SKEW;
use super::credentials::Credentials;
use super::profiles::Profiles;
use super::sign::PAYLOAD_HASH;
use super::{Config, endpoint};
use crate::Environment;
use crate::clock::Clock;
use crate::http::{Body, Clients, Host, printable};

const SERVICE: &str = "secretsmanager";
/// Room for the largest secret, 64 KiB, fully escaped.
const MAX_REPLY: usize = 1 << 20;

pub(crate) struct SecretsManager {
    host: Arc<Host>,
    path: String,
    region: String,
    credentials: Credentials,
    clock: Clock,
}

impl SecretsManager {
    pub async fn new(region: &str, env: &Environment, clients: &Clients) -> Result<Self> {
        let mut config = Config::ambient();
        let profiles = Profiles::read(&config, env)?;
        let client = clients.trusting(profiles.complete(&mut config).await?);
        let configured = profiles.endpoint(&profiles.selected().await?, "secrets_manager");
        let usual = || format!("{SERVICE}.{region}.{}", endpoint::partition(region).1);
        let (origin, mount) = endpoint::parse(&configured.unwrap_or_else(usual))?;
        let host = client.host(&origin)?;
        let credentials = Credentials::locate(&config, &profiles, client, region)
            .await?
            .ok_or_else(|| ErrorKind::Unauthenticated.because("there are no AWS credentials"))?;
        let (path, region) = (format!("{mount}/"), region.to_owned());
        Ok(Self { host, path, region, credentials, clock: Clock::default() })
    }

    /// One attempt at the secret's current version.
    pub async fn read(&self, arn: &str) -> Result<Vec<u8>> {
        let body = json!({ "SecretId": arn }).to_string();
        let mut request = Request::post(&self.path)
            .header(HOST, self.host.authority())
            .header(CONTENT_TYPE, "application/x-amz-json-1.1")
            .header("x-amz-target", "secretsmanager.GetSecretValue")
            .header(PAYLOAD_HASH, const_hex::encode(digest(&SHA256, body.as_bytes())))
            .body(Body::from(Bytes::from(body)))
            .map_err(|_| ErrorKind::InvalidInput.because("the endpoint's path is not valid"))?;
        let signer = self.credentials.signer(&self.clock).await?.for_service(SERVICE);
        let (sent, skew) = (Timestamp::now(), self.clock.skew());
        signer.sign(&mut request, &self.region, self.clock.now())?;

        let (head, body) = self.host.send(request).await?.into_parts();
        self.clock.observe(sent, &head.headers);
        let body = body.collect_up_to(MAX_REPLY).await?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if head.status.is_success() {
            let text = reply["SecretString"].as_str().map(Vec::from);
            let secret =
                text.or_else(|| BASE64_STANDARD.decode(reply["SecretBinary"].as_str()?).ok());
            secret.ok_or_else(|| self.failure(ErrorKind::Transient, "without a secret"))
        } else if (self.clock.skew() - skew).abs() >= SIGNIFICANT_SKEW {
            Err(ErrorKind::Adjusted.because("this machine's clock differs from that of AWS"))
        } else {
            Err(self.refusal(head.status, reply["__type"].as_str().unwrap_or_default()))
        }
    }

    /// Leaves out the service's own message, which can quote a session token.
    fn refusal(&self, status: StatusCode, error_type: &str) -> Error {
        let code = printable(error_type.rsplit('#').next().unwrap_or_default());
        let (kind, advice) = match (code.as_str(), status.as_u16()) {
            ("ResourceNotFoundException", _) => (ErrorKind::InvalidInput, "check the ARN"),
            ("InvalidRequestException", _) => (ErrorKind::InvalidInput, "it may have been deleted"),
            ("DecryptionFailure", _) => (ErrorKind::AccessDenied, "allow kms:Decrypt on its key"),
            ("AccessDeniedException", _) | ("", 403) => {
                (ErrorKind::AccessDenied, "allow secretsmanager:GetSecretValue on it")
            }
            ("ThrottlingException", _) | (_, 429 | 500..) => {
                (ErrorKind::Transient, "try again later")
            }
            ("", _) => (ErrorKind::InvalidInput, "check AWS_ENDPOINT_URL_SECRETS_MANAGER"),
            _ => (ErrorKind::Unauthenticated, "check this machine's own AWS credentials"),
        };
        let label = if code.is_empty() { format!("HTTP {status}") } else { code };
        self.failure(kind, &format!("{label}; {advice}"))
    }

    fn failure(&self, kind: ErrorKind, answer: &str) -> Error {
        kind.because(format!("{} answered {answer}", self.host.origin()))
    }
}
