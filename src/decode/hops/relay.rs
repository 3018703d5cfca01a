//! Matches the exchanges of known proxies with those of their servers.

use super::lanes::{self, Lanes};
use super::votes::Votes;
use crate::decode::session::{Doubt, Event, Exchange, Link};
use crate::time::{MILLISECOND, Nanos};
use hashbrown::HashMap;

/// A server's exchange waits this long for the proxy's, which tells its real client.
const HOLD: Nanos = 20 * MILLISECOND;
const MOST_HELD: usize = 1024;
/// Without a sign of a proxy, so many batches are looked into after a new server, and then one in so many.
const FIRST_BATCHES: u32 = 8;
const LATER_BATCHES: u32 = 32;
const MOST_CANDIDATES: usize = 16;
const MOST_PARTS: usize = 1024;
const MOST_PARTNERS: usize = 1 << 14;

#[derive(Default)]
pub struct Hops {
    votes: Votes,
    has_proxy: bool,
    servers: usize,
    /// The batches since a new server, or a sign of a proxy.
    calm: u32,
    held: Vec<Event>,
    /// For each of those that a proxy passed on, how many places earlier its server's exchange stands.
    distances: Vec<usize>,
    /// By a client's connection, the one that its last command went on by.
    partners: HashMap<u32, u32>,
}

impl Hops {
    /// Takes a batch's events, when so many servers are known. It keeps the latest for the next batch if there is a
    /// time `now`, and returns the time up to which it has kept none.
    pub fn pass(&mut self, events: &mut Vec<Event>, servers: usize, now: Option<Nanos>) -> Nanos {
        if servers != std::mem::replace(&mut self.servers, servers) {
            self.calm = 0;
        }
        self.calm = self.calm.wrapping_add(u32::from(!events.is_empty()));
        let is_due = self.calm <= FIRST_BATCHES || self.calm.is_multiple_of(LATER_BATCHES);
        let first = self.held.len();
        events.splice(..0, self.held.drain(..));
        let mut distances = std::mem::take(&mut self.distances);
        if servers < 2 || !self.has_proxy && !is_due {
            return Nanos::MAX;
        }
        let mut lanes = Lanes::new(events);
        if self.votes.count(events, first, &lanes) {
            self.calm = 0;
        }
        self.has_proxy = self.votes.know_a_proxy();
        distances.resize(events.len(), 0);
        if self.has_proxy {
            self.relay(events, &mut distances, &mut lanes);
        }
        let is_wary = self.has_proxy || self.calm < FIRST_BATCHES;
        let until = now.filter(|_| is_wary).map_or(Nanos::MAX, |now| now - HOLD);
        let kept = events.len() - events.iter().rev().take(MOST_HELD).take_while(|it| it.known_at() > until).count();
        self.held = events.split_off(kept);
        self.distances = distances.split_off(kept);
        events.retain(
            |event| !matches!(event, Event::Delivered { link, .. } if self.votes.of(link.server).passes_all_on()),
        );
        until
    }

    fn relay(&mut self, events: &mut [Event], distances: &mut [usize], lanes: &mut Lanes) {
        for place in 0..events.len() {
            let Event::Exchange(outer) = &events[place] else { continue };
            let tally = self.votes.of(outer.link.server);
            if !tally.is_proxy() {
                continue;
            }
            let mut outer = outer.clone();
            outer.work = Err(Doubt::Proxy);
            let names = lanes::names(&outer).take(MOST_PARTS);
            let parts: Vec<_> = names.filter_map(|name| self.take_inner(&outer, name, lanes, events)).collect();
            let slowest = parts.iter().filter_map(|&part| lanes::exchange(events, part)?.latency()).max();
            // A part may itself have been passed on, by a second proxy.
            for last_hop in parts.iter().filter_map(|&part| part.checked_sub(distances[part])).collect::<Vec<_>>() {
                distances[place] = place.saturating_sub(last_hop);
                if let Event::Exchange(inner) = &mut events[last_hop] {
                    adopt(inner, &outer);
                }
            }
            // Its other hop may have become known in another batch.
            let was_run = tally.passes_all_on() && outer.request.names.key_count() > 0 && outer.error().is_none();
            events[place] = match !parts.is_empty() || was_run {
                true => {
                    let added = outer.latency().zip(slowest).map(|(all, inner)| (all - inner).max(0));
                    Event::Relayed { outer: Box::new(outer), added }
                }
                false => Event::Exchange(outer),
            };
        }
    }

    /// The place of the exchange that the proxy made of this one.
    fn take_inner(&mut self, outer: &Exchange, name: u64, lanes: &mut Lanes, events: &[Event]) -> Option<usize> {
        let partner = self.partners.get(&outer.link.id).copied();
        let rank = |inner: &Exchange| {
            (inner.request.command.id != outer.request.command.id, Some(inner.link.last_hop) != partner)
        };
        let lanes = lanes.0.get_mut(&name)?;
        let mut candidates = Vec::new();
        for (number, lane) in lanes.iter().enumerate().filter(|(_, lane)| lane.server != outer.link.server) {
            let start = lane.places.partition_point(|&place| events[place].time() <= outer.request.time);
            for (at, &place) in lane.places.range(start..).enumerate().take(MOST_CANDIDATES) {
                let inner = lanes::exchange(events, place)?;
                if lanes::encloses(outer, inner) && lanes::may_pass_on(outer, inner) {
                    candidates.push((rank(inner), inner.request.time, number, start + at, inner.link.last_hop));
                }
            }
        }
        let (.., lane, at, link) = candidates.into_iter().min()?;
        if self.partners.len() >= MOST_PARTNERS {
            self.partners.clear();
        }
        self.partners.insert(outer.link.id, link);
        lanes[lane].places.remove(at)
    }
}

fn adopt(inner: &mut Exchange, outer: &Exchange) {
    let link = inner.link;
    let is_near_server = link.is_near_server.or((link.client.host == link.server.host).then_some(true));
    inner.link = Link { id: outer.link.id, client: outer.link.client, is_near_server, ..link };
    inner.unit = outer.unit;
}
