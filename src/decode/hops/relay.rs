//! Matches each exchange with those that it caused on other servers, and acts on the matches of known proxies.

use super::ledger::{self, Entry, Ledger, Sighting};
use super::votes::{Vote, Votes};
use crate::decode::session::{Doubt, Event, Exchange, Grade, Link};
use crate::time::{MILLISECOND, Nanos, SECOND};

/// A server's exchange waits this long for the proxy's, which tells its real client.
const HOLD: Nanos = 20 * MILLISECOND;
/// While it is open whether a server is a proxy, all wait this long, so that its first commands do not count twice.
const HOLD_UNDECIDED: Nanos = 10 * SECOND;
const MOST_HELD: usize = 4096;
/// Without a sign of a proxy, a look ends after so many events. The next comes with a new server, or after a rest.
const LOOK_EVENTS: u64 = 1 << 14;
const REST_EVENTS: u64 = 1 << 19;
const REST: Nanos = 10 * SECOND;
/// Someone may be waiting for a smaller batch.
const FULL_BATCH: usize = 256;
const MOST_PARTS: usize = 1024;
/// So many exchanges of a connection that was joined late may become known late, and in any order with the other hop.
const UNSETTLED: u32 = 16;

#[derive(Default)]
pub struct Hops {
    votes: Votes,
    servers: usize,
    events: u64,
    /// The number of events, and the time, at which the next look is due.
    next_look: (u64, Nanos),
    look: Option<Look>,
}

/// A time in which exchanges are compared. It lasts as long as there is a proxy.
#[derive(Default)]
struct Look {
    /// The ledger has all that was answered from then on.
    since: Nanos,
    first_event: u64,
    ledger: Ledger,
    held: Vec<Event>,
    /// For each event in hand.
    matches: Vec<Match>,
}

#[derive(Clone, Default)]
struct Match {
    /// The numbers of the exchanges that it caused, and the longest that one of them took.
    parts: Vec<u64>,
    longest: Option<Nanos>,
    /// Another exchange of its key may have taken its part, or the ledger has forgotten that.
    may_be_lost: bool,
}

impl Hops {
    /// Takes a batch's events, when so many servers are known. It may keep the latest for the next batch if there is a
    /// time `now`, and returns the time up to which it has kept none.
    pub fn pass(&mut self, events: &mut Vec<Event>, servers: usize, now: Option<Nanos>) -> Nanos {
        let (first_new, latest) = (self.events, events.last().map_or(0, Event::known_at));
        let is_due = servers != self.servers || first_new >= self.next_look.0 || latest >= self.next_look.1;
        let is_due = is_due || self.look.is_none() && servers >= 2 && self.has_newcomer(events, servers);
        self.events += events.len() as u64;
        if self.look.is_none() && (servers < 2 || !is_due || events.is_empty()) {
            return Nanos::MAX;
        }
        self.servers = servers;
        self.next_look = (self.events + REST_EVENTS, latest + REST);
        let mut look = self.look.take().unwrap_or_else(|| Look::new(events, first_new));
        self.compare(&mut look, events, first_new);
        events.splice(..0, look.held.drain(..));
        self.relay(events, &look.matches);

        let is_suspicious = self.votes.suspect_a_proxy();
        let goes_on = is_suspicious || self.events - look.first_event < LOOK_EVENTS;
        let may_hold = is_suspicious || goes_on && events.len() >= FULL_BATCH;
        let hold = if self.votes.are_undecided() { HOLD_UNDECIDED } else { HOLD };
        let until = now.filter(|_| may_hold).map_or(Nanos::MAX, |now| now - hold);
        look.hold(events, until);
        events.retain(|event| match event {
            Event::Delivered { link, .. } | Event::UnpairedReplies { link, .. } => {
                !self.votes.of(link.server).passes_all_on()
            }
            _ => true,
        });
        let has_held = !look.held.is_empty();
        self.look = goes_on.then_some(look);
        if has_held { until } else { Nanos::MAX }
    }

    /// Whether a server that was idle in all looks so far has begun to work.
    fn has_newcomer(&self, events: &[Event], servers: usize) -> bool {
        let is_first_vote = |event: &Event| match event {
            Event::Exchange(exchange) => has_a_vote(exchange) && self.votes.await_first_of(exchange.link.server),
            _ => false,
        };
        self.votes.servers() < servers && events.iter().any(is_first_vote)
    }

    fn compare(&mut self, look: &mut Look, events: &[Event], first: u64) {
        let exchanges = events.iter().map(|event| if let Event::Exchange(it) = event { Some(it) } else { None });
        for (exchange, number) in exchanges.clone().zip(first..) {
            exchange.into_iter().for_each(|exchange| look.ledger.add(exchange, number));
        }
        for exchange in exchanges {
            let found = exchange.map(|outer| self.find_parts(look, outer));
            look.matches.push(found.unwrap_or_default());
        }
    }

    fn find_parts(&mut self, look: &mut Look, outer: &Exchange) -> Match {
        let mut found = Match::default();
        let (mut vote, mut clue) = (Vote::Kept, None);
        let is_twin = |other: &Sighting| {
            other.client.host == outer.link.client.host && other.bytes[0] == outer.request.bytes as u32
        };
        let most = if self.votes.of(outer.link.server).is_proxy() { MOST_PARTS } else { 16 };
        for name in ledger::names(outer).take(most) {
            let others = look.ledger.during(outer, name);
            let own_vote = match choose(outer, &others) {
                Some((entry, inner)) => {
                    look.ledger.remove(entry);
                    found.parts.push(entry.number);
                    found.longest = found.longest.max(inner.answered.map(|time| time - entry.sent));
                    let (own_vote, own_clue) = Vote::of_match(outer, entry, inner);
                    clue = clue.or(own_clue);
                    own_vote
                }
                None if others.is_empty() => Vote::Kept,
                None if !look.ledger.is_only(outer, name) => Vote::Crossed,
                None if others.iter().all(|(_, it)| is_twin(it)) => Vote::SideBySide,
                None => Vote::Kept,
            };
            vote = if vote == Vote::Kept { own_vote } else { vote };
        }
        let is_forgotten = outer.request.time < look.ledger.forgotten;
        found.may_be_lost = vote == Vote::Crossed || is_forgotten;
        let is_fair = vote != Vote::Kept || outer.request.time >= look.since && !is_forgotten;
        if is_fair && has_a_vote(outer) {
            self.votes.add(outer.link.server, vote, clue);
        }
        found
    }

    /// The events are the latest of all, and each has its match.
    fn relay(&self, events: &mut [Event], matches: &[Match]) {
        let first = self.events - events.len() as u64;
        for (place, found) in matches.iter().enumerate() {
            let Event::Exchange(outer) = &mut events[place] else { continue };
            let tally = self.votes.of(outer.link.server);
            if !tally.is_proxy() {
                continue;
            }
            outer.work = Err(Doubt::Proxy);
            let is_unsettled =
                outer.grade == Grade::Unpaired || outer.grade == Grade::Inferred && outer.unit < UNSETTLED;
            let was_run = (is_unsettled || found.may_be_lost)
                && tally.passes_all_on()
                && outer.request.names.key_count() > 0
                && outer.error().is_none();
            if found.parts.is_empty() && !was_run {
                continue;
            }
            let outer = Box::new(outer.clone());
            // A part may itself have been passed on, by a second proxy.
            let mut parts = found.parts.clone();
            while let Some(number) = parts.pop() {
                let Some(part) = number.checked_sub(first).map(|part| part as usize) else { continue };
                match &mut events[part] {
                    Event::Exchange(inner) => adopt(inner, &outer),
                    _ => parts.extend(&matches[part].parts),
                }
            }
            let added = outer.latency().zip(found.longest).map(|(all, inner)| (all - inner).max(0));
            events[place] = Event::Relayed { outer, added };
        }
    }
}

impl Look {
    fn new(events: &[Event], first_event: u64) -> Look {
        let since = events.iter().map(Event::known_at).min().unwrap_or(0);
        Look { since, first_event, ..Look::default() }
    }

    /// Keeps the events that are later than `until`, unless all have their real client for sure.
    fn hold(&mut self, events: &mut Vec<Event>, until: Nanos) {
        let recent = || events.iter().rev().take(MOST_HELD).take_while(|event| event.known_at() > until);
        let is_open = |event: &Event| matches!(event, Event::Exchange(it) if it.link.id == it.link.last_hop);
        let proxies = recent()
            .filter_map(|it| if let Event::Relayed { outer, .. } = it { Some(outer.link.server) } else { None });
        let has_one_proxy = proxies.clone().min() == proxies.max();
        let kept = events.len() - if has_one_proxy && !recent().any(is_open) { 0 } else { recent().count() };
        self.held = events.split_off(kept);
        self.matches.drain(..kept);
    }
}

fn has_a_vote(exchange: &Exchange) -> bool {
    let has_name = exchange.request.names.key_count() > 0 || ledger::label(exchange).is_some();
    has_name && exchange.answer.is_some() && exchange.error().is_none()
}

/// The exchange that a proxy would have made of this one. The earliest leaves most for those that are answered later.
fn choose<'a>(outer: &Exchange, others: &'a [(Entry, Sighting)]) -> Option<&'a (Entry, Sighting)> {
    let is_enclosed =
        |inner: &Sighting| outer.answer.zip(inner.answered).is_none_or(|(ours, theirs)| theirs <= ours.time);
    // The same loopback address at another site is on another host.
    let is_reachable = |entry: &Entry| entry.server.at_site(0) != outer.link.server.at_site(0);
    let candidates = others
        .iter()
        .filter(|(entry, inner)| is_enclosed(inner) && is_reachable(entry) && may_pass_on(&outer.link, inner));
    candidates.min_by_key(|(entry, inner)| (inner.command != outer.request.command.id as u32, entry.sent))
}

/// Whether the one's server may be the other's client.
fn may_pass_on(outer: &Link, inner: &Sighting) -> bool {
    let is_local = outer.server.host.is_loopback() || outer.is_redirected;
    let sends_locally = inner.client.host.is_loopback() && outer.is_near_server != Some(false);
    // After a PROXY header, both have the same client.
    is_local || sends_locally || inner.client.host == outer.server.host || inner.client == outer.client
}

fn adopt(inner: &mut Exchange, outer: &Exchange) {
    let link = inner.link;
    let is_near_server = link.is_near_server.or((link.client.host == link.server.host).then_some(true));
    inner.link = Link {
        id: outer.link.id,
        client: outer.link.client,
        application: outer.link.application,
        is_near_server,
        ..link
    };
    inner.unit = outer.unit;
}
