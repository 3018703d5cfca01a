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
/// A proxy's reply is late when its server's was, or it joins many connections into one. Of so many pairs of writes, this
/// share must show that.
const PAIRS: u32 = 64;
const MOST: f64 = 0.75;
/// Deep pipelines have few pairs that differ. After so many writes without a verdict, nothing waits for one any more.
const PATIENCE: u32 = 4096;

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

/// What a match says beyond its vote. On one host, a client that writes to a slow server and a quick one matches too.
#[derive(Clone, Copy)]
pub enum Clue {
    /// The addresses show that the one server sent the other request.
    Sender,
    /// It is a read, which no client needs from two servers.
    Read,
    Write(Write),
}

#[derive(Clone, Copy)]
pub struct Write {
    /// From the outer request to the inner reply, and to the outer reply.
    inner_wait: Nanos,
    outer_wait: Nanos,
    /// The ports of the two hops' clients, and of the inner server.
    inner_port: u16,
    outer_port: u16,
    server_port: u16,
}

impl Vote {
    /// Of an exchange, given the one on another server that it encloses.
    pub fn of_match(outer: &Exchange, entry: &Entry, inner: &Sighting) -> (Vote, Option<Clue>) {
        let own = Sighting::of(outer);
        let is_same = (own.command, own.bytes) == (inner.command, inner.bytes);
        let Some((ours, theirs)) = own.answered.zip(inner.answered).filter(|_| is_same || inner.keys < own.keys) else {
            return (Vote::Kept, None);
        };
        let link = &outer.link;
        let is_its_sender = inner.client.host == link.server.host && inner.client.host != link.client.host;
        if is_its_sender || link.is_redirected {
            return (Vote::PassedOn, Some(Clue::Sender));
        }
        let (command, sent) = (outer.request.command, outer.request.time);
        let is_read = !command.writes && own.keys > 0 && outer.request.script().is_none();
        let write = Write {
            inner_wait: theirs - sent,
            outer_wait: ours - sent,
            inner_port: inner.client.port,
            outer_port: link.client.port,
            server_port: entry.server.port,
        };
        let clue = if is_read { Clue::Read } else { Clue::Write(write) };
        let keeps_pace = ours - theirs <= LAG_FACTOR * (entry.sent - sent);
        (if keeps_pace { Vote::PassedOn } else { Vote::Lagging }, Some(clue))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// By [`Vote`].
    counts: [u32; 5],
    /// From then on lagging says nothing, because a proxy that is short of CPU lags too.
    has_kept_pace: bool,
    clues: Clues,
}

#[derive(Clone, Copy, Default)]
struct Clues {
    senders: u32,
    reads: u32,
    writes: u32,
    latest_write: Option<Write>,
    /// Of successive writes whose waits differed, those in which both waits moved the same way.
    in_step: Share,
    /// Of successive writes from two connections to one server, those that went on over one connection.
    funneled: Share,
    are_enough: bool,
}

#[derive(Clone, Copy, Default)]
struct Share {
    part: u32,
    all: u32,
}

impl Share {
    fn add(&mut self, is_part: bool) {
        self.part += u32::from(is_part);
        self.all += 1;
        if self.all == MEMORY {
            *self = Share { part: self.part / 2, all: self.all / 2 };
        }
    }

    fn is_most(self) -> bool {
        self.all >= PAIRS && f64::from(self.part) >= MOST * f64::from(self.all)
    }
}

impl Clues {
    fn add(&mut self, clue: Clue) {
        match clue {
            Clue::Sender => self.senders = self.senders.saturating_add(1),
            Clue::Read => self.reads = self.reads.saturating_add(1),
            Clue::Write(write) => self.add_write(write),
        }
        // A client that writes to two servers may check a key on both now and then.
        let has_reads = self.reads >= ENOUGH.max(self.writes / 4);
        self.are_enough |= self.senders >= ENOUGH || has_reads || self.in_step.is_most() || self.funneled.is_most();
    }

    fn add_write(&mut self, write: Write) {
        self.writes = self.writes.saturating_add(1);
        let Some(before) = self.latest_write.replace(write) else { return };
        if write.inner_wait != before.inner_wait && write.outer_wait != before.outer_wait {
            self.in_step.add((write.inner_wait > before.inner_wait) == (write.outer_wait > before.outer_wait));
        }
        if write.outer_port != before.outer_port && write.server_port == before.server_port {
            self.funneled.add(write.inner_port == before.inner_port);
        }
    }
}

impl Tally {
    pub fn is_proxy(self) -> bool {
        let [passed_on, lagging, side_by_side, crossed, kept] = self.counts;
        let has_sent_all = self.clues.senders > 0 && self.clues.senders == self.counts.iter().sum::<u32>();
        let needed = ENOUGH.max(kept / 4).max(VETO * side_by_side + CROSSING * crossed);
        has_sent_all || self.has_kept_pace && self.clues.are_enough && passed_on + lagging >= needed
    }

    /// It looks like a proxy, and a few more exchanges will tell.
    fn is_undecided(self) -> bool {
        let is_early = self.counts.iter().sum::<u32>() < MEMORY / 2 && self.clues.in_step.all < 4 * PAIRS;
        self.is_promising() && !self.is_proxy() && is_early
    }

    /// Otherwise some of its servers are not in the capture.
    pub fn passes_all_on(self) -> bool {
        let [passed_on, lagging, .., kept] = self.counts;
        self.is_proxy() && passed_on + lagging >= 9 * kept
    }

    fn is_promising(self) -> bool {
        let [passed_on, lagging, side_by_side, crossed, kept] = self.counts;
        let is_out_of_step = self.clues.writes >= PATIENCE && !self.clues.are_enough;
        passed_on + lagging > kept / 4 + CROSSING * crossed && side_by_side == 0 && !is_out_of_step
    }

    fn add(&mut self, vote: Vote, clue: Option<Clue>) {
        if let Some(clue) = clue {
            self.clues.add(clue);
        }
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

    pub fn add(&mut self, server: Endpoint, vote: Vote, clue: Option<Clue>) {
        if self.0.len() < MOST_SERVERS || self.0.contains_key(&server) {
            self.0.entry(server).or_default().add(vote, clue);
        }
    }

    pub fn servers(&self) -> usize {
        self.0.len()
    }

    pub fn await_first_of(&self, server: Endpoint) -> bool {
        self.0.len() < MOST_SERVERS && !self.0.contains_key(&server)
    }

    pub fn are_undecided(&self) -> bool {
        self.0.values().any(|tally| tally.is_undecided())
    }

    /// Whether some server is a proxy, or is about to prove one.
    pub fn suspect_a_proxy(&self) -> bool {
        self.0.values().any(|tally| tally.is_proxy() || tally.is_promising())
    }
}
