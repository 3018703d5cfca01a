//! The key table.
//!
//! Most keys are used a few times and never shown, so a use only adds to four weights and appends a sample to a
//! log. Samples become histograms when a key gets busy or is reported. When memory runs out, the keys that lead no
//! ranking are evicted, and the most that any of them weighed bounds the error of every key that comes later.

use super::access::{Access, KeyFacts, PatternId};
use super::index::Index;
use super::patterns::Patterns;
use super::peers::RouteId;
use super::samples::{Sample, Samples};
use super::tally::{Mark, Tally};
use super::verbs::{Verb, Verbs};
use crate::analysis::summary::{RANKINGS, Weights, add_to, heavier};
use crate::decode::{key, prefetch, prefetch_bytes, reserve};
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hasher};

/// From this many samples on, a histogram is smaller than they are.
const BUSY: u32 = 128;
/// The log may grow by this much between sweeps, beyond doubling.
const LOG_SLACK: usize = 1 << 21;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Entry {
    /// Since they were last moved to the detail.
    weights: [u32; RANKINGS],
    name_start: u32,
    pub detail: u32,
    name_length: u16,
    /// How many evictions came before the key did.
    pub generation: u16,
    pub facts: KeyFacts,
}

#[derive(Clone, Default)]
pub struct Detail {
    weights: Weights,
    pub tally: Tally<1>,
    pub routes: HashMap<RouteId, Uses>,
    pub verbs: Verbs,
}

/// Beside a route's number, it leaves no gap.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(2))]
pub struct Uses(pub u64);

pub struct KeyTable {
    /// Seeded at random, so that keys cannot be crafted to collide.
    hasher: foldhash::fast::RandomState,
    index: Index,
    pub entries: Vec<Entry>,
    names: Vec<u8>,
    pub log: Samples,
    /// A bit for each class that any use has had.
    pub classes_seen: u32,
    next_sweep: usize,
    pub details: Vec<Detail>,
    detail_bytes: usize,
    /// By generation, the most that a key can have weighed before it came.
    pub floors: Vec<Weights>,
    evicted_by_slot: Vec<Weights>,
    /// The hash of each key at hand, and the entry that probably is its own.
    look_ups: Vec<(u32, u32)>,
    /// Of so many of them the entry has been found, and the name has been fetched.
    found: usize,
    fetched: usize,
}

impl Default for KeyTable {
    fn default() -> Self {
        KeyTable {
            hasher: Default::default(),
            index: Index::default(),
            entries: Vec::new(),
            names: Vec::new(),
            log: Samples::default(),
            classes_seen: 0,
            next_sweep: LOG_SLACK,
            details: Vec::new(),
            detail_bytes: 0,
            floors: vec![[0; RANKINGS]],
            evicted_by_slot: Vec::new(),
            look_ups: Vec::new(),
            found: 0,
            fetched: 0,
        }
    }
}

impl KeyTable {
    /// A look-up misses the cache three times: in the index, the entry and the name. This takes each of the accesses
    /// that will be added one step further, so that other work can be done while they load.
    #[inline(never)]
    pub fn look_ahead(&mut self, accesses: &[Access]) {
        for &(_, likely) in &self.look_ups[self.fetched..self.found] {
            if let Some(entry) = self.entries.get(likely as usize) {
                prefetch_bytes(self.names.as_ptr().wrapping_add(entry.name_start as usize), entry.name_length.into());
            }
        }
        for (hash, likely) in &mut self.look_ups[self.found..] {
            *likely = self.index.find(*hash, |_| true).unwrap_or(NONE);
            self.entries.get(*likely as usize).map(prefetch);
        }
        (self.fetched, self.found) = (self.found, self.look_ups.len());
        for access in accesses.iter().skip(self.found) {
            let hash = self.hash(access.name);
            self.index.prefetch(hash);
            self.look_ups.push((hash, NONE));
        }
    }

    /// Counts the accesses and fills in their facts. They are the first of those that were looked ahead to, if any were.
    #[inline(never)]
    pub fn add(&mut self, accesses: &mut [Access], patterns: &mut Patterns) {
        self.index.make_room_for(self.entries.len() + accesses.len());
        reserve(&mut self.entries, accesses.len());
        self.log.reserve(accesses.len());
        while self.fetched < accesses.len() {
            self.look_ahead(accesses);
        }
        let mut look_ups = std::mem::take(&mut self.look_ups);
        for (access, &(hash, likely)) in accesses.iter_mut().zip(&look_ups) {
            let is_it = self.entries.get(likely as usize).is_some_and(|entry| is_same(self.name(entry), access.name));
            let number = if is_it { likely } else { self.find_or_insert(access.name, hash, patterns) };
            self.record(number, access);
        }
        look_ups.drain(..accesses.len());
        (self.look_ups, self.found, self.fetched) =
            (look_ups, self.found - accesses.len(), self.fetched - accesses.len());
    }

    #[inline]
    fn hash(&self, name: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        (hasher.finish() >> 32) as u32
    }

    #[inline]
    pub fn name(&self, entry: &Entry) -> &[u8] {
        &self.names[entry.name_start as usize..][..entry.name_length.into()]
    }

    #[inline(never)]
    fn find_or_insert(&mut self, name: &[u8], hash: u32, patterns: &mut Patterns) -> u32 {
        if let Some(number) = self.index.find(hash, |number| self.name(&self.entries[number as usize]) == name) {
            return number;
        }
        let number = self.entries.len() as u32;
        let stable_hash = xxhash_rust::xxh3::xxh3_64(name);
        let tag = key::tag(name);
        let facts = KeyFacts {
            slot: key::slot_with(name, tag),
            pattern: patterns.admit(name, stable_hash),
            fingerprint: (stable_hash >> 16) as u16,
            has_tag: tag.is_some(),
            repeats_slot: false,
        };
        let name_start = self.names.len() as u32;
        let name_length = name.len() as u16;
        let generation = (self.floors.len() - 1) as u16;
        self.entries.push(Entry { weights: [0; RANKINGS], name_start, detail: NONE, name_length, generation, facts });
        reserve(&mut self.names, name.len());
        self.names.extend_from_slice(name);
        self.index.insert(hash, number);
        number
    }

    #[inline(always)]
    fn record(&mut self, number: u32, access: &mut Access) {
        let entry = &mut self.entries[number as usize];
        let mark = &access.mark;
        access.facts = entry.facts;
        self.classes_seen |= 1 << (mark.class.number() % 32);
        let [count, bytes, time_us, server_ns] = entry.weights.map(u64::from);
        let sums = [count + 1, bytes + mark.bytes(), time_us + mark.time_us, server_ns + mark.server_ns];
        if (sums[0] | sums[1] | sums[2] | sums[3]) >> 31 != 0 {
            return self.record_large(number, sums, access);
        }
        entry.weights = sums.map(|sum| sum as u32);
        self.log.push(number, access);
    }

    /// For sums that do not fit an entry.
    #[cold]
    fn record_large(&mut self, number: u32, sums: Weights, access: &Access) {
        self.entries[number as usize].weights = [0; RANKINGS];
        let detail = self.promote(number);
        detail.weights = std::array::from_fn(|ranking| detail.weights[ranking] + sums[ranking]);
        detail.add(&access.mark, access.route, Verb::of(&access.exchange.request));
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
    pub fn weights(&self, entry: &Entry) -> Weights {
        let earlier = self.details.get(entry.detail as usize).map_or([0; RANKINGS], |detail| detail.weights);
        std::array::from_fn(|ranking| earlier[ranking] + u64::from(entry.weights[ranking]))
    }

    /// The most that the key can weigh, counting its uses before an eviction.
    #[inline]
    pub fn most(&self, entry: &Entry) -> Weights {
        let weights = self.weights(entry);
        let floor = self.floors[usize::from(entry.generation)];
        std::array::from_fn(|ranking| weights[ranking] + floor[ranking])
    }

    /// The exact weights of each slot: work for each distinct key, instead of a cache miss for each use.
    pub fn by_slot(&self) -> Vec<Weights> {
        let mut slots = self.evicted_by_slot.clone();
        slots.resize(key::SLOTS, [0; RANKINGS]);
        self.entries.iter().for_each(|entry| add_to(&mut slots[usize::from(entry.facts.slot)], self.weights(entry)));
        slots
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
            + self.log.bytes()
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
        let mut is_full = self.footprint() >= limit;
        // A sweep's new histograms stand beside their samples for a moment, so it makes few at a time. With many
        // clients they can be the larger, and then sweeping is no relief.
        let most = limit.max(self.footprint());
        while self.sweep(budget / 16) && self.footprint() <= most {}
        is_full |= self.footprint() >= limit;
        while is_full && self.footprint() > limit - limit / 8 && !self.entries.is_empty() {
            self.evict();
        }
        self.next_sweep = 2 * self.log.len() + LOG_SLACK;
    }

    /// Moves the samples of busy keys into their histograms. Says whether it stopped early, for taking so many `bytes`.
    #[cold]
    fn sweep(&mut self, bytes: usize) -> bool {
        let limit = self.details.len() + (bytes / 2048).max(1);
        let mut grown = 0;
        for number in 0..self.entries.len() {
            if self.entries[number].weights[0] >= BUSY && self.details.len() < limit {
                self.promote(number as u32);
            }
        }
        if !self.details.is_empty() {
            let detail_of: Vec<u32> = self.entries.iter().map(|entry| entry.detail).collect();
            self.log.renumber(LOG_SLACK / 16, |sample| {
                let detail = self.details.get_mut(detail_of[sample.entry() as usize] as usize);
                let Some(detail) = detail.filter(|_| grown <= bytes) else { return Some(sample.entry()) };
                let room = detail.routes.capacity();
                detail.take(sample);
                grown += if detail.routes.capacity() > room { detail.routes.allocation_size() } else { 0 };
                None
            });
            self.detail_bytes = self.details.iter().map(Detail::footprint).sum();
        }
        self.details.len() == limit || grown > bytes
    }

    /// Keeps the top eighth of each ranking.
    #[cold]
    fn evict(&mut self) {
        self.index = Index::default();
        self.evicted_by_slot.resize(key::SLOTS, [0; RANKINGS]);
        let quota = self.entries.len() / 8;
        let mut renumbered = vec![NONE; self.entries.len()];
        for ranking in 0..RANKINGS {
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
        let mut kept = 0;
        let mut names_end = 0;
        let mut details = Vec::new();
        for (number, new_number) in renumbered.iter_mut().enumerate() {
            let mut entry = self.entries[number];
            if *new_number == NONE {
                floor = heavier(floor, self.most(&entry));
                let weights = self.weights(&entry);
                add_to(&mut self.evicted_by_slot[usize::from(entry.facts.slot)], weights);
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
        self.log.renumber(0, |sample| Some(renumbered[sample.entry() as usize]).filter(|&entry| entry != NONE));
        drop(renumbered);
        self.entries.truncate(kept);
        self.names.truncate(names_end);
        self.entries.shrink_to_fit();
        self.names.shrink_to_fit();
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
}

/// For names of ordinary length this is quicker than a call to `memcmp`, which also reads beyond what was prefetched.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match (a.last_chunk::<8>(), b.last_chunk::<8>()) {
        (Some(a_end), Some(b_end)) if a.len() == b.len() => {
            a.as_chunks::<8>().0.iter().zip(b.as_chunks().0).all(|(a, b)| a == b) && a_end == b_end
        }
        _ => a == b,
    }
}

impl Detail {
    #[inline]
    fn add(&mut self, mark: &Mark, route: RouteId, verb: Verb) {
        self.tally.add(mark);
        self.verbs.add(verb, mark.class.is_vain());
        self.routes.entry(route).or_default().0 += 1;
    }

    #[inline]
    pub fn take(&mut self, sample: Sample) {
        let (mark, route, verb) = sample.unpacked();
        self.add(&mark, route, verb);
    }

    fn footprint(&self) -> usize {
        2 * size_of::<Detail>() + self.tally.heap_bytes() + self.routes.allocation_size() + self.verbs.heap_bytes()
    }
}
