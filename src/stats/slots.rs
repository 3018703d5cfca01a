//! The load on each slot of each server, and on each hash tag.

use super::Access;
use super::peers::{Peers, ServerId};
use crate::key::{self, SLOTS};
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
}

impl Default for Slots {
    fn default() -> Self {
        let first_server = vec![ServerId::MAX; SLOTS];
        Slots { first: vec![Load::default(); SLOTS], first_server, shared: HashMap::new(), tags: Top::new(MOST_TAGS) }
    }
}

impl Slots {
    #[inline]
    pub fn add(&mut self, access: &Access) {
        let slot = access.facts.slot;
        let one = Load {
            count: 1,
            redirects: access.is_redirect().into(),
            bytes: access.bytes(),
            time_us: access.key.time_us,
        };
        let first_server = &mut self.first_server[usize::from(slot)];
        if *first_server == ServerId::MAX {
            *first_server = access.server;
        }
        // Past the limit the slot's total stays right, and only its split by server does not.
        let has_own_row =
            |shared: &HashMap<_, _>| shared.len() < MOST_SHARED || shared.contains_key(&(access.server, slot));
        match *first_server != access.server && has_own_row(&self.shared) {
            true => *self.shared.entry((access.server, slot)).or_default() += one,
            false => self.first[usize::from(slot)] += one,
        }
        if access.facts.has_tag
            && let Some(name) = key::tag(access.key.name)
        {
            let tag = self.tags.row(name);
            tag.load += one;
            tag.slot = slot;
        }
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
