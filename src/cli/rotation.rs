//! Parquet files from a live capture, in folders by host and hour that query engines read as columns.

use super::store::{Place, Store};
use crate::analysis::pattern::Rules;
use crate::decode::Batch;
use crate::output::Table;
use crate::report::redact::Pseudonyms;
use crate::time::{Nanos, SECOND, rfc3339};
use anyhow::{Context, Result};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::Duration;

const HOUR: Nanos = 3600 * SECOND;

pub struct Rotation {
    folder: PathBuf,
    host: String,
    period: Nanos,
    /// The store is inside the table while a file is open.
    store: Option<Store>,
    open: Option<(Table<BufWriter<Store>>, Nanos)>,
}

impl Rotation {
    pub fn new(folder: &Path, period: Duration, with_clerk: bool) -> Result<Self> {
        let place = Place::Folder { path: folder.into(), extension: "parquet".into(), most_bytes: None };
        let store = Store::open(place, with_clerk).with_context(|| format!("cannot write in {}", folder.display()))?;
        let host =
            super::summaries::this_host().replace(|it: char| !it.is_ascii_alphanumeric() && !"-.".contains(it), "_");
        Ok(Rotation {
            folder: folder.into(),
            host,
            period: (period.as_nanos() as Nanos).max(SECOND),
            store: Some(store),
            open: None,
        })
    }

    pub fn add(&mut self, batch: &Batch, rules: &Rules, pseudonyms: Option<&Pseudonyms>) -> io::Result<()> {
        for exchange in batch.exchanges() {
            self.close_if_due(exchange.request.time)?;
            if let Some(store) = self.store.take() {
                self.open = Some((Table::new(BufWriter::with_capacity(1 << 20, store))?, exchange.request.time));
            }
            self.open.iter_mut().try_for_each(|(table, _)| table.add(exchange, rules, pseudonyms))?;
        }
        batch.span.map_or(Ok(()), |(_, now)| self.close_if_due(now))
    }

    /// Closes the last file, unless writing has failed.
    pub fn finish(mut self, written: io::Result<()>) -> Result<()> {
        written
            .and_then(|()| self.close_if_due(Nanos::MAX))
            .with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    fn close_if_due(&mut self, now: Nanos) -> io::Result<()> {
        let is_due = |(_, start): &mut (_, Nanos)| now - *start >= self.period || now / HOUR > *start / HOUR;
        let Some((table, start)) = self.open.take_if(is_due) else { return Ok(()) };
        let store = self.store.insert(table.finish()?.into_inner()?);
        let start = rfc3339(start);
        let unique = format!("{}-{}", start[11..26].replace([':', '.'], ""), std::process::id());
        store.commit(format!("host={}/date={}/hour={}/{unique}.parquet", self.host, &start[..10], &start[11..13]))
    }
}
