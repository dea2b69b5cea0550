//! A request before it is addressed and signed.

use std::fmt::Write;

use hyper::header::{HeaderValue, IntoHeaderName};
use hyper::{HeaderMap, Method};

use crate::http::Body;
pub(super) use crate::http::{ascii_value, encode_component, encode_path};

pub(super) struct Call<'a> {
    pub method: Method,
    /// The blob's whole name, or `None` for the container.
    pub blob: Option<&'a str>,
    /// Sorted by name.
    pub query: Vec<(&'static str, &'a str)>,
    pub headers: HeaderMap,
    pub body: Body,
}

impl<'a> Call<'a> {
    pub fn on_container(method: Method) -> Self {
        let headers = HeaderMap::with_capacity(16);
        Self { method, blob: None, query: Vec::new(), headers, body: Body::default() }
    }

    pub fn on_blob(method: Method, blob: &'a str) -> Self {
        Self { blob: Some(blob), ..Self::on_container(method) }
    }

    pub fn query(mut self, name: &'static str, value: &'a str) -> Self {
        let at = self.query.partition_point(|(other, _)| *other < name);
        self.query.insert(at, (name, value));
        self
    }

    pub fn set(&mut self, name: impl IntoHeaderName, value: HeaderValue) {
        self.headers.insert(name, value);
    }

    pub fn set_static(&mut self, name: impl IntoHeaderName, value: &'static str) {
        self.set(name, HeaderValue::from_static(value));
    }

    /// `path`, with the query and a SAS.
    pub fn target(&self, mut path: String, sas: Option<&str>) -> String {
        let mut separator = '?';
        for (name, value) in &self.query {
            let _ = write!(path, "{separator}{name}={}", encode_component(value));
            separator = '&';
        }
        if let Some(sas) = sas {
            let _ = write!(path, "{separator}{sas}");
        }
        path
    }
}
