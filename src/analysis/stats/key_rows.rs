//! Picks the keys to report from the key table, and builds their rows.

use super::keys::{Detail, KeyTable};
use super::leaders::Leaders;
use super::patterns::Patterns;
use super::peers::Peers;
use super::route_names::RouteNames;
use super::tally::Class;
use crate::analysis::summary::{Key, Keys, RANKINGS, SharedNames, heavier};
use crate::pool::{in_parts, side_by_side};
use crate::printable;
use hashbrown::HashMap;

/// Rows are built a few at a time, from details of about this size.
const DETAIL_BYTES: usize = 8 << 20;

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
        let by_outcome = || [Class::is_miss, Class::is_error].map(|is_it| self.leaders_by(count, is_it)).concat();
        let (mut numbers, by_outcome) = side_by_side(|| self.leaders_by_weight(count), by_outcome);
        numbers.extend(by_outcome);
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    fn leaders_by_weight(&self, count: usize) -> Vec<u32> {
        let mut rankings = [(); RANKINGS].map(|()| Leaders::new(count, 0));
        for (entry, number) in self.entries.iter().zip(0..) {
            for (leaders, weight) in rankings.iter_mut().zip(self.weights(entry)) {
                leaders.offer(weight, || (0, self.name(entry)), number);
            }
        }
        rankings.into_iter().flat_map(Leaders::numbers).collect()
    }

    /// The same by an outcome, for which no weight is kept.
    fn leaders_by(&self, count: usize, is_it: fn(Class) -> bool) -> Vec<u32> {
        let classes: [bool; 32] = std::array::from_fn(|number| is_it(Class::numbered(number as u8)));
        let is_wanted = |class: Class| classes[usize::from(class.number()) % 32];
        if !(0..32).any(|number| self.classes_seen >> number & 1 == 1 && classes[number]) {
            return Vec::new();
        }
        let mut sampled = vec![0_u32; self.entries.len()];
        self.log.iter().filter(|it| is_wanted(it.class())).for_each(|sample| sampled[sample.entry() as usize] += 1);
        let mut leaders = Leaders::new(count, 1);
        for ((entry, sampled), number) in self.entries.iter().zip(sampled).zip(0..) {
            let earlier = self.details.get(entry.detail as usize).map_or(0, |detail| detail.tally.count_of(is_it));
            leaders.offer(earlier + u64::from(sampled), || (self.weights(entry)[0], self.name(entry)), number);
        }
        leaders.numbers().collect()
    }

    /// The rows of the first `count` keys of each ranking, as far as they fit in `bytes`.
    pub fn rows(&self, count: usize, bytes: usize, peers: &Peers, patterns: &Patterns, commands: &[&str]) -> Keys {
        let leaders = self.leaders(count);
        let is_leader = marks(&leaders, self.entries.len());
        let others = self.entries.iter().zip(0..).filter(|&(_, number)| !is_leader(number));
        let unlisted = others.map(|(entry, _)| self.most(entry)).fold(self.floors[self.floors.len() - 1], heavier);
        let mut keys = Keys { unlisted, are_bounded: self.has_evicted(), ..Keys::default() };
        let names = RouteNames::new(peers);
        let rows_of = |numbers: &[u32]| {
            let mut command_names = SharedNames::default();
            let row = |(number, detail): (u32, Detail)| {
                let (name, key) = self.row(number, &detail, &names, patterns);
                let [commands, in_vain] = detail.verbs.by_name(commands, &mut command_names);
                (name, Key { commands, in_vain, ..key })
            };
            self.details_of(numbers).into_iter().map(row).collect::<Vec<_>>()
        };

        let mut detail_bytes = 0;
        let fit_together = |_: &u32, &next: &u32| {
            let routes = (self.weights(&self.entries[next as usize])[0] as usize).min(peers.routes().len());
            detail_bytes = detail_bytes % DETAIL_BYTES + 1500 + 40 * routes;
            detail_bytes < DETAIL_BYTES
        };
        for numbers in leaders.chunk_by(fit_together) {
            keys.rows.extend(in_parts(numbers, 4, rows_of).into_iter().flatten());
            if bytes < usize::MAX && keys.footprint() > bytes {
                keys.keep_within(bytes);
            }
        }
        keys
    }

    /// It reads the whole log.
    fn details_of(&self, numbers: &[u32]) -> HashMap<u32, Detail> {
        let earlier = |number: u32| self.details.get(self.entries[number as usize].detail as usize).cloned();
        let mut details: HashMap<_, _> =
            numbers.iter().map(|&number| (number, earlier(number).unwrap_or_default())).collect();
        let is_wanted = marks(numbers, self.entries.len());
        let wanted = self.log.iter().filter(|sample| is_wanted(sample.entry()));
        wanted.for_each(|sample| details.get_mut(&sample.entry()).expect("it is wanted").take(sample));
        details
    }

    fn row(&self, number: u32, detail: &Detail, names: &RouteNames, patterns: &Patterns) -> (String, Key) {
        let entry = &self.entries[number as usize];
        let mut key = Key {
            usage: detail.tally.usage(),
            missed: self.floors[usize::from(entry.generation)],
            slot: entry.facts.slot,
            pattern: patterns.name(entry.facts.pattern).text.to_string(),
            clients: names.hosts.shares(&detail.routes),
            servers: names.servers.shares(&detail.routes),
            databases: detail.routes.keys().filter_map(|&id| *names.databases.get(usize::from(id))?).collect(),
            ..Key::default()
        };
        [_, _, key.usage.counts.time_us, key.usage.counts.server_ns] = self.weights(entry);
        (printable::text(self.name(entry)).into_owned(), key)
    }
}

/// Tells whether an entry is among these. One bit a key fits the cache, where a row number for each key does not.
fn marks(numbers: &[u32], entries: usize) -> impl Fn(u32) -> bool + use<> {
    let mut bits = vec![0_u64; entries.div_ceil(64)];
    numbers.iter().for_each(|&number| bits[number as usize / 64] |= 1 << (number % 64));
    move |number| bits[number as usize / 64] >> (number % 64) & 1 == 1
}
