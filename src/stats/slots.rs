//! The load on each slot of each server, and on each hash tag.

use super::Access;
use super::peers::{Peers, ServerId};
use crate::key::{self, SLOTS};
use crate::session::Together;
use crate::summary::{Load, Tag, Top};
use hashbrown::HashMap;
use std::collections::BTreeMap;

const MOST_TAGS: usize = 4096;
/// A cluster has one server for a slot, and its replicas. Many separate servers each have them all.
const MOST_SHARED: usize = 200_000;

pub struct Slots {
    /// The load of the first server that was asked for each slot.
    first: Vec<Load>,
    first_server: Vec<ServerId>,
    shared: HashMap<(ServerId, u16), Load>,
    pub tags: Top<Vec<u8>, Tag>,
    /// Commands whose keys lie in several slots.
    pub crossing: BTreeMap<&'static str, u64>,
    together: Together,
}

impl Default for Slots {
    fn default() -> Self {
        let first_server = vec![ServerId::MAX; SLOTS];
        Slots {
            first: vec![Load::default(); SLOTS],
            first_server,
            shared: HashMap::new(),
            tags: Top::new(MOST_TAGS),
            crossing: BTreeMap::new(),
            together: Together::default(),
        }
    }
}

impl Slots {
    #[inline(always)]
    pub fn add(&mut self, access: &Access) {
        let (slot, mark) = (usize::from(access.facts.slot) % SLOTS, &access.mark);
        let one =
            Load { count: 1, redirects: mark.class.is_redirect().into(), bytes: mark.bytes(), time_us: mark.time_us };
        match self.first_server[slot] == access.server {
            true => self.first[slot] += one,
            false => *self.row(access.server, access.facts.slot) += one,
        }
        let request = &access.exchange.request;
        if (request.names.key_count() > 1 || request.ran_in_exec)
            && let Some(command) = self.together.crosses(access.exchange, access.facts.slot)
        {
            *self.crossing.entry(command).or_default() += 1;
        }
        if access.facts.has_tag
            && let Some(name) = key::tag(access.name)
        {
            let tag = self.tags.row(name);
            tag.load += one;
            tag.slot = access.facts.slot;
        }
    }

    fn row(&mut self, server: ServerId, slot: u16) -> &mut Load {
        let first_server = &mut self.first_server[usize::from(slot)];
        if *first_server == ServerId::MAX {
            *first_server = server;
        } else if self.shared.len() < MOST_SHARED || self.shared.contains_key(&(server, slot)) {
            return self.shared.entry((server, slot)).or_default();
        }
        // Past the limit the slot's total stays right, and only its split by server does not.
        &mut self.first[usize::from(slot)]
    }

    pub fn by_server(&self, peers: &Peers) -> BTreeMap<String, BTreeMap<u16, Load>> {
        let first = self.first_server.iter().copied().zip(0..).zip(&self.first).filter(|(_, load)| load.count > 0);
        let mut servers: BTreeMap<ServerId, Vec<(u16, Load)>> = BTreeMap::new();
        for ((server, slot), load) in first.chain(self.shared.iter().map(|(place, load)| (*place, load))) {
            servers.entry(server).or_default().push((slot, *load));
        }
        servers
            .into_iter()
            .map(|(server, slots)| (peers.server_name(server).to_owned(), slots.into_iter().collect()))
            .collect()
    }
}
