//! The uses of every slot, and what lies in the busy ones.

use super::senders::Senders;
use super::traffic::ServerTraffic;
use crate::analysis::pattern::narrowed_slot;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::analysis::summary::{Distinct, Top};
use crate::decode::key::SLOTS;
use crate::decode::session::Together;
use crate::time::Span;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A slot is looked into once it has this many uses and this fraction of its server's.
const WATCH_USES: u32 = 16;
const WATCH_FRACTION: u64 = 8;
const MOST_WATCHED: usize = 128;

pub struct SlotUses {
    pub slot: u16,
    /// The last one that served it.
    pub server: ServerId,
    pub uses: u64,
}

/// All but `count` is of the uses since it was looked into.
pub struct BusySlot {
    pub slot: u16,
    pub server: ServerId,
    pub count: u64,
    pub uses: u64,
    pub span: Span,
    pub senders: Senders,
    pub keys: Top<Vec<u8>, u64>,
    pub distinct_keys: Distinct,
    pub tags: Top<Vec<u8>, u64>,
    pub patterns: BTreeMap<Arc<str>, u64>,
    /// Where the uses would go under a narrower tag, and the commands whose keys that would part.
    pub narrowed: BTreeMap<u16, u64>,
    pub parted_commands: BTreeMap<&'static str, u64>,
    together: Together,
    key_place: usize,
}

pub struct BusySlots {
    counters: Box<[SlotCounter; SLOTS]>,
    watched: Vec<BusySlot>,
    is_used: bool,
}

#[derive(Clone, Copy, Default)]
struct SlotCounter {
    uses: u32,
    server: ServerId,
    /// The number of its entry in `watched`, plus one.
    watched: u16,
}

impl Default for BusySlots {
    fn default() -> Self {
        BusySlots { counters: Box::new([SlotCounter::default(); SLOTS]), watched: Vec::new(), is_used: false }
    }
}

impl BusySlots {
    pub fn add(&mut self, chunk: &Chunk, servers: &ServerTraffic) {
        self.is_used |= !chunk.accesses.is_empty();
        for access in chunk.accesses.iter().filter(|access| !access.is_redirect()) {
            let counter = &mut self.counters[usize::from(access.slot()) % SLOTS];
            counter.uses = counter.uses.saturating_add(1);
            counter.server = access.server;
            if counter.watched == 0
                && counter.uses >= WATCH_USES
                && u64::from(counter.uses) * WATCH_FRACTION >= servers.of(access.server).operations()
                && self.watched.len() < MOST_WATCHED
            {
                self.watched.push(BusySlot::new(access.server, access.slot()));
                counter.watched = self.watched.len() as u16;
            }
            if let Some(slot) = self.watched.get_mut(usize::from(counter.watched).wrapping_sub(1)) {
                slot.add(access, chunk);
            }
        }
    }

    pub fn take(&mut self) -> (Vec<BusySlot>, Vec<SlotUses>) {
        if !std::mem::take(&mut self.is_used) {
            return Default::default();
        }
        self.watched.iter_mut().for_each(|slot| slot.count = self.counters[usize::from(slot.slot)].uses.into());
        let used = self.counters.iter().zip(0..).filter(|(counter, _)| counter.uses > 0);
        let used =
            used.map(|(counter, slot)| SlotUses { slot, server: counter.server, uses: counter.uses.into() }).collect();
        self.counters.fill(SlotCounter::default());
        (std::mem::take(&mut self.watched), used)
    }
}

impl BusySlot {
    fn new(server: ServerId, slot: u16) -> Self {
        BusySlot {
            slot,
            server,
            count: 0,
            uses: 0,
            span: Span::default(),
            senders: Senders::default(),
            keys: Top::new(64),
            distinct_keys: Distinct::estimate(),
            tags: Top::new(16),
            patterns: BTreeMap::new(),
            narrowed: BTreeMap::new(),
            parted_commands: BTreeMap::new(),
            together: Together::default(),
            key_place: 0,
        }
    }

    fn add(&mut self, access: &Access, chunk: &Chunk) {
        self.uses += 1;
        self.span.add(access.time());
        self.senders.add(access.host());
        let uses = self.keys.row_near(&mut self.key_place, access.name);
        if *uses == 0 {
            self.distinct_keys.add(xxhash_rust::xxh3::xxh3_64(access.name));
        }
        *uses += 1;
        let pattern = &chunk.pattern(access).text;
        match self.patterns.get_mut(pattern) {
            Some(uses) => *uses += 1,
            None => drop(self.patterns.insert(pattern.clone(), 1)),
        }
        if let Some(tag) = access.tag() {
            *self.tags.row(tag) += 1;
            let slot = narrowed_slot(access.name, pattern);
            *self.narrowed.entry(slot).or_default() += 1;
            if let Some(command) = self.together.crosses(access.exchange, slot) {
                *self.parted_commands.entry(command).or_default() += 1;
            }
        }
    }
}
