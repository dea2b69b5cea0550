//! Opens the store that a location names.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sealift_core::{ErrorKind, Result, Store};

use crate::location::{self, Location};
use crate::posix::PosixStore;
use crate::rclone::{self, Remote};
use crate::{Environment, Role, aws, azure, google, hdfs, http, web};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Takes the place of `RCLONE_CONFIG` and rclone's usual places.
    pub rclone_config: Option<PathBuf>,
    pub env: Environment,
}

#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    pub role: Role,
    /// Sends no credentials, and looks for none.
    pub anonymous: bool,
    /// Accepts the charges of a requester-pays bucket.
    pub requester_pays: bool,
}

/// Opens stores, which share its connections.
pub struct Providers {
    settings: Settings,
    clients: http::Clients,
    rclone: OnceLock<Result<rclone::Config>>,
}

impl Providers {
    pub fn new(settings: Settings) -> Self {
        let clients = http::Clients::new(settings.env.clone());
        Self { settings, clients, rclone: OnceLock::new() }
    }

    /// Makes no request, except to read a URL list, so a wrong bucket or key shows only when the store is used.
    pub async fn open(&self, location: &OsStr, options: &OpenOptions) -> Result<Arc<dyn Store>> {
        let mut target = location.to_owned();
        let mut aliases = Vec::new();
        loop {
            let (name, path) = match Location::parse(&target)? {
                Location::Path(path) => return PosixStore::open(path, options.role),
                Location::S3(path) => {
                    return self.open_s3("s3://", path, aws::Config::ambient(), options).await;
                }
                Location::Hdfs(rest) => {
                    let (config, path) = hdfs::Config::of_url(rest);
                    return hdfs::open(None, path, config, options.role, &self.settings.env);
                }
                Location::ListOnTheWeb(_) | Location::StoredList(_)
                    if options.role != Role::Source =>
                {
                    return Err(web::only_a_source());
                }
                Location::ListOnTheWeb(address) => {
                    let list = web::ListLocation::on_the_web(address)?;
                    return web::open(list, self.clients.trusting(None)).await;
                }
                Location::StoredList(list) => {
                    let options = OpenOptions { role: Role::Instructions, ..options.clone() };
                    let list = Box::pin(self.open(list, &options)).await?;
                    let list = web::ListLocation::Stored(list);
                    return web::open(list, self.clients.trusting(None)).await;
                }
                Location::Gcs(path) => {
                    return self.open_gcs("gs://", path, google::Config::default(), options);
                }
                Location::Azure(path) => {
                    let config = azure::Config::ambient(&self.settings.env)?;
                    return self.open_azure("az://", path, config, options);
                }
                Location::AzureUrl(url) => {
                    let (config, path) = azure::Config::from_url(url, &self.settings.env)?;
                    let label = format!("{}/", config.endpoint.url());
                    return self.open_azure(&label, path.as_ref(), config, options);
                }
                Location::Remote { name, path } => (name, path),
            };
            if aliases.iter().any(|alias| alias == name) {
                return Err(ErrorKind::InvalidInput.because(format!(
                    "the aliases {} -> {name} form a loop; point one of them at a real remote",
                    aliases.join(" -> ")
                )));
            }
            match self.rclone()?.remote(name)? {
                Remote::Local if path.is_empty() => {
                    return PosixStore::open(Path::new("."), options.role);
                }
                Remote::Local => return PosixStore::open(Path::new(path), options.role),
                Remote::S3(config) => {
                    let label = format!("{name}:");
                    return self.open_s3(&label, unrooted(path), *config, options).await;
                }
                Remote::Hdfs(config) => {
                    let (label, path) = (format!("{name}:"), location::text(path)?);
                    return hdfs::open(
                        Some(&label),
                        path,
                        config,
                        options.role,
                        &self.settings.env,
                    );
                }
                Remote::Gcs(config) => {
                    return self.open_gcs(&format!("{name}:"), unrooted(path), *config, options);
                }
                Remote::Azure(config) => {
                    return self.open_azure(&format!("{name}:"), unrooted(path), *config, options);
                }
                Remote::Alias(base) => {
                    aliases.push(name.to_owned());
                    target = beneath(&base, path);
                }
            }
        }
    }

    async fn open_s3(
        &self,
        label: &str,
        path: &OsStr,
        mut config: aws::Config,
        options: &OpenOptions,
    ) -> Result<Arc<dyn Store>> {
        let path = path.to_str().ok_or_else(|| {
            ErrorKind::InvalidInput.because("an S3 bucket and prefix must be valid UTF-8")
        })?;
        config.requester_pays |= options.requester_pays;
        if options.anonymous {
            config.identity = aws::Identity::Anonymous;
            config.role = None;
        }
        aws::open(label, path, config, &self.settings.env, &self.clients).await
    }

    fn open_gcs(
        &self,
        label: &str,
        path: &OsStr,
        config: google::Config,
        options: &OpenOptions,
    ) -> Result<Arc<dyn Store>> {
        google::open(label, path, config, options, &self.settings.env, &self.clients)
    }

    fn open_azure(
        &self,
        label: &str,
        path: &OsStr,
        mut config: azure::Config,
        options: &OpenOptions,
    ) -> Result<Arc<dyn Store>> {
        let path = path.to_str().ok_or_else(|| {
            ErrorKind::InvalidInput.because("an Azure container and prefix must be valid UTF-8")
        })?;
        if options.anonymous {
            config.identity = azure::Identity::Anonymous;
        }
        azure::open(label, path, config, options.role, &self.settings.env, &self.clients)
    }

    fn rclone(&self) -> Result<&rclone::Config> {
        let Settings { rclone_config, env } = &self.settings;
        let config = self.rclone.get_or_init(|| rclone::Config::load(rclone_config.clone(), env));
        config.as_ref().map_err(Clone::clone)
    }
}

/// As in rclone, `remote:/path` is `remote:path` unless the remote is local.
fn unrooted(path: &OsStr) -> &OsStr {
    let bytes = path.as_bytes();
    OsStr::from_bytes(bytes.strip_prefix(b"/").unwrap_or(bytes))
}

fn beneath(base: &str, path: &OsStr) -> OsString {
    let mut joined = OsString::from(base);
    if !path.is_empty() && !base.ends_with(['/', ':']) {
        joined.push("/");
    }
    joined.push(unrooted(path));
    joined
}
