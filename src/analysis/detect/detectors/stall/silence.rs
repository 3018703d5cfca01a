//! The time between two replies, the requests that waited through its end, and which of them is to blame.

use super::record::{STALL, Stall};
use super::suspect::{Grounds, Suspect};
use crate::decode::command::Role;
use crate::decode::session::Link;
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
        self.excused.extend((self.excused.len() < MOST_EXCUSED).then_some(link));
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
        let is_early = waiting.suspect.is_some() && self.waiting.first().is_some_and(|it| waiting.sent <= it.sent);
        if self.waiting.len() < MOST_WAITING * (1 + usize::from(is_early)) {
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
        let earliest = self.waiting[0].sent.max(start);
        let early = &self.waiting[..self.waiting.partition_point(|waiting| waiting.sent <= earliest + SAME_TURN)];
        let culprit = self.culprit(early, first).filter(|(waiting, _)| waiting.sent <= start + SAME_TURN);

        let length = self.end - start;
        let connections = self.waiting.iter().map(|waiting| waiting.link.id).collect::<HashSet<_>>().len();
        let sends = self.waiting.chunk_by(|a, b| b.sent - a.sent < MILLISECOND).count();
        let is_across_a_network = self.waiting[0].link.is_near_server == Some(false);
        let has_victims = self.is_by_script
            || connections + usize::from(culprit.is_some()) >= STALLED_CONNECTIONS
            || sends >= STALLED_SENDS && (culprit.is_some() || !is_across_a_network);
        let work =
            WORK_PER_COMMAND * if early.len() >= MOST_WAITING { self.count as Nanos } else { early.len() as Nanos };
        // On the clients' side every request waits a round trip. If none was ever quick, nothing says how long that is.
        let is_sure = self.is_by_script || culprit.is_some_and(|(_, suspect)| suspect.grounds == Grounds::Strong);
        let network = if network < length / 2 || is_sure { network.clamp(0, length.max(0) / 2) } else { length };
        if !has_victims || length - network < work.max(if culprit.is_some() { STALL } else { UNEXPLAINED_STALL }) {
            return None;
        }

        let own = Nanos::from(culprit.is_some());
        let culprit = culprit.or_else(|| self.unanswered.as_ref().and_then(|it| Some((it, it.suspect.as_deref()?))));
        let hosts = match culprit {
            Some((waiting, _)) => vec![waiting.link.client.host],
            None => self.waiting.iter().map(|waiting| waiting.link.client.host).collect(),
        };
        Some(Stall {
            span: Span { start: culprit.map_or(start, |(it, _)| it.sent.clamp(self.start, start)), end: self.end },
            culprit: culprit.map(|(_, suspect)| suspect),
            hosts,
            victims: self.count - own as u64,
            lost: self.waited - own * length,
            connections: connections.min((self.count - own as u64) as usize),
            is_by_script: self.is_by_script,
            has_ended: true,
        })
    }

    /// A command that holds the server is answered before those that came meanwhile. After a freeze they are all read
    /// together, and the earliest is answered last.
    fn culprit<'a>(&self, early: &'a [Waiting], first: Nanos) -> Option<(&'a Waiting, &'a Suspect)> {
        let suspects = || early.iter().filter_map(|waiting| Some((waiting, waiting.suspect.as_deref()?)));
        let is_guilty = |&(waiting, suspect): &(&Waiting, &Suspect)| {
            let later = self.waiting[early.len()..].iter().filter(|it| it.link.id != waiting.link.id);
            let next_answer = later.map(|it| it.answered).min();
            match suspect.grounds {
                Grounds::Queued => false,
                Grounds::Weak => next_answer > Some(waiting.answered),
                _ => next_answer.is_none_or(|next| next >= waiting.answered),
            }
        };
        let strong = suspects().find(|(_, suspect)| suspect.grounds == Grounds::Strong);
        let is_first =
            |(waiting, suspect): &(&Waiting, &Suspect)| waiting.sent == first && suspect.grounds != Grounds::Queued;
        let (waiting, suspect) = strong.or_else(|| suspects().find(is_first).filter(is_guilty))?;
        let is_its_part = |(it, part): &(&Waiting, &Suspect)| {
            suspect.command.role == Role::Exec && part.grounds == Grounds::Queued && it.link.id == waiting.link.id
        };
        let parts: Vec<_> = suspects().filter(is_its_part).collect();
        match parts[..] {
            [(_, only)] => Some((waiting, only)),
            _ => Some((waiting, suspect)),
        }
    }
}
