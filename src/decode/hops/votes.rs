//! Which servers are proxies. A client that sends one command to several servers at once, as Redlock does, makes none.

use super::lanes::{self, Lane, Lanes};
use crate::decode::endpoint::Endpoint;
use crate::decode::session::{Event, Exchange};
use crate::time::{MILLISECOND, Nanos};
use hashbrown::HashMap;

const ENOUGH: u32 = 8;
/// One key counts for no more than this, because a hot one meets its like on another server by chance.
const MOST_OF_A_KEY: usize = 8;
/// Past so many votes, the old ones count half.
const MEMORY: u32 = 2048;
const MOST_SERVERS: usize = 4096;
/// A command that is passed on later than this, or its reply, proves nothing.
const PROMPT: Nanos = 10 * MILLISECOND;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// The same command went to another server, and had the same reply, before this one's.
    passed_on: u32,
    /// Its client sent it to another server too, which answered later.
    side_by_side: u32,
    kept: u32,
}

impl Tally {
    pub fn is_proxy(self) -> bool {
        self.passed_on >= ENOUGH.max(20 * self.side_by_side).max(self.kept / 4)
    }

    /// Otherwise some of its servers are not in the capture.
    pub fn passes_all_on(self) -> bool {
        self.is_proxy() && self.passed_on >= 4 * self.kept
    }
}

#[derive(Default)]
pub struct Votes(HashMap<Endpoint, Tally>);

impl Votes {
    pub fn of(&self, server: Endpoint) -> Tally {
        self.0.get(&server).copied().unwrap_or_default()
    }

    pub fn know_a_proxy(&self) -> bool {
        self.0.values().any(|tally| tally.is_proxy())
    }

    /// Counts the exchanges from the place `first` on, and says whether most of some server's were passed on.
    pub fn count(&mut self, events: &[Event], first: usize, lanes: &Lanes) -> bool {
        let mut new = HashMap::<Endpoint, Tally>::new();
        let at = |&place: &usize| lanes::exchange(events, place);
        for lanes in lanes.0.values() {
            for lane in lanes {
                let can_vote =
                    |it: &&Exchange| it.request.names.key_count() == 1 && it.answer.is_some() && it.error().is_none();
                let outers: Vec<_> =
                    lane.places.iter().filter(|&&place| place >= first).filter_map(at).filter(can_vote).collect();
                let others = lanes.iter().filter(|other| other.server != lane.server);
                let kind = others.map(|other| compare(&outers, other, first, events)).max().unwrap_or(Kind::Kept);
                let tally = new.entry(lane.server).or_default();
                let votes = outers.len().min(MOST_OF_A_KEY) as u32;
                match kind {
                    Kind::Kept => tally.kept += votes,
                    Kind::PassedOn => tally.passed_on += votes,
                    Kind::SideBySide => tally.side_by_side += votes,
                }
            }
        }
        for (&server, new) in &new {
            if self.0.len() < MOST_SERVERS || self.0.contains_key(&server) {
                let Tally { passed_on, side_by_side, kept } = self.0.entry(server).or_default();
                let halve = u32::from(*passed_on + *side_by_side + *kept > MEMORY);
                for (all, new) in [(passed_on, new.passed_on), (side_by_side, new.side_by_side), (kept, new.kept)] {
                    *all = (*all >> halve) + new;
                }
            }
        }
        new.values().any(|tally| tally.passed_on > tally.kept + tally.side_by_side)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Kept,
    PassedOn,
    SideBySide,
}

/// Pairs the exchanges of one key on two servers in their order.
fn compare(outers: &[&Exchange], other: &Lane, first: usize, events: &[Event]) -> Kind {
    let mut inners = other.places.iter().filter_map(|&place| lanes::exchange(events, place)).peekable();
    let [mut enclosed, mut outlasted] = [0; 2];
    for outer in outers {
        let end = outer.answer.map_or(0, |answer| answer.time);
        while inners.next_if(|inner| inner.request.time <= outer.request.time).is_some() {}
        let Some(inner) = inners.next_if(|inner| inner.request.time < end) else { continue };
        let shape = |it: &Exchange| (it.request.command.id, it.request.bytes);
        let Some((ours, theirs)) = outer.answer.zip(inner.answer).filter(|_| shape(outer) == shape(inner)) else {
            continue;
        };
        let is_prompt =
            inner.request.time - outer.request.time < PROMPT && (0..PROMPT).contains(&(ours.time - theirs.time));
        enclosed += usize::from(is_prompt && ours.bytes == theirs.bytes && lanes::may_pass_on(outer, inner));
        outlasted += usize::from(theirs.time > ours.time && inner.link.client.host == outer.link.client.host);
    }
    let is_one_for_one =
        other.places.iter().filter(|&&place| place >= first).count() <= 1 + outers.len() + outers.len() / 8;
    match () {
        _ if 3 * outlasted > outers.len() => Kind::SideBySide,
        _ if 3 * enclosed > 2 * outers.len() && is_one_for_one => Kind::PassedOn,
        _ => Kind::Kept,
    }
}
