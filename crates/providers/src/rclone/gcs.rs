//! The settings of a `google cloud storage` remote.

use std::path::PathBuf;

use sealift_core::Result;
use serde_json::{Value, json};

use super::refuse;
use super::section::Section;
use crate::Environment;
use crate::google::{Config, Identity};

const READ: &[&str] = &[
    "access_token",
    "anonymous",
    "bucket_policy_only",
    "client_id",
    "client_secret",
    "endpoint",
    "env_auth",
    "object_acl",
    "service_account_credentials",
    "service_account_file",
    "storage_class",
    "token",
    "token_url",
    "user_project",
];

/// These concern logging in, rclone's own requests, or making buckets, which sealift never does.
const TUNING: &[&str] = &[
    "auth_url",
    "bucket_acl",
    "directory_markers",
    "location",
    "no_check_bucket",
    "project_number",
];

const UNSUPPORTED: &[&str] = &["client_credentials", "decompress", "encoding"];

pub(super) fn config(section: &Section, env: &Environment) -> Result<Config> {
    section.refuse_others(READ, TUNING, UNSUPPORTED)?;
    let has_acls = section.flag("bucket_policy_only")? != Some(true);
    Ok(Config {
        identity: identity(section, env)?,
        endpoint: section.text("endpoint"),
        user_project: section.text("user_project"),
        storage_class: section.text("storage_class"),
        predefined_acl: section.text("object_acl").filter(|_| has_acls),
    })
}

/// In rclone's order of precedence.
fn identity(section: &Section, env: &Environment) -> Result<Identity> {
    Ok(if section.flag("anonymous")? == Some(true) {
        Identity::Anonymous
    } else if let Some(json) = section.text("service_account_credentials") {
        Identity::Json(json)
    } else if let Some(path) = section.text("service_account_file") {
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(env.path("HOME")?.join(rest)));
        Identity::File(in_home.unwrap_or_else(|| PathBuf::from(path)))
    } else if section.flag("env_auth")? == Some(true) {
        Identity::Default
    } else if let Some(token) = section.text("access_token") {
        Identity::AccessToken(token)
    } else if let Some(token) = section.text("token") {
        Identity::Json(user_login(section, &token)?)
    } else {
        Identity::Default
    })
}

/// Only the client that a login was made for can renew it.
fn user_login(section: &Section, token: &str) -> Result<String> {
    let token: Value = serde_json::from_str(token).unwrap_or_default();
    match (
        token["refresh_token"].as_str(),
        section.text("client_id"),
        section.text("client_secret"),
    ) {
        (Some(refresh_token), Some(id), Some(secret)) => Ok(json!({
            "type": "authorized_user",
            "client_id": id,
            "client_secret": secret,
            "refresh_token": refresh_token,
            "token_uri": section.text("token_url"),
        })
        .to_string()),
        _ => Err(refuse(
            "the setting token needs a refresh token, client_id and client_secret, since a login \
             to rclone's own client is not supported; use service_account_file or env_auth = true",
        )),
    }
}
