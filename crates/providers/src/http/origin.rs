//! A server's scheme, host and port.

use std::fmt;
use std::net::IpAddr;

use hyper::Uri;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub secure: bool,
    /// In lower case; an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
}

impl Origin {
    /// `None` unless `uri` is an http or https address with a valid port and no user name.
    pub fn of(uri: &Uri) -> Option<Self> {
        let secure = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let authority = uri.authority()?;
        let host = Some(authority.host()).filter(|host| !host.is_empty())?;
        let port = match authority.as_str().strip_prefix(host)? {
            "" => default_port(secure),
            rest => rest.strip_prefix(':')?.parse().ok()?,
        };
        Some(Self { secure, host: host.to_ascii_lowercase(), port })
    }

    /// The host as a resolver or a certificate spells it.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.bare_host().parse().ok()
    }

    /// The value of a `Host` header.
    pub fn authority(&self) -> String {
        if self.port == default_port(self.secure) {
            self.host.clone()
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }
}

fn default_port(secure: bool) -> u16 {
    if secure { 443 } else { 80 }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.secure { "https" } else { "http" }, self.authority())
    }
}
