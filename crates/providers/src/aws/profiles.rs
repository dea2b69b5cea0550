//! The AWS variables, `~/.aws/config` and `~/.aws/credentials`.

use std::io;
use std::path::{Path, PathBuf};

use reqsign_aws_v4::{Profile, SharedConfig};
use reqsign_core::Context;
use sealift_core::{ErrorKind, Result};

use super::Config;
use crate::signing::local_context;
use crate::{Environment, settings_file};

pub(super) struct Profiles {
    /// The user's variables, with a remote's profile and file put in.
    pub env: Environment,
    pub context: Context,
    /// The text of both files.
    text: String,
}

impl Profiles {
    pub fn read(config: &Config, env: &Environment) -> Result<Self> {
        let overrides = [
            ("AWS_PROFILE", config.profile.as_deref().or(env.text("AWS_PROFILE"))),
            ("AWS_SHARED_CREDENTIALS_FILE", config.credentials_file.as_deref()),
        ];
        let env =
            env.with(overrides.into_iter().filter_map(|(name, value)| Some((name, value?.into()))));
        let context = local_context(&env);

        let mut text = String::new();
        let files = [
            (env.text("AWS_CONFIG_FILE").unwrap_or("~/.aws/config"), false),
            (
                env.text("AWS_SHARED_CREDENTIALS_FILE").unwrap_or("~/.aws/credentials"),
                config.credentials_file.is_some(),
            ),
        ];
        for (path, required) in files.into_iter().filter(|_| config.reads_aws_settings) {
            let Some(path) = context.expand_home_dir(path) else { continue };
            // reqsign passes over a file that it cannot read, and so on to another identity.
            match settings_file::read(Path::new(&path)) {
                Ok(content) => text.extend([&content, "\n"]),
                Err(error) if is_absent(&error) && !required => {}
                Err(error) => {
                    let message = format!("cannot read the AWS settings in {path}: {error}");
                    return Err(ErrorKind::InvalidInput.because(message));
                }
            }
        }
        Ok(Self { env, context, text })
    }

    pub async fn selected(&self) -> Result<Profile> {
        self.named(self.env.text("AWS_PROFILE").unwrap_or("default")).await
    }

    pub async fn named(&self, name: &str) -> Result<Profile> {
        if name != "default" && self.section(&["", "profile "], name).is_none() {
            return Err(ErrorKind::InvalidInput.because(format!(
                "the AWS profile {name} is in neither the config nor the credentials file; \
                 check its spelling with `aws configure list-profiles`"
            )));
        }
        let loaded = SharedConfig::new().with_profile(name).load(&self.context).await;
        loaded.map_err(|error| {
            ErrorKind::InvalidInput.because(format!("cannot parse the AWS settings: {error}"))
        })
    }

    /// Fills in what `config` leaves open, and returns the bundle of certificates to trust.
    pub async fn complete(&self, config: &mut Config) -> Result<Option<PathBuf>> {
        let bundle = self.env.path("AWS_CA_BUNDLE");
        if !config.reads_aws_settings {
            return Ok(bundle);
        }
        let profile = self.selected().await?;
        config.region = config.region.take().or_else(|| profile.region().map(str::to_owned));
        config.endpoint = config.endpoint.take().or_else(|| self.endpoint(&profile, "s3"));
        let style = profile.get("s3").and_then(|s3| nested(s3.lines(), "addressing_style"));
        config.path_style = config.path_style.or(match style {
            Some("path") => Some(true),
            Some("virtual") => Some(false),
            _ => None,
        });
        Ok(bundle.or_else(|| profile.get("ca_bundle").map(PathBuf::from)))
    }

    /// `service` is spelt as in a `[services]` section.
    pub fn endpoint(&self, profile: &Profile, service: &str) -> Option<String> {
        let ignore = self.env.text("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
        let ignore = ignore.or_else(|| profile.get("ignore_configured_endpoint_urls"));
        if ignore.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return None;
        }
        let of_service = || {
            let services = self.section(&["services "], profile.get("services")?)?;
            let lines =
                services.skip_while(|line| line.split('=').next().map(str::trim) != Some(service));
            nested(lines.skip(1).take_while(|line| line.starts_with([' ', '\t'])), "endpoint_url")
        };
        let variables =
            [&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()), "AWS_ENDPOINT_URL"];
        let endpoint = variables.into_iter().find_map(|name| self.env.text(name));
        endpoint.or_else(of_service).or_else(|| profile.endpoint_url()).map(str::to_owned)
    }

    /// The lines under `[KIND NAME]`. reqsign shows neither services nor whether a profile exists.
    fn section(&self, kinds: &[&str], name: &str) -> Option<impl Iterator<Item = &str> + use<'_>> {
        let mut lines = self.text.lines();
        lines.by_ref().filter_map(section_title).find(|title| {
            kinds.iter().any(|kind| title.strip_prefix(kind).map(str::trim) == Some(name))
        })?;
        Some(lines.take_while(|line| section_title(line).is_none()))
    }
}

fn section_title(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix('[')?.split_once(']')?.0.trim())
}

fn nested<'a>(lines: impl Iterator<Item = &'a str>, key: &str) -> Option<&'a str> {
    let mut settings = lines.filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(key))?.1.split_whitespace().next()
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
