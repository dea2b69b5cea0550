//! The settings of an `s3` remote.

use jiff::SignedDuration;
use sealift_core::Result;

use super::refuse;
use super::section::Section;
use crate::aws::{AssumedRole, Config, Identity, Keys, ListVersion};

/// Settings that become a header of every write.
const WRITE_HEADERS: [(&str, &str); 4] = [
    ("acl", "x-amz-acl"),
    ("server_side_encryption", "x-amz-server-side-encryption"),
    ("sse_kms_key_id", "x-amz-server-side-encryption-aws-kms-key-id"),
    ("storage_class", "x-amz-storage-class"),
];

const READ: &[&str] = &[
    "access_key_id",
    "acl",
    "endpoint",
    "env_auth",
    "force_path_style",
    "list_version",
    "max_upload_parts",
    "profile",
    "provider",
    "region",
    "requester_pays",
    "role_arn",
    "role_external_id",
    "role_session_duration",
    "role_session_name",
    "secret_access_key",
    "server_side_encryption",
    "session_token",
    "shared_credentials_file",
    "sse_kms_key_id",
    "storage_class",
    "sts_endpoint",
];

/// These tune rclone's own requests, or concern making buckets, which sealift never does.
const TUNING: &[&str] = &[
    "bucket_acl",
    "chunk_size",
    "copy_cutoff",
    "directory_markers",
    "disable_checksum",
    "disable_http2",
    "leave_parts_on_error",
    "list_chunk",
    "list_url_encode",
    "location_constraint",
    "memory_pool_flush_time",
    "memory_pool_use_mmap",
    "might_gzip",
    "no_check_bucket",
    "no_head",
    "no_head_object",
    "sdk_log_mode",
    "sign_accept_encoding",
    "upload_concurrency",
    "upload_cutoff",
    "use_accept_encoding_gzip",
    "use_already_exists",
    "use_data_integrity_protections",
    "use_multipart_etag",
    "use_multipart_uploads",
    "use_presigned_request",
    "use_unsigned_payload",
    "use_x_id",
];

const UNSUPPORTED: &[&str] = &[
    "decompress",
    "directory_bucket",
    "download_url",
    "encoding",
    "ibm_api_key",
    "ibm_resource_instance_id",
    "no_system_metadata",
    "object_lock_legal_hold_status",
    "object_lock_mode",
    "object_lock_retain_until_date",
    "sse_customer_algorithm",
    "sse_customer_key",
    "sse_customer_key_base64",
    "sse_customer_key_md5",
    "use_accelerate_endpoint",
    "use_arn_region",
    "use_dual_stack",
    "v2_auth",
    "version_at",
    "version_deleted",
    "versions",
];

pub(super) fn config(section: &Section) -> Result<Config> {
    section.refuse_others(READ, TUNING, UNSUPPORTED)?;
    let region = section.text("region");
    if region.as_deref() == Some("other-v2-signature") {
        return Err(refuse("region = other-v2-signature is not supported; name the real region"));
    }
    let identity = identity(section)?;
    let write_headers =
        WRITE_HEADERS.iter().filter_map(|&(key, header)| Some((header, section.text(key)?)));
    Ok(Config {
        reads_aws_settings: identity == Identity::Ambient,
        identity,
        role: role(section)?,
        profile: section.text("profile"),
        credentials_file: section.text("shared_credentials_file"),
        needs_endpoint: section.text("provider").is_some_and(|it| !it.eq_ignore_ascii_case("AWS")),
        endpoint: section.text("endpoint"),
        region,
        path_style: section.flag("force_path_style")?,
        requester_pays: section.flag("requester_pays")?.unwrap_or(false),
        write_headers: write_headers.collect(),
        list_version: match section.number("list_version", 0..=2)? {
            Some(1) => Some(ListVersion::V1),
            Some(2) => Some(ListVersion::V2),
            _ => None,
        },
        max_parts: section.number("max_upload_parts", 1..=u32::MAX)?,
    })
}

fn identity(section: &Section) -> Result<Identity> {
    let env_auth = section.flag("env_auth")?.unwrap_or(false);
    match (section.text("access_key_id"), section.text("secret_access_key")) {
        (Some(id), Some(secret)) => {
            Ok(Identity::Keys(Keys { id, secret, token: section.text("session_token") }))
        }
        (None, None) if env_auth => Ok(Identity::Ambient),
        (None, None) => Ok(Identity::Anonymous),
        _ => Err(refuse("it needs both access_key_id and secret_access_key, or neither")),
    }
}

fn role(section: &Section) -> Result<Option<AssumedRole>> {
    let Some(arn) = section.text("role_arn") else { return Ok(None) };
    let seconds = section.text("role_session_duration").map(|duration| {
        let seconds = duration.parse::<SignedDuration>().map(|duration| duration.as_secs());
        let seconds = seconds.ok().and_then(|seconds| u32::try_from(seconds).ok());
        seconds.ok_or_else(|| refuse("role_session_duration must be a duration such as 1h"))
    });
    Ok(Some(AssumedRole {
        arn,
        session_name: section.text("role_session_name"),
        external_id: section.text("role_external_id"),
        seconds: seconds.transpose()?,
        sts_endpoint: section.text("sts_endpoint"),
    }))
}
