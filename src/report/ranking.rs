//! The order of a table, and where it is cut.

use crate::analysis::summary::{Counts, Rank, Ranking};
use std::cmp::Reverse;

/// Which rows a table shows.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub top: usize,
    pub sort: Ranking,
}

impl Default for Options {
    fn default() -> Self {
        Options { top: 20, sort: Ranking::Commands }
    }
}

/// The heaviest rows first; equal ones by name.
pub fn ranked<Name: Ord, Row>(
    rows: impl Iterator<Item = (Name, Counts, Row)>,
    options: Options,
) -> impl Iterator<Item = Row> {
    let mut rows: Vec<((Reverse<Rank>, Name), Row)> =
        rows.map(|(name, counts, row)| ((Reverse(counts.rank(options.sort)), name), row)).collect();
    if options.top < rows.len() {
        rows.select_nth_unstable_by(options.top, |a, b| a.0.cmp(&b.0));
        rows.truncate(options.top);
    }
    rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    rows.into_iter().map(|(_, row)| row)
}
