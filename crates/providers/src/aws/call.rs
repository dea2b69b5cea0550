//! An S3 request before it is addressed and signed.

use std::fmt::Write;

use hyper::header::{HeaderValue, IntoHeaderName};
use hyper::{HeaderMap, Method};

use crate::http::Body;
pub(super) use crate::http::{ascii_value, encode_component, encode_path};

pub(super) struct Call<'a> {
    pub method: Method,
    /// The object's whole name, or `None` for the bucket.
    pub name: Option<&'a str>,
    query: Vec<(&'static str, &'a str)>,
    pub headers: HeaderMap,
    pub body: Body,
}

impl<'a> Call<'a> {
    pub fn on_bucket(method: Method) -> Self {
        let headers = HeaderMap::with_capacity(16);
        Self { method, name: None, query: Vec::new(), headers, body: Body::default() }
    }

    pub fn on_object(method: Method, name: &'a str) -> Self {
        Self { name: Some(name), ..Self::on_bucket(method) }
    }

    pub fn query(mut self, name: &'static str, value: &'a str) -> Self {
        let at = self.query.partition_point(|(other, _)| *other < name);
        self.query.insert(at, (name, value));
        self
    }

    pub fn set(&mut self, name: impl IntoHeaderName, value: HeaderValue) {
        self.headers.insert(name, value);
    }

    /// The path and query, in the form that is signed.
    pub fn target(&self, bucket_path: &str) -> String {
        let mut target = String::with_capacity(160);
        target.push_str(bucket_path);
        if self.name.is_some() || bucket_path.is_empty() {
            target.push('/');
        }
        target.extend(encode_path(self.name.unwrap_or_default()));
        for (index, (name, value)) in self.query.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            let _ = write!(target, "{separator}{name}={}", encode_component(value));
        }
        target
    }
}
