//! The latest exchanges of all servers, each of which may turn out to be a proxy's doing.

use crate::decode::endpoint::Endpoint;
use crate::decode::session::{Exchange, Label};
use crate::time::{Nanos, SECOND};
use std::collections::{BTreeMap, VecDeque};
use xxhash_rust::xxh3::xxh3_64;

/// Twice the commands that a proxy may have under way.
const MOST_SIGHTINGS: usize = 1 << 15;
/// Of the servers that were sent one key, and of each one's exchanges, so many are looked at.
const MOST_SERVERS: usize = 16;
const MOST_CANDIDATES: usize = 32;
/// Without replies to go by, a proxy passes a request on within this time.
const LONGEST_DELAY: Nanos = SECOND;

/// What an exchange names, its server, when it was sent, and its number among all events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    name: u64,
    pub server: Endpoint,
    pub sent: Nanos,
    pub number: u64,
}

#[derive(Clone, Copy)]
pub struct Sighting {
    pub client: Endpoint,
    pub command: u32,
    pub keys: u32,
    /// Of the request and of the reply.
    pub bytes: [u32; 2],
    pub answered: Option<Nanos>,
}

#[derive(Default)]
pub struct Ledger {
    sightings: BTreeMap<Entry, Sighting>,
    oldest_first: VecDeque<Entry>,
    /// What was sent before this may be gone.
    pub forgotten: Nanos,
}

impl Ledger {
    pub fn add(&mut self, exchange: &Exchange, number: u64) {
        let Some(name) = names(exchange).next() else { return };
        let entry = Entry { name, server: exchange.link.server, sent: exchange.request.time, number };
        if self.oldest_first.len() == MOST_SIGHTINGS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.sightings.remove(&oldest);
            self.forgotten = self.forgotten.max(oldest.sent);
        }
        self.oldest_first.push_back(entry);
        self.sightings.insert(entry, Sighting::of(exchange));
    }

    pub fn remove(&mut self, entry: &Entry) {
        self.sightings.remove(entry);
    }

    /// Whether its own server was sent nothing else of this name about then. Otherwise matches may have crossed.
    pub fn is_only(&self, outer: &Exchange, name: u64) -> bool {
        let wait = outer.latency().unwrap_or(0);
        let at = |sent| Entry { name, server: outer.link.server, sent, number: 0 };
        self.sightings.range(at(outer.request.time - wait)..at(outer.request.time + wait + 1)).nth(1).is_none()
    }

    /// What other servers were sent under this name while an exchange waited.
    pub fn during(&self, outer: &Exchange, name: u64) -> Vec<(Entry, Sighting)> {
        let sent = outer.request.time;
        let end = outer.answer.map_or(sent + LONGEST_DELAY, |answer| answer.time);
        let mut found = Vec::new();
        let mut from = Entry { name, server: Endpoint::LEAST, sent: Nanos::MIN, number: 0 };
        for _ in 0..MOST_SERVERS {
            let Some((&first, _)) = self.sightings.range(from..).next().filter(|(it, _)| it.name == name) else {
                break;
            };
            if first.server != outer.link.server && sent < end {
                let meanwhile = self
                    .sightings
                    .range(Entry { sent: sent + 1, number: 0, ..first }..Entry { sent: end, number: 0, ..first });
                found.extend(meanwhile.take(MOST_CANDIDATES).map(|(entry, sighting)| (*entry, *sighting)));
            }
            from = Entry { sent: Nanos::MAX, ..first };
        }
        found
    }
}

impl Sighting {
    pub fn of(exchange: &Exchange) -> Sighting {
        let request = &exchange.request;
        Sighting {
            client: exchange.link.client,
            command: request.command.id as u32,
            keys: request.names.key_count(),
            bytes: [request.bytes, exchange.answer.map_or(0, |answer| answer.bytes)].map(|bytes| bytes as u32),
            answered: exchange.answer.map(|answer| answer.time),
        }
    }
}

/// Its channel or its script, if it has no key.
pub fn label(exchange: &Exchange) -> Option<&[u8]> {
    let request = &exchange.request;
    request.names.labels(Label::Channel).next().or(request.script()).filter(|_| request.names.key_count() == 0)
}

/// Hashes of its keys, or else of its label or its command. A proxy may split it, so any key can be the first of a part.
pub fn names(exchange: &Exchange) -> impl Iterator<Item = u64> {
    let request = &exchange.request;
    let keyless = (request.names.key_count() == 0).then(|| label(exchange).map_or(request.command.id as u64, xxh3_64));
    request.names.keys().map(|key| xxh3_64(key.name)).chain(keyless)
}
