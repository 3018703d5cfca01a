//! The rows of keys and patterns.

use super::distinct::Distinct;
use super::distribution::Coarse;
use super::merge::Merge;
use super::ranking::{RANKINGS, Ranking, Weights};
use super::shares::Shares;
use super::usage::Usage;
use std::collections::{BTreeMap, BTreeSet};

/// Every summary has at least the top so many keys of each ranking.
pub const LEAST_KEYS: usize = 200;
pub const CLIENTS_OF_A_KEY: usize = 32;
pub const COMMANDS_OF_A_KEY: usize = 32;
/// The servers beyond so many share the row `(other)`.
pub const MOST_SERVERS: usize = 1024;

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
    pub clients: Shares<CLIENTS_OF_A_KEY>,
    pub servers: Shares<MOST_SERVERS>,
    pub databases: BTreeSet<u32>,
    /// All its uses by command, and those that came to nothing.
    pub commands: Shares<COMMANDS_OF_A_KEY>,
    pub in_vain: Shares<COMMANDS_OF_A_KEY>,
}

#[derive(Clone, Debug, Default)]
pub struct Pattern {
    pub usage: Usage<Coarse>,
    pub keys: Distinct,
    /// The busiest key, with its count.
    pub top: Option<(u64, String)>,
    /// The uses that were not their command's first of this pattern.
    pub repeats: u64,
    /// The uses that came after a key which starts alike. Those are the repeats if their patterns become one.
    pub after_kin: u64,
    /// The strings that were written whole, and those of them that got a time to live then or soon after.
    pub stored: u64,
    pub stored_with_ttl: u64,
}

impl Key {
    /// The most that it can weigh.
    pub fn most(&self) -> Weights {
        let mut weights = self.usage.weights();
        add_to(&mut weights, self.missed);
        weights
    }

    /// Older summaries lack them.
    pub fn knows_commands(&self) -> bool {
        self.commands.iter().len() == COMMANDS_OF_A_KEY
            || self.commands.iter().map(|(_, count)| count).sum::<u64>() == self.usage.counts.count
    }

    pub fn footprint(&self, name: &str) -> usize {
        // A tree's nodes are half empty, and each small allocation is rounded up.
        let fixed = 2 * size_of::<(String, Key)>() + 200;
        let names = self.clients.iter().len() + self.servers.iter().len() + self.databases.len();
        let names = names + self.commands.iter().len() + self.in_vain.iter().len();
        fixed + name.len() + self.pattern.len() + self.usage.latency.heap_bytes() + 32 * names
    }
}

impl Keys {
    pub fn footprint(&self) -> usize {
        self.rows.iter().map(|(name, key)| key.footprint(name)).sum()
    }

    /// Keeps the leaders of each ranking that fit. They are ranked by the most that they can weigh, so that a key which
    /// is modest in each of many summaries still gets to add up.
    pub fn keep_within(&mut self, bytes: usize) {
        let rows: Vec<_> = self.rows.iter().map(|(name, key)| (key.most(), key.footprint(name))).collect();
        let mut order: Vec<_> = (0..rows.len()).collect();
        let mut best_ranks = vec![usize::MAX; rows.len()];
        for ranking in 0..RANKINGS {
            order.sort_unstable_by_key(|&row| (std::cmp::Reverse(rows[row].0[ranking]), row));
            order.iter().zip(0..).for_each(|(&row, rank)| best_ranks[row] = best_ranks[row].min(rank));
        }
        for ranking in Ranking::OF_OUTCOMES {
            let ranks = self.rows.values().map(|key| std::cmp::Reverse(key.usage.counts.rank(ranking)));
            let mut order: Vec<_> = ranks.zip(0..).filter(|(rank, _)| rank.0[0] > 0).collect();
            order.sort_unstable();
            order.iter().zip(0..).for_each(|(&(_, row), rank)| best_ranks[row] = usize::min(best_ranks[row], rank));
        }
        order.sort_by_key(|&row| best_ranks[row]);
        let mut used = 0;
        let is_too_much = |&&row: &&usize| {
            used += rows[row].1;
            used > bytes
        };
        let Some(cut) = order.iter().find(is_too_much).map(|&row| best_ranks[row].max(LEAST_KEYS)) else { return };
        let mut ranks = best_ranks.into_iter();
        self.rows.retain(|_, key| {
            let stays = ranks.next() < Some(cut);
            if !stays {
                self.unlisted = heavier(self.unlisted, key.most());
            }
            stays
        });
    }
}

impl Pattern {
    /// Those that name one of its keys, or more.
    pub fn commands(&self) -> u64 {
        self.usage.counts.count.saturating_sub(self.repeats)
    }

    /// Takes in another pattern of the same traffic, in which one command may have named both.
    pub fn join(&mut self, other: &Pattern) {
        let commands = self.commands().max(other.commands());
        self.absorb(other);
        self.repeats = self.after_kin.min(self.usage.counts.count - commands);
    }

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
        self.stored += other.stored;
        self.stored_with_ttl += other.stored_with_ttl;
        self.repeats += other.repeats;
        self.after_kin += other.after_kin;
        other.top.iter().for_each(|(count, key)| self.offer_top(*count, key));
    }
}

pub fn add_to(weights: &mut Weights, more: Weights) {
    weights.iter_mut().zip(more).for_each(|(weight, more)| *weight += more);
}

pub fn heavier(a: Weights, b: Weights) -> Weights {
    std::array::from_fn(|ranking| a[ranking].max(b[ranking]))
}
