//! The key table.
//!
//! Most keys are used a few times and never shown, so a use only adds to four weights and appends a sample to a
//! log. Samples become histograms when a key gets busy or is reported.

use super::access::{Access, KeyFacts, PatternId};
use super::index::Index;
use super::patterns::Patterns;
use super::peers::RouteId;
use super::samples::{Sample, Samples};
use super::tally::{Mark, Tally};
use super::verbs::{Verb, Verbs};
use crate::analysis::summary::{RANKINGS, Weights, add_to};
use crate::decode::{key, prefetch, prefetch_bytes, reserve};
use hashbrown::HashMap;
use std::hash::{BuildHasher, Hasher};

/// The log may grow by this much between sweeps, beyond doubling.
pub const LOG_SLACK: usize = 1 << 21;
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Entry {
    /// Since they were last moved to the detail.
    pub weights: [u32; RANKINGS],
    pub name_start: u32,
    pub detail: u32,
    pub name_length: u16,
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
    pub index: Index,
    pub entries: Vec<Entry>,
    pub names: Vec<u8>,
    pub log: Samples,
    /// A bit for each class that any use has had.
    pub classes_seen: u32,
    pub next_sweep: usize,
    pub details: Vec<Detail>,
    pub detail_bytes: usize,
    /// By generation, the most that a key can have weighed before it came.
    pub floors: Vec<Weights>,
    pub evicted_by_slot: Vec<Weights>,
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
    pub fn hash(&self, name: &[u8]) -> u32 {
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

    pub fn promote(&mut self, number: u32) -> &mut Detail {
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

    pub fn footprint(&self) -> usize {
        2 * size_of::<Detail>() + self.tally.heap_bytes() + self.routes.allocation_size() + self.verbs.heap_bytes()
    }
}
