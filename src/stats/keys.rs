//! The key table.
//!
//! Most keys are used a few times and never shown, so a use only adds to three weights and appends a sample to a
//! log. Samples become histograms when a key gets busy or is reported. When memory runs out, the keys that lead no
//! ranking are evicted, and the most that any of them weighed bounds the error of every key that comes later.

use super::index::{Index, prefetch};
use super::patterns::{PatternId, Patterns};
use super::peers::{Peers, RouteId};
use super::{Access, KeyFacts};
use crate::key;
use crate::summary::{Coarse, Counts, Key, Keys, Usage, Weights};
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, Hasher};

/// From this many samples on, a histogram is smaller than they are.
const BUSY: u32 = 128;
/// The log may grow by this much between sweeps, beyond doubling.
const LOG_SLACK: usize = 1 << 20;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry {
    /// Since they were last moved to the detail.
    weights: [u32; 3],
    name_start: u32,
    detail: u32,
    name_length: u16,
    /// How many evictions came before the key did.
    generation: u16,
    facts: KeyFacts,
}

#[derive(Clone, Copy)]
struct Sample {
    entry: u32,
    latency_us: u32,
    request_bytes: u32,
    reply_bytes: u32,
    route: RouteId,
    /// Bits for unpaired, write, hit, miss, error and redirect.
    flags: u8,
}

#[derive(Clone, Default)]
struct Detail {
    weights: Weights,
    usage: Usage<Coarse>,
    routes: HashMap<RouteId, u64>,
}

pub struct KeyTable {
    /// Seeded at random, so that keys cannot be crafted to collide.
    hasher: foldhash::quality::RandomState,
    index: Index,
    entries: Vec<Entry>,
    names: Vec<u8>,
    log: Vec<Sample>,
    next_sweep: usize,
    details: Vec<Detail>,
    detail_bytes: usize,
    /// By generation, the most that a key can have weighed before it came.
    floors: Vec<Weights>,
    hashes: Vec<u32>,
}

impl Default for KeyTable {
    fn default() -> Self {
        KeyTable {
            hasher: Default::default(),
            index: Index::default(),
            entries: Vec::new(),
            names: Vec::new(),
            log: Vec::new(),
            next_sweep: LOG_SLACK,
            details: Vec::new(),
            detail_bytes: 0,
            floors: vec![[0; 3]],
            hashes: Vec::new(),
        }
    }
}

impl KeyTable {
    /// Counts the accesses and fills in their facts. Each loop loads what the next one needs.
    pub fn add(&mut self, accesses: &mut [Access], patterns: &mut Patterns) {
        self.index.make_room_for(self.entries.len() + accesses.len());
        let mut hashes = std::mem::take(&mut self.hashes);
        hashes.clear();
        hashes.extend(
            accesses.iter().map(|access| self.hash(access.key.name)).inspect(|&hash| self.index.prefetch(hash)),
        );
        let likely_entries =
            || hashes.iter().filter_map(|&hash| self.entries.get(self.index.candidates(hash).next()? as usize));
        if self.entries.len() > 1 << 12 {
            likely_entries().for_each(prefetch);
            likely_entries().filter_map(|entry| self.names.get(entry.name_start as usize)).for_each(prefetch);
        }
        for (access, &hash) in accesses.iter_mut().zip(&hashes) {
            let name = access.key.name;
            let found = self.index.candidates(hash).find(|&number| self.name(&self.entries[number as usize]) == name);
            let number = found.unwrap_or_else(|| self.insert(name, hash, patterns));
            access.facts = self.entries[number as usize].facts;
            self.record(number, access);
        }
        self.hashes = hashes;
    }

    #[inline]
    fn hash(&self, name: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        hasher.finish() as u32
    }

    #[inline]
    fn name(&self, entry: &Entry) -> &[u8] {
        &self.names[entry.name_start as usize..][..entry.name_length.into()]
    }

    fn insert(&mut self, name: &[u8], hash: u32, patterns: &mut Patterns) -> u32 {
        let (number, stable_hash) = (self.entries.len() as u32, xxhash_rust::xxh3::xxh3_64(name));
        let facts = KeyFacts {
            slot: key::slot(name),
            pattern: patterns.admit(name, stable_hash),
            fingerprint: (stable_hash >> 16) as u16,
            has_tag: key::tag(name).is_some(),
        };
        let (name_start, name_length, generation) =
            (self.names.len() as u32, name.len() as u16, (self.floors.len() - 1) as u16);
        self.entries.push(Entry { weights: [0; 3], name_start, detail: NONE, name_length, generation, facts });
        self.names.extend_from_slice(name);
        self.index.insert(hash, number);
        number
    }

    #[inline]
    fn record(&mut self, number: u32, access: &Access) {
        let (one, latency_us) = (access.counts(), access.exchange.prompt_latency_us());
        let entry = &mut self.entries[number as usize];
        let sums = [0, 1, 2].map(|ranking| u64::from(entry.weights[ranking]) + [1, one.bytes(), one.time_us][ranking]);
        if sums.into_iter().chain(latency_us).any(|sum| sum >= u64::from(NONE)) {
            entry.weights = [0; 3];
            let detail = self.promote(number);
            detail.weights = std::array::from_fn(|ranking| detail.weights[ranking] + sums[ranking]);
            return detail.add(&one, latency_us, access.route);
        }
        entry.weights = sums.map(|sum| sum as u32);
        let flags = [one.unpaired, one.writes, one.hits, one.misses, one.errors, one.redirects];
        self.log.push(Sample {
            entry: number,
            latency_us: latency_us.map_or(NONE, |latency| latency as u32),
            request_bytes: one.request_bytes as u32,
            reply_bytes: one.reply_bytes as u32,
            route: access.route,
            flags: flags.iter().rev().fold(0, |flags, &flag| flags << 1 | flag as u8),
        });
    }

    fn promote(&mut self, number: u32) -> &mut Detail {
        let entry = &mut self.entries[number as usize];
        if entry.detail == NONE {
            entry.detail = self.details.len() as u32;
            self.details.push(Detail::default());
        }
        &mut self.details[entry.detail as usize]
    }

    #[inline]
    fn weights(&self, entry: &Entry) -> Weights {
        let earlier = self.details.get(entry.detail as usize).map_or([0; 3], |detail| detail.weights);
        std::array::from_fn(|ranking| earlier[ranking] + u64::from(entry.weights[ranking]))
    }

    /// The most that the key can weigh, counting its uses before an eviction.
    #[inline]
    fn most(&self, entry: &Entry) -> Weights {
        let (weights, floor) = (self.weights(entry), self.floors[usize::from(entry.generation)]);
        std::array::from_fn(|ranking| weights[ranking] + floor[ranking])
    }

    pub fn has_evicted(&self) -> bool {
        self.floors.len() > 1
    }

    pub fn renumber_patterns(&mut self, new_ids: &[PatternId]) {
        self.entries.iter_mut().for_each(|entry| entry.facts.pattern = new_ids[usize::from(entry.facts.pattern)]);
    }

    fn footprint(&self) -> usize {
        // Four bytes an entry are for the numbering that sweeps and reports build.
        self.index.peak_bytes(self.entries.len() + 1024)
            + self.entries.len() * (size_of::<Entry>() + 4)
            + self.names.len()
            + self.log.len() * size_of::<Sample>()
            + self.detail_bytes
    }

    #[inline]
    pub fn keep_within(&mut self, budget: usize) {
        // Names are addressed with 32 bits.
        let budget = budget.min(self.footprint() - self.names.len() + (u32::MAX / 2) as usize);
        let limit = budget - budget / 16;
        if self.log.len() < self.next_sweep && self.footprint() < limit {
            return;
        }
        let was_full = self.footprint() >= limit;
        // A sweep's new histograms stand beside their samples for a moment, so it makes few at a time.
        while self.sweep(budget / 16 / 2048) {}
        while was_full && self.footprint() > limit - limit / 8 && !self.entries.is_empty() {
            self.evict();
        }
        self.next_sweep = 2 * self.log.len() + LOG_SLACK;
    }

    /// Moves the samples of busy keys into their histograms. Says whether more keys than `most` were newly busy.
    #[cold]
    fn sweep(&mut self, most: usize) -> bool {
        let limit = self.details.len() + most.max(1);
        for number in 0..self.entries.len() {
            if self.entries[number].weights[0] >= BUSY && self.details.len() < limit {
                self.promote(number as u32);
            }
        }
        if !self.details.is_empty() {
            let detail_of: Vec<u32> = self.entries.iter().map(|entry| entry.detail).collect();
            self.log.retain(|sample| {
                self.details
                    .get_mut(detail_of[sample.entry as usize] as usize)
                    .map(|detail| detail.take(sample))
                    .is_none()
            });
            self.log.shrink_to(self.log.len() + LOG_SLACK / 16);
            self.detail_bytes = self.details.iter().map(Detail::footprint).sum();
        }
        self.details.len() == limit
    }

    /// Keeps the top sixth of each ranking.
    #[cold]
    fn evict(&mut self) {
        self.index = Index::default();
        let quota = self.entries.len() / 6;
        let mut renumbered = vec![NONE; self.entries.len()];
        for ranking in 0..3 {
            let mut weights: Vec<u64> = self.entries.iter().map(|entry| self.most(entry)[ranking]).collect();
            let (heavier, &mut cut, _) = weights.select_nth_unstable_by_key(quota, |&weight| Reverse(weight));
            let mut ties = if cut > 0 { heavier.iter().filter(|&&weight| weight == cut).count() } else { 0 };
            for (entry, kept) in self.entries.iter().zip(&mut renumbered) {
                let weight = self.most(entry)[ranking];
                if weight > cut || weight == cut && ties > 0 {
                    ties -= usize::from(weight == cut);
                    *kept = 0;
                }
            }
        }
        let mut floor = self.floors[self.floors.len() - 1];
        let (mut kept, mut names_end, mut details) = (0, 0, Vec::new());
        for (number, new_number) in renumbered.iter_mut().enumerate() {
            let mut entry = self.entries[number];
            if *new_number == NONE {
                floor = heavier(floor, self.most(&entry));
                continue;
            }
            self.names.copy_within(
                entry.name_start as usize..entry.name_start as usize + usize::from(entry.name_length),
                names_end,
            );
            entry.name_start = names_end as u32;
            names_end += usize::from(entry.name_length);
            if let Some(detail) = self.details.get_mut(entry.detail as usize) {
                entry.detail = details.len() as u32;
                details.push(std::mem::take(detail));
            }
            (self.entries[kept], *new_number) = (entry, kept as u32);
            kept += 1;
        }
        self.log.retain_mut(|sample| {
            sample.entry = renumbered[sample.entry as usize];
            sample.entry != NONE
        });
        drop(renumbered);
        self.entries.truncate(kept);
        self.names.truncate(names_end);
        self.entries.shrink_to_fit();
        self.names.shrink_to_fit();
        self.log.shrink_to_fit();
        self.detail_bytes = details.iter().map(Detail::footprint).sum();
        self.details = details;
        self.begin_generation(floor);
        self.index = Index::with_room_for(kept);
        for number in 0..kept {
            self.index.insert(self.hash(self.name(&self.entries[number])), number as u32);
        }
    }

    fn begin_generation(&mut self, floor: Weights) {
        // Out of numbers, pairs of generations share the later one's floor. The first keeps its own, which is zero.
        if self.floors.len() == usize::from(u16::MAX) {
            self.floors = self.floors.iter().copied().step_by(2).collect();
            self.entries.iter_mut().for_each(|entry| entry.generation = entry.generation.div_ceil(2));
        }
        self.floors.push(floor);
    }

    /// Each pattern's busiest key and its count.
    pub fn top_by_pattern(&self) -> HashMap<PatternId, (u64, &[u8])> {
        let mut top: HashMap<PatternId, (u64, &[u8])> = HashMap::new();
        for entry in &self.entries {
            let (count, best) = (self.weights(entry)[0], top.entry(entry.facts.pattern).or_default());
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
        let mut rankings: [BinaryHeap<(Reverse<u64>, &[u8], u32)>; 3] = Default::default();
        for (entry, number) in self.entries.iter().zip(0..) {
            for (leaders, weight) in rankings.iter_mut().zip(self.weights(entry)) {
                if leaders.len() < count {
                    leaders.push((Reverse(weight), self.name(entry), number));
                } else if let Some(mut last) = leaders.peek_mut()
                    && weight >= last.0.0
                    && (Reverse(weight), self.name(entry), number) < *last
                {
                    *last = (Reverse(weight), self.name(entry), number);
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
        let mut row_of = vec![NONE; self.entries.len()];
        leaders.iter().zip(0..).for_each(|(&number, row)| row_of[number as usize] = row);
        let leaders = leaders.iter().map(|&number| &self.entries[number as usize]);
        let mut details: Vec<Detail> =
            leaders.clone().map(|entry| self.details.get(entry.detail as usize).cloned().unwrap_or_default()).collect();
        for sample in &self.log {
            if let Some(detail) = details.get_mut(row_of[sample.entry as usize] as usize) {
                detail.take(sample);
            }
        }
        let unlisted =
            self.entries.iter().zip(&row_of).filter(|(_, row)| **row == NONE).map(|(entry, _)| self.most(entry));
        let row = |(entry, detail): (&Entry, Detail)| {
            let mut key = Key {
                usage: detail.usage,
                missed: self.floors[usize::from(entry.generation)],
                slot: entry.facts.slot,
                pattern: patterns.name(entry.facts.pattern).to_string(),
                ..Key::default()
            };
            key.usage.counts.time_us = self.weights(entry)[2];
            for (route, count) in detail.routes.iter().filter_map(|(&id, count)| Some((peers.route_by_id(id)?, count)))
            {
                *key.clients.entry(route.host.to_string()).or_default() += count;
                *key.servers.entry(peers.server_name(route.server).to_owned()).or_default() += count;
                key.databases.extend(route.db);
            }
            (key::text(self.name(entry)).into_owned(), key)
        };
        Keys {
            unlisted: unlisted.fold(self.floors[self.floors.len() - 1], heavier),
            rows: leaders.zip(details).map(row).collect(),
            are_bounded: self.has_evicted(),
        }
    }
}

fn heavier(a: Weights, b: Weights) -> Weights {
    std::array::from_fn(|ranking| a[ranking].max(b[ranking]))
}

impl Detail {
    #[inline]
    fn add(&mut self, one: &Counts, latency_us: Option<u64>, route: RouteId) {
        self.usage.add(one, latency_us);
        *self.routes.entry(route).or_default() += 1;
    }

    #[inline]
    fn take(&mut self, sample: &Sample) {
        let [unpaired, writes, hits, misses, errors, redirects] =
            [0, 1, 2, 3, 4, 5].map(|bit| u64::from(sample.flags >> bit & 1));
        let (request_bytes, reply_bytes) = (sample.request_bytes.into(), sample.reply_bytes.into());
        let one = Counts {
            count: 1,
            unpaired,
            reads: 1 - writes,
            writes,
            hits,
            misses,
            errors,
            redirects,
            request_bytes,
            reply_bytes,
            time_us: 0,
        };
        self.add(&one, (sample.latency_us != NONE).then_some(sample.latency_us.into()), sample.route);
    }

    fn footprint(&self) -> usize {
        2 * size_of::<Detail>() + self.usage.latency.heap_bytes() + self.routes.allocation_size()
    }
}
