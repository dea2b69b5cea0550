//! HTTP/1.1 for every remote store: pooled connections, TLS and proxies.
//!
//! A request goes out exactly as given: no path is normalised, no redirect followed, no reply
//! decompressed and nothing retried. A connection has no task of its own. The caller's future
//! drives it, which saves a hand-over for each request and ends the transfer when it is dropped.

mod body;
mod connect;
mod connection;
mod dns;
mod download;
mod encode;
mod host;
mod origin;
mod proxy;
mod reply;
mod socket;
mod tls;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use sealift_core::Result;

use crate::Environment;
pub(crate) use body::Body;
use connect::Connector;
pub(crate) use download::{Wanted, changed, content_length};
pub(crate) use encode::{ascii_value, encode_component, encode_path};
pub(crate) use host::Host;
pub(crate) use origin::Origin;
pub(crate) use reply::{Reply, ReplyBody, header_text, printable};
use tls::Tls;

/// One client for each set of trusted certificates.
pub(crate) struct Clients {
    env: Environment,
    by_bundle: Mutex<HashMap<Option<PathBuf>, Arc<Client>>>,
}

impl Clients {
    pub fn new(env: Environment) -> Self {
        Self { env, by_bundle: Mutex::default() }
    }

    /// A `ca_bundle` takes the place of the system's roots.
    pub fn trusting(&self, ca_bundle: Option<PathBuf>) -> Arc<Client> {
        let mut clients = self.by_bundle.lock();
        let client = clients.entry(ca_bundle.clone()).or_insert_with(|| {
            let tls = Arc::new(Tls::new(ca_bundle, &self.env));
            Arc::new(Client { env: self.env.clone(), tls, hosts: Mutex::default() })
        });
        client.clone()
    }
}

pub(crate) struct Client {
    env: Environment,
    tls: Arc<Tls>,
    hosts: Mutex<HashMap<Origin, Arc<Host>>>,
}

impl Client {
    pub fn host(&self, origin: &Origin) -> Result<Arc<Host>> {
        let mut hosts = self.hosts.lock();
        if let Some(host) = hosts.get(origin) {
            return Ok(host.clone());
        }
        let proxy = proxy::for_origin(origin, &self.env)?;
        let host = Arc::new(Host::new(Connector::new(origin.clone(), proxy, self.tls.clone()))?);
        hosts.insert(origin.clone(), host.clone());
        Ok(host)
    }
}
