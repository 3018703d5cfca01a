//! The rows of keys and patterns.

use super::distinct::Distinct;
use super::distribution::Coarse;
use super::merge::Merge;
use super::usage::Usage;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ranking {
    #[default]
    Commands,
    Bytes,
    Time,
}

impl Ranking {
    pub const ALL: [Ranking; 3] = [Ranking::Commands, Ranking::Bytes, Ranking::Time];
}

/// Commands, bytes and microseconds, indexed by [`Ranking`].
pub type Weights = [u64; 3];

#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub rows: BTreeMap<String, Key>,
    /// No key without a row weighs more. All zero when every key has one.
    pub unlisted: Weights,
    /// Some key may have been used more than its row says.
    pub are_bounded: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub usage: Usage<Coarse>,
    /// The most that the row can have missed.
    pub missed: Weights,
    pub slot: u16,
    pub pattern: String,
    pub clients: BTreeMap<String, u64>,
    pub servers: BTreeMap<String, u64>,
    pub databases: BTreeSet<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Pattern {
    pub usage: Usage<Coarse>,
    pub keys: Distinct,
    /// The busiest key, with its count.
    pub top: Option<(u64, String)>,
}

impl<Latency> Usage<Latency> {
    pub fn weights(&self) -> Weights {
        [self.counts.count, self.counts.bytes(), self.counts.time_us]
    }
}

impl Keys {
    /// Drops the keys that are among the first `count` of no ranking.
    pub fn keep_leaders(&mut self, count: usize) {
        let mut leaders = BTreeSet::new();
        for ranking in 0..3 {
            let mut names: Vec<_> =
                self.rows.iter().map(|(name, key)| (std::cmp::Reverse(key.usage.weights()[ranking]), name)).collect();
            names.sort_unstable();
            leaders.extend(names.into_iter().take(count).map(|(_, name)| name.clone()));
        }
        self.rows.retain(|name, key| {
            let weights = key.usage.weights();
            let is_leader = leaders.contains(name);
            if !is_leader {
                self.unlisted =
                    std::array::from_fn(|ranking| self.unlisted[ranking].max(weights[ranking] + key.missed[ranking]));
            }
            is_leader
        });
    }
}

impl Pattern {
    /// Ties go to the first name, so that the order of arrival does not matter.
    pub fn offer_top(&mut self, count: u64, key: &str) {
        if self.top.as_ref().is_none_or(|(most, name)| (count, name.as_str()) > (*most, key)) {
            self.top = Some((count, key.to_owned()));
        }
    }
}

/// Joins two patterns that share no key.
impl Merge for Pattern {
    fn absorb(&mut self, other: &Pattern) {
        self.usage.absorb(&other.usage);
        self.keys.add_all(&other.keys);
        other.top.iter().for_each(|(count, key)| self.offer_top(*count, key));
    }
}

pub fn add_to(weights: &mut Weights, more: Weights) {
    weights.iter_mut().zip(more).for_each(|(weight, more)| *weight += more);
}
