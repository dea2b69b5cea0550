//! The HDFS store, against a real Hadoop.

mod files;
mod locations;

use std::sync::Arc;

use sealift_core::{Result, Store};
use sealift_providers::{OpenOptions, Providers, Role, Settings};
use sealift_testkit::conformance::{self, Client, Quirks};
use sealift_testkit::servers::Hadoop;

async fn try_open(location: &str, role: Role, env: &[(&str, &str)]) -> Result<Arc<dyn Store>> {
    let settings = Settings { env: env.iter().copied().collect(), ..Settings::default() };
    let options = OpenOptions { role, ..OpenOptions::default() };
    Providers::new(settings).open(location.as_ref(), &options).await
}

async fn open(location: &str, env: &[(&str, &str)]) -> Client {
    Client::new(try_open(location, Role::Sink, env).await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Hadoop"]
async fn hadoop_conforms() {
    let hadoop = Hadoop::shared();
    let store = open(&hadoop.url("/conformance"), &[]).await.store;
    conformance::run(store, Quirks { keeps_only_milliseconds: true, ..Quirks::default() }).await;
}
