//! The rows of keys and patterns.

use super::{Coarse, Distinct, Merge, Summary, Usage};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, clap::ValueEnum)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    pub rows: BTreeMap<String, Key>,
    /// No key without a row weighs more. All zero when every key has one.
    pub unlisted: Weights,
    /// Some key may have been used more than its row says.
    pub are_bounded: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

/// Merges the keys and their patterns, which may have keys in common.
pub(super) fn absorb(ours: &mut Summary, theirs: &Summary) {
    let keys = &mut ours.keys;
    let other = &theirs.keys;
    let may_share_unlisted =
        !ours.patterns.is_empty() && !theirs.patterns.is_empty() && keys.unlisted[0] + other.unlisted[0] > 0;
    ours.patterns.absorb(&theirs.patterns);
    for (name, key) in &mut keys.rows {
        add_to(&mut key.missed, other.rows.get(name).map_or(other.unlisted, |theirs| theirs.missed));
    }
    for (name, their_key) in &other.rows {
        let Some(key) = keys.rows.get_mut(name) else {
            add_to(&mut keys.rows.entry(name.clone()).or_insert(their_key.clone()).missed, keys.unlisted);
            continue;
        };
        key.usage.absorb(&their_key.usage);
        key.clients.absorb(&their_key.clients);
        key.servers.absorb(&their_key.servers);
        key.databases.extend(&their_key.databases);
        if let Some(pattern) = ours.patterns.get_mut(&their_key.pattern) {
            pattern.keys.discount();
            pattern.offer_top(key.usage.counts.count, name);
        }
    }
    add_to(&mut keys.unlisted, other.unlisted);
    keys.are_bounded |= other.are_bounded || may_share_unlisted;
    ours.patterns.values_mut().for_each(|pattern| pattern.keys.is_estimate |= may_share_unlisted);
}
