//! Picks the keys to report from the key table, and builds their rows.

use super::keys::{Detail, KeyTable, heavier};
use super::patterns::Patterns;
use super::peers::Peers;
use crate::analysis::summary::{Key, Keys};
use crate::printable;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

impl KeyTable {
    /// By pattern id, the count and name of the busiest key. Ties go to the first name.
    pub fn top_by_pattern(&self, patterns: usize) -> Vec<(u64, &[u8])> {
        let mut top = vec![(0, &[][..]); patterns];
        for entry in &self.entries {
            let count = self.weights(entry)[0];
            let best = &mut top[usize::from(entry.facts.pattern)];
            if count > best.0 || count == best.0 && self.name(entry) < best.1 {
                *best = (count, self.name(entry));
            }
        }
        top
    }

    /// The numbers of the first `count` keys of each ranking. Ties go to the first name.
    fn leaders(&self, count: usize) -> Vec<u32> {
        if count >= self.entries.len() {
            return (0..self.entries.len() as u32).collect();
        }
        let mut rankings = [(); 3].map(|()| BinaryHeap::new());
        let mut least = [0; 3];
        for (entry, number) in self.entries.iter().zip(0..) {
            let weights = self.weights(entry);
            for ranking in 0..3 {
                if weights[ranking] < least[ranking] {
                    continue;
                }
                let leaders = &mut rankings[ranking];
                let candidate = (Reverse(weights[ranking]), self.name(entry), number);
                if leaders.len() < count {
                    leaders.push(candidate);
                } else if let Some(mut last) = leaders.peek_mut() {
                    least[ranking] = last.0.0;
                    if candidate < *last {
                        *last = candidate;
                    }
                }
            }
        }
        let mut numbers: Vec<u32> = rankings.into_iter().flatten().map(|(.., number)| number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    pub fn rows(&self, count: usize, peers: &Peers, patterns: &Patterns) -> Keys {
        let leaders = self.leaders(count);
        // One bit a key fits the cache, where a row number for each key does not.
        let mut bits = vec![0_u64; self.entries.len().div_ceil(64)];
        leaders.iter().for_each(|&number| bits[number as usize / 64] |= 1 << (number % 64));
        let is_leader = |number: u32| bits[number as usize / 64] >> (number % 64) & 1 == 1;
        let earlier = |&number: &u32| {
            self.details.get(self.entries[number as usize].detail as usize).cloned().unwrap_or_default()
        };
        let mut details: hashbrown::HashMap<u32, Detail> =
            leaders.iter().map(|number| (*number, earlier(number))).collect();
        for sample in self.log.iter().filter(|sample| is_leader(sample.entry)) {
            details.get_mut(&sample.entry).expect("a leader has a detail").take(sample);
        }
        let row = |(number, detail): (u32, Detail)| {
            let entry = &self.entries[number as usize];
            let mut key = Key {
                usage: detail.tally.usage(),
                missed: self.floors[usize::from(entry.generation)],
                slot: entry.facts.slot,
                pattern: patterns.name(entry.facts.pattern).text.to_string(),
                ..Key::default()
            };
            key.usage.counts.time_us = self.weights(entry)[2];
            for (route, count) in detail.routes.iter().filter_map(|(&id, count)| Some((peers.route_by_id(id)?, count)))
            {
                *key.clients.entry(route.host.to_string()).or_default() += count;
                *key.servers.entry(peers.server_name(route.server).to_owned()).or_default() += count;
                key.databases.extend(route.db);
            }
            (printable::text(self.name(entry)).into_owned(), key)
        };
        let unlisted =
            self.entries.iter().zip(0..).filter(|&(_, number)| !is_leader(number)).map(|(entry, _)| self.most(entry));
        Keys {
            rows: details.into_iter().map(row).collect(),
            unlisted: unlisted.fold(self.floors[self.floors.len() - 1], heavier),
            are_bounded: self.has_evicted(),
        }
    }
}
