//! The slots that take an eighth of their server's uses or time in a second, and what lies in them.

use super::senders::Senders;
use super::traffic::ServerTraffic;
use crate::analysis::pattern::narrowed_slot;
use crate::analysis::stats::{Access, Chunk, Item, ServerId};
use crate::analysis::summary::{Distinct, Top};
use crate::decode::command::Purpose;
use crate::decode::key::SLOTS;
use crate::decode::prefetch;
use crate::decode::session::{Event, Together};
use crate::time::Span;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A slot is looked into once it has this many uses and this fraction of its server's.
const WATCH_USES: u32 = 16;
const WATCH_FRACTION: u64 = 8;
/// Or this much server time, and that fraction.
const WATCH_NS: f32 = 5e6;
const MOST_WATCHED: usize = 128;

/// All but `count` and `server_ns` is of the uses since it was looked into.
pub struct BusySlot {
    pub slot: u16,
    pub server: ServerId,
    /// Of commands, where `uses` is of keys.
    pub count: u64,
    pub server_ns: u64,
    pub uses: u64,
    pub uses_ns: u64,
    pub span: Span,
    pub senders: Senders,
    pub keys: Top<Vec<u8>, u64>,
    pub keys_by_time: Top<Vec<u8>, u64>,
    pub distinct_keys: Distinct,
    pub tags: Top<Vec<u8>, u64>,
    pub patterns: BTreeMap<Arc<str>, u64>,
    /// Where the uses would go under a narrower tag, and the commands whose keys that would part.
    pub narrowed: BTreeMap<u16, u64>,
    pub parted_commands: BTreeMap<&'static str, u64>,
    together: Together,
    key_places: [usize; 2],
}

pub struct BusySlots {
    counters: Box<[SlotCounter; SLOTS]>,
    watched: Vec<BusySlot>,
    server_uses: Vec<u64>,
    server_ns: Vec<u64>,
}

#[derive(Clone, Copy, Default)]
struct SlotCounter {
    uses: u32,
    nanos: f32,
    /// The number of its entry in `watched`, plus one.
    watched: u16,
}

impl Default for BusySlots {
    fn default() -> Self {
        BusySlots {
            counters: Box::new([SlotCounter::default(); SLOTS]),
            watched: Vec::new(),
            server_uses: Vec::new(),
            server_ns: Vec::new(),
        }
    }
}

impl BusySlots {
    #[inline(always)]
    pub fn prefetch(&self, access: &Access) {
        prefetch(&self.counters[usize::from(access.slot()) % SLOTS].uses);
    }

    pub fn add(&mut self, chunk: &Chunk, servers: &ServerTraffic) {
        servers.fit(&mut self.server_uses);
        servers.fit(&mut self.server_ns);
        for access in chunk.accesses.iter().filter(|access| !access.is_redirect()) {
            let busy = self.count(access.server, access.slot(), !access.repeats_slot(), access.server_ns());
            busy.into_iter().for_each(|slot| slot.add(access, chunk));
        }
        for &Item { event, server, .. } in chunk.unusual() {
            if let Event::Exchange(exchange) = event
                && let Some(slot) = exchange.channel_slot().filter(|_| exchange.error().is_none())
            {
                self.count(server, slot, true, exchange.server_ns());
            }
        }
    }

    /// Returns the slot if it is looked into.
    #[inline(always)]
    fn count(&mut self, server: ServerId, slot: u16, is_new_use: bool, nanos: u64) -> Option<&mut BusySlot> {
        let server_uses = &mut self.server_uses[usize::from(server)];
        *server_uses += u64::from(is_new_use);
        let counter = &mut self.counters[usize::from(slot) % SLOTS];
        counter.uses = counter.uses.saturating_add(is_new_use.into());
        let server_ns = &mut self.server_ns[usize::from(server)];
        *server_ns += nanos;
        counter.nanos += nanos as i64 as f32;
        let is_busy = counter.uses >= WATCH_USES && u64::from(counter.uses) * WATCH_FRACTION >= *server_uses
            || counter.nanos >= WATCH_NS && counter.nanos as u64 * WATCH_FRACTION >= *server_ns;
        if counter.watched == 0 && is_busy && self.watched.len() < MOST_WATCHED {
            self.watched.push(BusySlot::new(server, slot));
            counter.watched = self.watched.len() as u16;
        }
        self.watched.get_mut(usize::from(counter.watched).wrapping_sub(1))
    }

    pub fn take(&mut self, servers: &mut ServerTraffic) -> Vec<BusySlot> {
        servers.note_served(&self.server_uses);
        if std::mem::take(&mut self.server_uses).iter().all(|&uses| uses == 0) {
            return Default::default();
        }
        self.server_ns.clear();
        for slot in &mut self.watched {
            let SlotCounter { uses, nanos, .. } = self.counters[usize::from(slot.slot)];
            slot.count = uses.into();
            slot.server_ns = nanos as u64;
        }
        self.counters.fill(SlotCounter::default());
        std::mem::take(&mut self.watched)
    }
}

impl BusySlot {
    fn new(server: ServerId, slot: u16) -> Self {
        BusySlot {
            slot,
            server,
            count: 0,
            server_ns: 0,
            uses: 0,
            uses_ns: 0,
            span: Span::default(),
            senders: Senders::default(),
            keys: Top::new(64),
            keys_by_time: Top::new(16),
            distinct_keys: Distinct::estimate(),
            tags: Top::new(16),
            patterns: BTreeMap::new(),
            narrowed: BTreeMap::new(),
            parted_commands: BTreeMap::new(),
            together: Together::default(),
            key_places: [0; 2],
        }
    }

    fn add(&mut self, access: &Access, chunk: &Chunk) {
        self.uses += 1;
        self.span.add(access.time());
        self.senders.add(access.host());
        let uses = self.keys.row_near(&mut self.key_places[0], access.name);
        if *uses == 0 {
            self.distinct_keys.add(xxhash_rust::xxh3::xxh3_64(access.name));
        }
        *uses += 1;
        self.uses_ns += access.server_ns();
        *self.keys_by_time.row_near(&mut self.key_places[1], access.name) += access.server_ns();
        let pattern = &chunk.pattern(access).text;
        match self.patterns.get_mut(pattern) {
            Some(uses) => *uses += 1,
            None => drop(self.patterns.insert(pattern.clone(), 1)),
        }
        if let Some(tag) = access.tag() {
            *self.tags.row(tag) += 1;
            let slot = narrowed_slot(access.name, pattern);
            *self.narrowed.entry(slot).or_default() += 1;
            // A script may reach other keys of its tag without naming them.
            let request = &access.exchange.request;
            let parted = match request.command.purpose {
                Purpose::Script => access.is_first.then_some(&*request.command.name),
                _ => self.together.crosses(access.exchange, slot),
            };
            if let Some(command) = parted {
                *self.parted_commands.entry(command).or_default() += 1;
            }
        }
    }
}
