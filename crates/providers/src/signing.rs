//! What reqsign needs from us: variables, files, programs, hashes and HTTP.

use std::fmt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::{Request, Response};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv,
};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use ring::{digest, hmac};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use crate::http::{Body, Client, Origin};
use crate::{Environment, settings_file};

const MAX_REPLY: usize = 1 << 20;

/// A context that can do all but make requests.
pub(crate) fn local_context(env: &Environment) -> Context {
    let variables = env.iter().filter(|(_, value)| !value.is_empty());
    let envs = variables
        .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.to_str()?.to_owned())));
    Context::new()
        .with_env(StaticEnv { home_dir: env.path("HOME"), envs: envs.collect() })
        .with_file_read(Files)
        .with_command_execute(Programs(env.clone()))
        .with_crypto(Hashes)
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(settings_file::read(Path::new(path))?.into_bytes())
    }
}

#[derive(Debug)]
struct Programs(Environment);

impl CommandExecute for Programs {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        command.args(args).env_clear().envs(self.0.iter()).kill_on_drop(true);
        // The program may have to ask the user for a code.
        let child = command.stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn()?;
        let output = child.wait_with_output().await?;
        let status = output.status.code().unwrap_or(-1);
        Ok(CommandOutput { status, stdout: output.stdout, stderr: output.stderr })
    }
}

#[derive(Debug)]
struct Hashes;

impl CryptoProvider for Hashes {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, key_pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let key = match PrivateKeyDer::from_pem_slice(key_pem) {
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            _ => None,
        };
        let unfit =
            || Error::credential_invalid("the private key is no RSA key of 2048 bits or more");
        let key = key.ok_or_else(unfit)?;
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature)
            .map_err(|_| unfit())?;
        Ok(signature)
    }
}

fn sized<const N: usize>(digest: impl AsRef<[u8]>) -> Result<[u8; N]> {
    digest.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong length"))
}

pub(crate) struct Requests {
    pub client: Arc<Client>,
    pub timeout: Duration,
}

impl Requests {
    async fn send(
        &self,
        origin: &Origin,
        request: Request<Body>,
    ) -> sealift_core::Result<Response<Bytes>> {
        let (head, body) = self.client.host(origin)?.send(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect_up_to(MAX_REPLY).await?.into()))
    }
}

impl HttpSend for Requests {
    async fn http_send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        let origin = Origin::of(request.uri())
            .ok_or_else(|| Error::config_invalid("its address is not an http or https URL"))?;
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = path.parse()?;
        let sending =
            tokio::time::timeout(self.timeout, self.send(&origin, request.map(Body::from)));
        let failure = match sending.await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => error.message,
            Err(_) => format!("{origin} did not answer in time"),
        };
        Err(Error::unexpected(failure).set_retryable(true))
    }
}

impl fmt::Debug for Requests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Requests").finish_non_exhaustive()
    }
}
