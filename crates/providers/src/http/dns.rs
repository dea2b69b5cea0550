//! One lookup for a burst of connections, which are spread over its addresses.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::Origin;

/// Stores rotate their addresses every few seconds to spread the load.
const KEEP_ANSWER: Duration = Duration::from_secs(5);
const KEEP_FAILURE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Resolver(Mutex<Option<Answer>>);

struct Answer {
    addresses: Result<Vec<SocketAddr>, String>,
    expires: Instant,
    turn: usize,
}

impl Resolver {
    /// The addresses in the order to try them.
    pub async fn addresses(&self, origin: &Origin) -> io::Result<Vec<SocketAddr>> {
        if let Some(address) = origin.address() {
            return Ok(vec![SocketAddr::new(address, origin.port)]);
        }
        let mut cached = self.0.lock().await;
        let answer = match cached.take().filter(|answer| answer.expires > Instant::now()) {
            Some(answer) => cached.insert(answer),
            None => cached.insert(Answer::look_up(origin).await),
        };
        let mut addresses = answer.addresses.clone().map_err(io::Error::other)?;
        // Only the preferred family takes turns: the other may have no route.
        let preferred = addresses.chunk_by_mut(|a, b| a.is_ipv4() == b.is_ipv4()).next();
        if let Some(preferred) = preferred {
            preferred.rotate_left(answer.turn % preferred.len());
        }
        answer.turn += 1;
        Ok(addresses)
    }

    /// Leaves out an address that failed, unless it is the last one.
    pub async fn avoid(&self, failed: SocketAddr) {
        if let Some(Answer { addresses: Ok(addresses), .. }) = &mut *self.0.lock().await
            && addresses.iter().any(|address| *address != failed)
        {
            addresses.retain(|address| *address != failed);
        }
    }
}

impl Answer {
    async fn look_up(origin: &Origin) -> Self {
        let found = tokio::net::lookup_host((origin.bare_host(), origin.port)).await;
        let addresses = found.map(Iterator::collect).map_err(|error| error.to_string());
        let keep = if addresses.is_ok() { KEEP_ANSWER } else { KEEP_FAILURE };
        Self { addresses, expires: Instant::now() + keep, turn: 0 }
    }
}
