//! Remotes of the type `azureblob`.

use sealift_core::Result;

use super::refuse;
use super::section::Section;
use crate::Environment;
use crate::azure::{Config, Endpoint, Identity, Principal};

const READ: &[&str] = &[
    "access_tier",
    "account",
    "client_id",
    "client_secret",
    "connection_string",
    "endpoint",
    "env_auth",
    "key",
    "msi_client_id",
    "msi_mi_res_id",
    "msi_object_id",
    "sas_url",
    "tenant",
    "use_az",
    "use_emulator",
    "use_msi",
];

const TUNING: &[&str] = &[
    "chunk_size",
    "copy_concurrency",
    "copy_cutoff",
    "directory_markers",
    "disable_checksum",
    "disable_instance_discovery",
    "list_chunk",
    "memory_pool_flush_time",
    "memory_pool_use_mmap",
    "no_check_container",
    "no_head_object",
    "public_access",
    "upload_concurrency",
    "upload_cutoff",
    "use_copy_blob",
];

const UNSUPPORTED: &[&str] = &[
    "archive_tier_delete",
    "client_certificate_password",
    "client_certificate_path",
    "client_send_certificate_chain",
    "delete_snapshots",
    "encoding",
    "password",
    "service_principal_file",
    "username",
];

/// Takes the ways to sign in in rclone's order.
pub(super) fn config(section: &Section, env: &Environment) -> Result<Config> {
    section.refuse_others(READ, TUNING, UNSUPPORTED)?;
    let is_on = |key| section.flag(key).map(|flag| flag == Some(true));
    let uses_variables = is_on("env_auth")?;
    let in_variables = || env.text("AZURE_STORAGE_ACCOUNT_NAME").filter(|_| uses_variables);
    let account = section.text("account").or_else(|| in_variables().map(str::to_owned));
    let at_endpoint = |identity| {
        let endpoint = match (section.text("endpoint"), &account) {
            (Some(url), _) if url.contains("://") => Endpoint::parse(&url),
            (Some(host), Some(account)) => Endpoint::parse(&format!("https://{account}.{host}")),
            (None, Some(account)) => Endpoint::of_account(account),
            (_, None) => Err(refuse("it needs an account, a sas_url or a connection_string")),
        };
        Ok(Config::new(endpoint?, identity))
    };
    let config = if uses_variables {
        at_endpoint(Identity::Entra(Principal::Ambient))
    } else if let Some((account, key)) = account.clone().zip(section.text("key")) {
        at_endpoint(Identity::SharedKey { account, key })
    } else if is_on("use_emulator")? {
        Config::emulator(section.text("endpoint").as_deref())
    } else if let Some(url) = section.text("sas_url") {
        from_sas_url(&url)
    } else if let Some(text) = section.text("connection_string") {
        Config::from_connection_string(&text)
    } else {
        at_endpoint(principal(section)?.map_or(Identity::Anonymous, Identity::Entra))
    };
    Ok(Config { tier: section.text("access_tier"), ..config? })
}

fn from_sas_url(url: &str) -> Result<Config> {
    let (config, path) = Config::from_url(url, &Environment::default())?;
    let container = path.trim_end_matches('/');
    if !matches!(config.identity, Identity::Sas(_)) || container.contains('/') {
        return Err(refuse("sas_url must be the URL of an account or a container, with its SAS"));
    }
    Ok(Config { only_container: (!container.is_empty()).then(|| container.into()), ..config })
}

fn principal(section: &Section) -> Result<Option<Principal>> {
    if let Some(secret) = section.text("client_secret") {
        let (tenant, client) = (section.text("tenant").zip(section.text("client_id")))
            .ok_or_else(|| refuse("client_secret needs tenant and client_id"))?;
        return Ok(Some(Principal::ClientSecret { tenant, client, secret }));
    }
    if section.flag("use_msi")? == Some(true) {
        let selectors = [
            ("msi_client_id", "AZURE_CLIENT_ID"),
            ("msi_object_id", "AZURE_OBJECT_ID"),
            ("msi_mi_res_id", "AZURE_MSI_RESOURCE_ID"),
        ];
        let selected = |(key, variable)| Some((variable, section.text(key)?));
        return Ok(Some(Principal::Managed(selectors.into_iter().find_map(selected))));
    }
    if section.flag("use_az")? == Some(true) {
        return Ok(Some(Principal::CommandLine));
    }
    match section.text("client_id") {
        Some(_) => Err(refuse("client_id needs a client_secret")),
        None => Ok(None),
    }
}
