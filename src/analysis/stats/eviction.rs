//! Keeps the key table within its budget.
//!
//! When memory runs out, the keys that lead no ranking are evicted, and the most that any of them weighed bounds the
//! error of every key that comes later.

use super::index::Index;
use super::keys::{Detail, Entry, KeyTable, LOG_SLACK, NONE};
use crate::analysis::summary::{RANKINGS, Weights, add_to, heavier};
use crate::decode::key;
use std::cmp::Reverse;

/// From this many samples on, a histogram is smaller than they are.
const BUSY: u32 = 128;

impl KeyTable {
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
