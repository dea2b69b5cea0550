//! Reads from Google's Secret Manager, with the Application Default Credentials.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::AUTHORIZATION;
use hyper::{Request, StatusCode, Uri};
use sealift_core::{Algorithm, Error, ErrorKind, Result};
use serde_json::Value;

use super::{Credentials, Identity};
use crate::Environment;
use crate::http::{Body, Clients, Host, Origin, printable};

const ENDPOINT: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_SECRETMANAGER";
/// Room for the largest secret, 64 KiB, in base64.
const MAX_REPLY: usize = 1 << 20;

pub(crate) struct SecretManager {
    host: Arc<Host>,
    credentials: Credentials,
}

impl SecretManager {
    /// A regional secret has a `location`.
    pub fn new(location: Option<&str>, env: &Environment, clients: &Clients) -> Result<Self> {
        let endpoint = match (env.text(ENDPOINT), location) {
            (Some(endpoint), _) => endpoint.to_owned(),
            (None, Some(location)) => {
                format!("https://secretmanager.{location}.rep.googleapis.com")
            }
            (None, None) => "https://secretmanager.googleapis.com".into(),
        };
        let origin =
            endpoint.parse::<Uri>().ok().as_ref().and_then(Origin::of).ok_or_else(|| {
                ErrorKind::InvalidInput.because(format!("{ENDPOINT} must look like https://host/"))
            })?;
        let client = clients.trusting(None);
        let host = client.host(&origin)?;
        let credentials = Credentials::locate(&Identity::Default, env, client)?
            .ok_or_else(|| ErrorKind::Unauthenticated.because("there are no Google credentials"))?;
        Ok(Self { host, credentials })
    }

    /// One attempt at `projects/P/secrets/S/versions/V`.
    pub async fn read(&self, version: &str) -> Result<Vec<u8>> {
        let request = Request::get(format!("/v1/{version}:access"))
            .header(AUTHORIZATION, &*self.credentials.authorization().await?)
            .body(Body::default())
            .map_err(|_| ErrorKind::InvalidInput.because("its name is too long"))?;
        let (head, body) = self.host.send(request).await?.into_parts();
        let body = body.collect_up_to(MAX_REPLY).await?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !head.status.is_success() {
            return Err(refusal(
                head.status,
                reply["error"]["message"].as_str().unwrap_or_default(),
            ));
        }
        let payload = &reply["payload"];
        let secret = payload["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
        let crc = payload["dataCrc32c"].as_str().and_then(|crc| crc.parse::<u32>().ok());
        let is_intact = |secret: &Vec<u8>| {
            crc.is_none_or(|crc| Algorithm::Crc32c.digest(secret).as_bytes() == crc.to_be_bytes())
        };
        secret.filter(is_intact).ok_or_else(|| {
            ErrorKind::Corrupt.because("the reply holds no secret that matches its checksum")
        })
    }
}

fn refusal(status: StatusCode, message: &str) -> Error {
    let (kind, advice) = match status.as_u16() {
        // The service's own words can quote a token.
        401 => (ErrorKind::Unauthenticated, "check this machine's own Google credentials".into()),
        403 => {
            let advice = "It takes the role roles/secretmanager.secretAccessor";
            (ErrorKind::AccessDenied, format!("{} {advice}", printable(message)))
        }
        404 => (ErrorKind::InvalidInput, "check the project, the name and the version".into()),
        408 | 429 | 500.. => (ErrorKind::Transient, "try again later".into()),
        _ => (ErrorKind::InvalidInput, printable(message)),
    };
    kind.because(format!("Secret Manager answered HTTP {status}; {}", advice.trim()))
}
