//! The exchanges of a batch, by what they name and by their server.

use crate::decode::endpoint::Endpoint;
use crate::decode::session::{Event, Exchange};
use crate::time::{Nanos, SECOND};
use hashbrown::HashMap;
use std::collections::VecDeque;
use xxhash_rust::xxh3::xxh3_64;

/// Of the servers that were sent one key or command, so many are compared.
const MOST_LANES: usize = 16;
/// Without replies to go by, a proxy passes a request on within this time.
const LONGEST_DELAY: Nanos = SECOND;

/// The places of one server's exchanges, in the order of their requests.
pub struct Lane {
    pub server: Endpoint,
    pub places: VecDeque<usize>,
}

/// By the hash of the first key, or else by the command.
pub struct Lanes(pub HashMap<u64, Vec<Lane>>);

impl Lanes {
    /// Without those that have been given their real client.
    pub fn new(events: &[Event]) -> Lanes {
        let mut all = HashMap::<u64, Vec<Lane>>::new();
        let mut places: Vec<_> = (0..events.len()).filter(|&place| exchange(events, place).is_some()).collect();
        places.sort_by_key(|&place| events[place].time());
        for (place, it) in places.into_iter().filter_map(|place| Some((place, exchange(events, place)?))) {
            let Some(name) = names(it).next().filter(|_| it.link.id == it.link.last_hop) else { continue };
            let lanes = all.entry(name).or_default();
            match lanes.iter().position(|lane| lane.server == it.link.server) {
                Some(lane) => lanes[lane].places.push_back(place),
                None if lanes.len() < MOST_LANES => lanes.push(Lane { server: it.link.server, places: [place].into() }),
                None => {}
            }
        }
        Lanes(all)
    }
}

pub fn exchange(events: &[Event], place: usize) -> Option<&Exchange> {
    match &events[place] {
        Event::Exchange(exchange) => Some(exchange),
        Event::Relayed { outer, .. } => Some(outer),
        _ => None,
    }
}

/// A proxy may split a command among its servers, so any key can be the first of a part.
pub fn names(exchange: &Exchange) -> impl Iterator<Item = u64> {
    let request = &exchange.request;
    let keyless = (request.names.key_count() == 0).then_some(request.command.id as u64);
    request.names.keys().map(|key| xxh3_64(key.name)).chain(keyless)
}

/// Whether the one's server may be the other's client.
pub fn may_pass_on(outer: &Exchange, inner: &Exchange) -> bool {
    let (outer, inner) = (&outer.link, &inner.link);
    let is_local = outer.server.host.is_loopback() || outer.is_redirected;
    let sends_locally = inner.client.host.is_loopback() && outer.is_near_server != Some(false);
    // After a PROXY header, both have the same client.
    is_local || sends_locally || inner.client.host == outer.server.host || inner.client == outer.client
}

pub fn encloses(outer: &Exchange, inner: &Exchange) -> bool {
    let delay = inner.request.time - outer.request.time;
    delay > 0 && outer.answer.zip(inner.answer).map_or(delay < LONGEST_DELAY, |(outer, inner)| inner.time <= outer.time)
}
