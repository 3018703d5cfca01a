//! Which servers are proxies. A client that sends one command to several servers, as Redlock does, makes none.

use super::ledger::{Entry, Sighting};
use crate::decode::endpoint::Endpoint;
use crate::decode::session::Exchange;
use crate::time::Nanos;
use hashbrown::HashMap;

const ENOUGH: u32 = 8;
/// Past so many votes, the old ones count half.
const MEMORY: u32 = 4096;
const MOST_SERVERS: usize = 4096;
/// A proxy takes about as long to pass a reply on as a request, and seldom so many times as long.
const LAG_FACTOR: Nanos = 4;
/// No proxy answers before its server, so one such exchange outweighs so many.
const VETO: u32 = 500;
/// A hot key meets its like on another server by chance, and fails to by chance. Behind a proxy that is rare.
const CROSSING: u32 = 20;

/// What one exchange says of its server.
#[derive(Clone, Copy, PartialEq)]
pub enum Vote {
    /// The same command went on to another server, and had the same reply there first.
    PassedOn,
    /// So it seems, but long before this reply, as when a client writes to a slow server and a quick one.
    Lagging,
    /// Its client sent it to another server too, which answered later.
    SideBySide,
    /// Its key is hot, and none of the exchanges on other servers fits it.
    Crossed,
    Kept,
}

impl Vote {
    /// Of an exchange, given the one on another server that it encloses.
    pub fn of_match(outer: &Exchange, entry: &Entry, inner: &Sighting) -> Vote {
        let own = Sighting::of(outer);
        let is_same = (own.command, own.bytes) == (inner.command, inner.bytes);
        let Some((ours, theirs)) = own.answered.zip(inner.answered).filter(|_| is_same || inner.keys < own.keys) else {
            return Vote::Kept;
        };
        let link = &outer.link;
        let is_its_sender = inner.client.host == link.server.host && inner.client.host != link.client.host;
        let is_sure = is_its_sender || link.is_redirected;
        let keeps_pace = ours - theirs <= LAG_FACTOR * (entry.sent - outer.request.time);
        if is_sure || keeps_pace { Vote::PassedOn } else { Vote::Lagging }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// By [`Vote`].
    counts: [u32; 5],
    /// From then on lagging says nothing, because a proxy that is short of CPU lags too.
    has_kept_pace: bool,
}

impl Tally {
    pub fn is_proxy(self) -> bool {
        let [passed_on, lagging, side_by_side, crossed, kept] = self.counts;
        self.has_kept_pace && passed_on + lagging >= ENOUGH.max(kept / 4).max(VETO * side_by_side + CROSSING * crossed)
    }

    /// Otherwise some of its servers are not in the capture.
    pub fn passes_all_on(self) -> bool {
        let [passed_on, lagging, .., kept] = self.counts;
        self.is_proxy() && passed_on + lagging >= 9 * kept
    }

    fn is_promising(self) -> bool {
        let [passed_on, lagging, side_by_side, crossed, kept] = self.counts;
        passed_on + lagging > kept / 4 + CROSSING * crossed && side_by_side == 0
    }

    fn add(&mut self, vote: Vote) {
        if self.counts.iter().sum::<u32>() >= MEMORY {
            self.counts = self.counts.map(|count| count / 2);
        }
        self.counts[vote as usize] += 1;
        let [passed_on, lagging, ..] = self.counts;
        self.has_kept_pace |= passed_on >= ENOUGH.max(lagging);
    }
}

#[derive(Default)]
pub struct Votes(HashMap<Endpoint, Tally>);

impl Votes {
    pub fn of(&self, server: Endpoint) -> Tally {
        self.0.get(&server).copied().unwrap_or_default()
    }

    pub fn add(&mut self, server: Endpoint, vote: Vote) {
        if self.0.len() < MOST_SERVERS || self.0.contains_key(&server) {
            self.0.entry(server).or_default().add(vote);
        }
    }

    /// Whether some server is a proxy, or is about to prove one.
    pub fn suspect_a_proxy(&self) -> bool {
        self.0.values().any(|tally| tally.is_proxy() || tally.is_promising())
    }
}
