//! The saved forms that are not field for field those of their working types.

use super::stored::Stored;
use crate::analysis::{pattern, summary};
use crate::capture::Limit;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// More rows or buckets than any release has made room for.
const LARGEST_CAPACITY: u32 = 1 << 18;

/// Values with their counts, which may be the middles of buckets, and the true maximum.
#[derive(Serialize, Deserialize)]
pub struct Histogram {
    values: Vec<(u64, u64)>,
    max: u64,
}

impl<const DIGITS: u8> Stored<summary::Distribution<DIGITS>> for Histogram {
    fn store(working: &summary::Distribution<DIGITS>) -> Self {
        Histogram { values: working.recorded(), max: working.max() }
    }

    fn restore(self) -> Result<summary::Distribution<DIGITS>> {
        self.values.iter().fold(0, |sum: u64, &(_, times)| sum.saturating_add(times)).restore()?;
        Ok(summary::Distribution::of(self.values, self.max))
    }
}

/// Each row with the most that it can have missed. No name without a row counts more than `floor`.
#[derive(Serialize, Deserialize)]
pub struct Top<Row> {
    rows: BTreeMap<String, (Row, u64)>,
    floor: u64,
    capacity: u32,
}

impl<W: summary::Counted + Default, Row: Stored<W>> Stored<summary::Top<String, W>> for Top<Row> {
    fn store(working: &summary::Top<String, W>) -> Self {
        let rows = working.ranked().into_iter().map(|(name, row, missed)| (name.clone(), (Row::store(row), missed)));
        Top { rows: rows.collect(), floor: working.floor(), capacity: working.capacity() as u32 }
    }

    fn restore(self) -> Result<summary::Top<String, W>> {
        ensure!(self.capacity <= LARGEST_CAPACITY, "a table is too large");
        Ok(summary::Top::of(self.rows.restore()?, self.floor.restore()?, self.capacity as usize))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Series<T> {
    width: i64,
    most: u32,
    buckets: Vec<(i64, T)>,
}

impl<W: summary::Merge + Default, T: Stored<W>> Stored<summary::Series<W>> for Series<T> {
    fn store(working: &summary::Series<W>) -> Self {
        let buckets = working.buckets().iter().map(Stored::store).collect();
        Series { width: working.width(), most: working.most() as u32, buckets }
    }

    fn restore(self) -> Result<summary::Series<W>> {
        ensure!(self.most <= LARGEST_CAPACITY, "a timeline is too long");
        summary::Series::of(self.width, self.most.into(), self.buckets.restore()?).context("a timeline is out of order")
    }
}

impl Stored<summary::Errors> for BTreeMap<String, u64> {
    fn store(working: &summary::Errors) -> Self {
        working.0.clone()
    }

    fn restore(self) -> Result<summary::Errors> {
        Ok(summary::Errors(self.restore()?))
    }
}

impl Stored<pattern::Glob> for String {
    fn store(glob: &pattern::Glob) -> Self {
        glob.as_str().into()
    }

    fn restore(self) -> Result<pattern::Glob> {
        Stored::<String>::restore(self).map(pattern::Glob::from)
    }
}

/// Places hold a line feed, and are never printed.
impl<Fold: Stored<pattern::Fold>> Stored<pattern::Folds> for BTreeMap<String, Fold> {
    fn store(folds: &pattern::Folds) -> Self {
        folds.0.iter().map(|(place, fold)| (place.clone(), Fold::store(fold))).collect()
    }

    fn restore(self) -> Result<pattern::Folds> {
        self.into_iter().map(|(place, fold)| Ok((place, fold.restore()?))).collect::<Result<_>>().map(pattern::Folds)
    }
}

/// The servers that kept to a range of slots.
impl Stored<summary::HiddenSlots> for BTreeSet<String> {
    fn store(hidden: &summary::HiddenSlots) -> Self {
        hidden.ranged_servers.clone()
    }

    fn restore(self) -> Result<summary::HiddenSlots> {
        Ok(summary::HiddenSlots { ranged_servers: Vec::from_iter(self).restore()?, slot_of_alias: None })
    }
}

const LIMITS: [(&str, Limit); 7] = [
    ("nesting_depth", Limit::NestingDepth),
    ("key_length", Limit::KeyLength),
    ("keys_per_command", Limit::KeysPerCommand),
    ("pending_requests", Limit::PendingRequests),
    ("reorder_buffer", Limit::ReorderBuffer),
    ("fragments", Limit::Fragments),
    ("connections", Limit::Connections),
];

/// How often each limit was passed.
#[derive(Serialize, Deserialize)]
pub struct Limits(BTreeMap<String, u64>);

impl Stored<BTreeMap<Limit, u64>> for Limits {
    fn store(passed: &BTreeMap<Limit, u64>) -> Self {
        let name = |limit| LIMITS.iter().find(|it| it.1 == limit).map_or("other", |it| it.0);
        Limits(passed.iter().map(|(&limit, &times)| (name(limit).into(), times)).collect())
    }

    fn restore(self) -> Result<BTreeMap<Limit, u64>> {
        let mut passed = BTreeMap::new();
        for (name, times) in self.0 {
            let limit = LIMITS.iter().find(|it| it.0 == name).map_or(Limit::Other, |it| it.1);
            *passed.entry(limit).or_default() += times.restore()?;
        }
        Ok(passed)
    }
}
