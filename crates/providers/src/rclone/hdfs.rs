//! A remote of type `hdfs`.

use sealift_core::Result;

use super::refuse;
use super::section::Section;
use crate::hdfs::Config;

const UNSUPPORTED: &[&str] = &["data_transfer_protection", "encoding", "service_principal_name"];

pub(super) fn config(section: &Section) -> Result<Config> {
    section.refuse_others(&["namenode", "username"], &[], UNSUPPORTED)?;
    let listed = section.text("namenode").unwrap_or_default();
    let name_nodes = listed.split(',').map(str::trim).filter(|node| !node.is_empty());
    let name_nodes: Vec<_> = name_nodes.map(str::to_owned).collect();
    if name_nodes.is_empty() {
        return Err(refuse("it needs a line namenode = HOST:PORT"));
    }
    Ok(Config { name_nodes, user: section.text("username") })
}
