//! Finds the slots that take an eighth of their server's uses or time in a second.

use super::busy_slot::BusySlot;
use super::traffic::ServerTraffic;
use crate::analysis::stats::{Access, Chunk, Item, ServerId};
use crate::decode::key::SLOTS;
use crate::decode::prefetch;
use crate::decode::session::Event;

/// A slot is looked into once it has this many uses and this fraction of its server's.
const WATCH_USES: u32 = 16;
const WATCH_FRACTION: u64 = 8;
/// Or this much server time, and that fraction.
const WATCH_NS: f32 = 5e6;
const MOST_WATCHED: usize = 128;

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
            busy.into_iter().for_each(|slot| slot.add(access, chunk.pattern(access)));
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
