//! Lists rows in order, while those that need a request are looked up side by side.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sealift_core::{Entry, Lister, PAGE_SIZE, Page, Result};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::list::Rows;
use super::probe::Prober;

const LOOK_AHEAD: usize = 128;
/// A page waits no longer for slow servers. Each request has a timeout of its own.
const PAGE_TIME: Duration = Duration::from_secs(1);

pub struct RowLister {
    rows: Rows,
    prober: Arc<Prober>,
    ahead: VecDeque<Pending>,
    entries: Vec<Entry>,
}

enum Pending {
    Listed(Box<Entry>),
    Asked(JoinHandle<Entry>),
}

impl RowLister {
    pub fn new(rows: Rows, prober: Arc<Prober>) -> Self {
        Self { rows, prober, ahead: VecDeque::new(), entries: Vec::new() }
    }

    fn look_ahead(&mut self) -> Result<()> {
        while self.ahead.len() < LOOK_AHEAD
            && let Some(row) = self.rows.next_row()?
        {
            self.ahead.push_back(match self.prober.as_listed(&row) {
                Some(entry) => Pending::Listed(entry.into()),
                None => Pending::Asked(tokio::spawn(self.prober.clone().entry(row))),
            });
        }
        Ok(())
    }
}

#[async_trait]
impl Lister for RowLister {
    async fn next_page(&mut self) -> Result<Page> {
        let deadline = Instant::now() + PAGE_TIME;
        self.look_ahead()?;
        while self.entries.len() < PAGE_SIZE {
            let entry = match self.ahead.front_mut() {
                None => break,
                Some(Pending::Listed(entry)) => std::mem::take(&mut **entry),
                Some(Pending::Asked(task)) => match timeout_at(deadline, task).await {
                    Ok(entry) => entry.map_err(io::Error::from)?,
                    Err(_) => break,
                },
            };
            self.ahead.pop_front();
            self.entries.push(entry);
            self.look_ahead()?;
        }
        Ok(Page { entries: std::mem::take(&mut self.entries), more: !self.ahead.is_empty() })
    }
}

impl Drop for RowLister {
    fn drop(&mut self) {
        for pending in &self.ahead {
            if let Pending::Asked(task) = pending {
                task.abort();
            }
        }
    }
}
