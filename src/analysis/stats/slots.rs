//! The load on each slot of each server, and on each hash tag.

use super::access::Access;
use super::cluster_refusals::RefusalTable;
use super::peers::{Peers, ServerId};
use super::tally::Mark;
use crate::analysis::summary::{Load, Tag, Top, Weights};
use crate::decode::key::SLOTS;
use crate::decode::prefetch;
use crate::decode::session::Together;
use crate::memory::Budget;
use hashbrown::HashMap;
use std::collections::BTreeMap;

const MOST_TAGS: usize = 4096;
/// A cluster has one server for a slot, and its replicas. Many separate servers each have them all.
const MOST_SHARED: usize = 100_000;

pub struct Slots {
    /// The first server that was asked for each slot. Its load is the slot's total less the others'.
    first_server: Vec<ServerId>,
    /// The load of the other servers, and the redirects and repeats of all.
    shared: HashMap<(ServerId, u16), Load>,
    /// The load of sharded channels, which no key has.
    channels: HashMap<(ServerId, u16), Load>,
    most_shared: usize,
    pub tags: Top<Vec<u8>, Tag>,
    pub refusals: RefusalTable,
    together: Together,
    /// The number of the latest command with several keys, and of the latest that named each slot.
    command: u32,
    named_by: Vec<u32>,
}

impl Slots {
    pub fn new(budget: Budget) -> Self {
        let first_server = vec![ServerId::MAX; SLOTS];
        Slots {
            first_server,
            shared: HashMap::new(),
            channels: HashMap::new(),
            most_shared: budget.capacity(MOST_SHARED),
            tags: Top::new(budget.capacity(MOST_TAGS)),
            refusals: RefusalTable::default(),
            together: Together::default(),
            command: 0,
            named_by: vec![0; SLOTS],
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, access: &Access) {
        prefetch(&self.first_server[usize::from(access.facts.slot) % SLOTS]);
    }

    #[inline(always)]
    pub fn add(&mut self, access: &mut Access) {
        let slot = usize::from(access.facts.slot) % SLOTS;
        if !access.is_alone() {
            self.command = self.command.wrapping_add(access.is_first.into());
            access.facts.repeats_slot = std::mem::replace(&mut self.named_by[slot], self.command) == self.command;
        }
        if self.first_server[slot] != access.server || access.is_redirect() || access.repeats_slot() {
            self.add_shared(access);
        }
        let request = &access.exchange.request;
        if (request.names.key_count() > 1 || request.ran_in_exec)
            && let Some(command) = self.together.crosses(access.exchange, access.facts.slot)
            && !request.fails_in_cluster
        {
            self.refusals.add_cross_slot(command, access.host());
        }
        if let Some(name) = access.tag() {
            let tag = self.tags.row(name);
            tag.load += load_of(access);
            tag.slot = access.facts.slot;
        }
    }

    #[cold]
    pub fn add_channel(&mut self, server: ServerId, slot: u16, mark: &Mark) {
        if self.channels.len() < self.most_shared || self.channels.contains_key(&(server, slot)) {
            let Mark { class, time_us, server_ns, request_bytes, reply_bytes, .. } = *mark;
            let (redirects, bytes) = (class.is_redirect().into(), request_bytes + reply_bytes);
            *self.channels.entry((server, slot)).or_default() +=
                Load { count: 1, redirects, repeats: 0, bytes, time_us, server_ns };
        }
    }

    fn add_shared(&mut self, access: &Access) {
        let place = (access.server, access.facts.slot);
        let first_server = &mut self.first_server[usize::from(access.facts.slot)];
        if *first_server == ServerId::MAX {
            *first_server = access.server;
        }
        let is_first = *first_server == access.server;
        // Past the limit the slot's total stays right, and only its split by server does not.
        if (!is_first || access.is_redirect() || access.repeats_slot())
            && (self.shared.len() < self.most_shared || self.shared.contains_key(&place))
        {
            let load @ Load { redirects, repeats, .. } = load_of(access);
            *self.shared.entry(place).or_default() +=
                if is_first { Load { redirects, repeats, ..Load::default() } } else { load };
        }
    }

    /// Here, and again in a summary.
    pub fn footprint(&self) -> usize {
        160 * (self.shared.len() + self.channels.len())
    }

    pub fn by_server(&self, mut totals: Vec<Weights>, peers: &Peers) -> BTreeMap<String, BTreeMap<u16, Load>> {
        let mut loads = Vec::new();
        for (&place @ (_, slot), &load) in &self.shared {
            totals[usize::from(slot)].iter_mut().zip(load.counts().weights()).for_each(|(total, part)| *total -= part);
            loads.push((place, load));
        }
        for ((&server, slot), [count, bytes, time_us, server_ns]) in
            self.first_server.iter().zip(0..).zip(totals).filter(|(_, rest)| rest[0] > 0)
        {
            loads.push(((server, slot), Load { count, bytes, time_us, server_ns, ..Load::default() }));
        }
        loads.extend(self.channels.iter().map(|(&place, &load)| (place, load)));
        loads.sort_by_key(|&(place, _)| place);
        loads.dedup_by(|(later, more), (earlier, sum)| (later == earlier).then(|| *sum += *more).is_some());
        let row = |loads: &[((ServerId, u16), Load)]| {
            (peers.server_name(loads[0].0.0).to_owned(), loads.iter().map(|&((_, slot), load)| (slot, load)).collect())
        };
        loads.chunk_by(|a, b| a.0.0 == b.0.0).map(row).collect()
    }
}

#[inline]
fn load_of(access: &Access) -> Load {
    let Mark { class, time_us, server_ns, .. } = access.mark;
    let repeats = u64::from(access.repeats_slot() && !class.is_redirect());
    Load { count: 1, redirects: class.is_redirect().into(), repeats, bytes: access.bytes(), time_us, server_ns }
}
