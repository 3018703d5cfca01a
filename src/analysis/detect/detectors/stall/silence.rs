//! The time between two replies, and the requests that waited through its end.

use super::record::{STALL, Stall};
use super::suspect::Suspect;
use crate::decode::session::{Blame, Link};
use crate::time::{MILLISECOND, Nanos, Span};
use std::collections::HashSet;

/// Without a command to blame, a busy host can be the cause of a short silence.
const UNEXPLAINED_STALL: Nanos = 50 * MILLISECOND;
/// One silent request may be the network's fault. It takes this many connections, or this many separate sends.
pub const STALLED_CONNECTIONS: usize = 3;
pub const STALLED_SENDS: usize = 6;
/// Requests that arrive together take about this long each to run, and that is work, not a stall.
const WORK_PER_COMMAND: Nanos = 10_000;
/// The earliest requests of a silence are kept, and the rest only counted.
const MOST_WAITING: usize = 1024;
const MOST_EXCUSED: usize = 64;
/// The server reads a batch of sockets before it runs any command, so the culprit may be this far behind the first.
pub const SAME_TURN: Nanos = 2 * MILLISECOND;

#[derive(Default)]
pub struct Silence {
    pub start: Nanos,
    pub end: Nanos,
    /// When the first request was sent whose client did not wait for the end.
    pub first_abandoned: Option<Nanos>,
    /// The server answered `BUSY` meanwhile.
    pub is_by_script: bool,
    pub count: u64,
    waited: Nanos,
    waiting: Vec<Waiting>,
    /// A command that can be slow, came as the silence began, and whose reply the capture lacks.
    unanswered: Option<Waiting>,
    /// The connections whose requests waited for a reason of their own.
    excused: Vec<u32>,
}

pub struct Waiting {
    pub sent: Nanos,
    pub answered: Nanos,
    pub link: Link,
    pub suspect: Option<Box<Suspect>>,
}

impl Silence {
    pub fn new(start: Nanos, end: Nanos) -> Self {
        Silence { start, end, ..Silence::default() }
    }

    /// Whether a request was sent before its end, and answered after.
    #[inline(always)]
    pub fn held(&self, sent: Nanos, answered: Nanos) -> bool {
        sent < self.end - MILLISECOND && answered >= self.end
    }

    pub fn excuse(&mut self, link: u32) {
        if self.excused.len() < MOST_EXCUSED {
            self.excused.push(link);
        }
    }

    /// Takes in a reply that began inside it, and became known late. Says whether that is where it ended.
    pub fn interrupt(&mut self, sent: Nanos, answered: Nanos) -> bool {
        let is_its_end = answered - sent.max(self.start) >= STALL.max(self.end - answered);
        match is_its_end {
            true => self.end = answered,
            false => self.start = answered,
        }
        is_its_end
    }

    pub fn add(&mut self, waiting: Waiting) {
        if self.excused.contains(&waiting.link.id) {
            return;
        }
        self.count += 1;
        self.waited += self.end - waiting.sent.max(self.start).min(self.end);
        // A culprit is often the last to be reported.
        let room = if waiting.suspect.is_some() { 2 * MOST_WAITING } else { MOST_WAITING };
        if self.waiting.len() < room {
            self.waiting.insert(self.waiting.partition_point(|it| it.sent <= waiting.sent), waiting);
        }
    }

    /// Whether a request came between the last reply and the first of those that waited.
    pub fn began_with(&self, sent: Nanos) -> bool {
        self.waiting.first().is_some_and(|first| (self.start - SAME_TURN..=first.sent).contains(&sent))
    }

    pub fn add_unanswered(&mut self, waiting: Waiting) {
        self.unanswered.get_or_insert(waiting);
    }

    /// `network` is the quickest that the server has ever answered.
    pub fn stall(&self, network: Nanos) -> Option<Stall<'_>> {
        let abandoned = self.first_abandoned.filter(|&sent| sent >= self.start);
        let first = self.waiting.first()?.sent.min(abandoned.unwrap_or(Nanos::MAX));
        let start = first.max(self.start);
        let length = self.end - start;
        let (culprits, possible) = self.suspects(length);
        let connections = connections_of(self.waiting.iter());
        let is_by_crowd = connections_of(culprits.iter().map(|&(waiting, _)| waiting)) >= STALLED_CONNECTIONS
            && length / (culprits.len() as Nanos) < STALL;
        let is_explained = !culprits.is_empty() && !is_by_crowd;
        let is_sure = self.is_by_script || culprits.iter().any(|(_, suspect)| suspect.blame == Blame::Sure);
        // On the clients' side every request waits a round trip. If none was ever quick, nothing says how long that is.
        let network = if network < length / 2 || is_sure { network.clamp(0, length.max(0) / 2) } else { length };
        let shortest = self.ordinary_work(start).max(if is_explained { STALL } else { UNEXPLAINED_STALL });
        if !self.has_victims(connections, is_explained) || length - network < shortest {
            return None;
        }

        let own_wait: Nanos =
            culprits.iter().map(|(waiting, _)| self.end - waiting.sent.clamp(self.start, self.end)).sum();
        let victims = self.count - culprits.len() as u64;
        let unanswered = self.unanswered.as_ref().and_then(|waiting| Some((waiting, waiting.suspect.as_deref()?)));
        let culprits = if culprits.is_empty() { Vec::from_iter(unanswered) } else { culprits };
        let hosts = match culprits.is_empty() {
            true => self.waiting.iter().map(|waiting| waiting.link.client.host).collect(),
            false => culprits.iter().map(|(waiting, _)| waiting.link.client.host).collect(),
        };
        let start = culprits.first().map_or(start, |(waiting, _)| waiting.sent.clamp(self.start, start));
        Some(Stall {
            span: Span { start, end: self.end },
            culprits: culprits.into_iter().map(|(_, suspect)| suspect).collect(),
            possible,
            is_by_crowd,
            hosts,
            victims,
            lost: self.waited - own_wait,
            connections: connections.min(victims as usize),
            is_by_script: self.is_by_script,
            has_ended: true,
        })
    }

    /// The calls that are to blame, which are all of one command, and the other suspects.
    fn suspects(&self, length: Nanos) -> (Vec<(&Waiting, &Suspect)>, Vec<&Suspect>) {
        // What came in the second half is to blame for a later silence, or for less than the others.
        let early = self.waiting.iter().take_while(|waiting| waiting.sent <= self.end - length / 2);
        let suspects = early
            .filter(|waiting| waiting.answered - self.end < STALL)
            .filter_map(|waiting| Some((waiting, waiting.suspect.as_deref()?)));
        let first = suspects.clone().map(|(_, suspect)| suspect).min_by_key(|suspect| std::cmp::Reverse(suspect.blame));
        let is_culprit = |(_, suspect): &(&Waiting, &Suspect)| {
            suspect.blame >= Blame::Likely && first.is_some_and(|first| first.command.id == suspect.command.id)
        };
        let (culprits, others): (Vec<_>, Vec<_>) = suspects.partition(is_culprit);
        (culprits, others.into_iter().map(|(_, suspect)| suspect).collect())
    }

    /// How long it takes to run the requests that came together at its start.
    fn ordinary_work(&self, start: Nanos) -> Nanos {
        let first = self.waiting[0].sent.max(start);
        let together = self.waiting.partition_point(|waiting| waiting.sent <= first + SAME_TURN);
        WORK_PER_COMMAND * if together >= MOST_WAITING { self.count as Nanos } else { together as Nanos }
    }

    fn has_victims(&self, connections: usize, has_culprit: bool) -> bool {
        let sends = self.waiting.chunk_by(|a, b| b.sent - a.sent < MILLISECOND).count();
        let is_across_a_network = self.waiting[0].link.is_near_server == Some(false);
        self.is_by_script
            || connections + usize::from(has_culprit) >= STALLED_CONNECTIONS
            || sends >= STALLED_SENDS && (has_culprit || !is_across_a_network)
    }
}

fn connections_of<'a>(requests: impl Iterator<Item = &'a Waiting>) -> usize {
    requests.map(|waiting| waiting.link.id).collect::<HashSet<_>>().len()
}
