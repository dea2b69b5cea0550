//! URL lists, against a real web server and one that misbehaves.

mod lists;
mod origins;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sealift_core::{Algorithm, Result, Store};
use sealift_providers::{OpenOptions, Providers, Settings};
use sealift_testkit::conformance::Client;

async fn try_open(location: &str) -> Result<Arc<dyn Store>> {
    Providers::new(Settings::default()).open(location.as_ref(), &OpenOptions::default()).await
}

async fn open_file(content: impl AsRef<[u8]>) -> Result<Client> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    try_open(&format!("urls:{}", file.path().display())).await.map(Client::new)
}

async fn open_rows(rows: &[String]) -> Client {
    open_file(format!("TsvHttpData-1.0\n{}\n", rows.join("\n"))).await.unwrap()
}

fn full_row(url: &str, content: &[u8]) -> String {
    let md5 = STANDARD.encode(Algorithm::Md5.digest(content).as_bytes());
    format!("{url}\t{}\t{md5}", content.len())
}
