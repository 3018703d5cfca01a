//! The saved forms that are not field for field those of their working types.

use super::stored::Stored;
use crate::analysis::{pattern, summary};
use crate::capture::{Circumstance, Limit, Tls};
use crate::time::{SECOND, Span};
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
        Histogram { values: working.recorded().to_vec(), max: working.max() }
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

#[derive(Serialize, Deserialize, Default)]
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

/// Version 1 made the seconds of a long run wider, and each then stands for its mean.
impl<const KEPT: usize> Stored<summary::Seconds<KEPT>> for Series<u64> {
    fn store(seconds: &summary::Seconds<KEPT>) -> Self {
        Series { width: SECOND, most: 0, buckets: seconds.iter().collect() }
    }

    fn restore(self) -> Result<summary::Seconds<KEPT>> {
        let mut seconds = summary::Seconds::default();
        let width = (self.width / SECOND).max(1) as u64;
        for bucket in self.buckets {
            let (start, commands): (i64, u64) = bucket.restore()?;
            seconds.add(start, commands.div_ceil(width));
        }
        Ok(seconds)
    }
}

/// Starts and ends.
pub type Spans = Vec<(i64, i64)>;

impl Stored<summary::Spans> for Spans {
    fn store(spans: &summary::Spans) -> Self {
        spans.iter().map(|span| (span.start, span.end)).collect()
    }

    fn restore(self) -> Result<summary::Spans> {
        ensure!(self.iter().flat_map(|&(start, end)| [start, end]).is_sorted(), "its times are out of order");
        self.into_iter().map(Stored::<Span>::restore).collect()
    }
}

impl Stored<summary::Spans> for Option<Spans> {
    fn store(spans: &summary::Spans) -> Self {
        Some(Stored::store(spans))
    }

    fn restore(self) -> Result<summary::Spans> {
        self.unwrap_or_default().restore()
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

/// By its name in a JSON report, which never changes either.
/// Each of these has a last variant for the words of later releases.
macro_rules! words {
    ($($word:ty),*) => {$(
        impl Stored<$word> for $word {
            fn store(word: &$word) -> Self {
                *word
            }

            fn restore(self) -> Result<$word> {
                Ok(self)
            }
        }
    )*};
}

words!(Limit, Tls, Circumstance);

impl Stored<Span> for (i64, i64) {
    fn store(span: &Span) -> Self {
        (span.start, span.end)
    }

    fn restore(self) -> Result<Span> {
        Ok(Span { start: self.0.restore()?, end: self.1.restore()? })
    }
}
