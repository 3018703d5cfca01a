//! What timing needs of an exchange.

use super::precedents::{Kind, Precedents, Suspicion};
use super::sizes::{SIZABLE_BYTES, size_class};
use crate::analysis::pattern::shape;
use crate::decode::command::Role;
use crate::decode::session::{Answer, Exchange};
use crate::time::{MILLISECOND, Nanos, Span};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A server reads and writes this much of a connection in one turn, and the rest in others that no packet marks.
const READ_BYTES: u64 = 16 << 10;
const WRITE_BYTES: u64 = 64 << 10;
const LINKS: usize = 32;
/// After so many bytes of replies, those behind them may have to wait for the reader.
const BACKLOG_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy)]
pub struct Job {
    pub place: Place,
    pub sent: Nanos,
    pub answered: Nanos,
    pub link: u32,
    pub command: u32,
    pub bytes: f32,
    /// Those of `bytes` that were copied outside its round.
    pub unseen_bytes: f32,
    /// It had a turn of its own before, in which it was queued or began to block.
    pub had_a_turn: bool,
    pub wait: Wait,
    /// It waited for data that never came, or for a module's thread. So it was not served at once.
    pub surely_waited: bool,
    pub traits: Traits,
    pub suspicion: Suspicion,
    pub kind: Kind,
    /// It means nothing without that trait.
    class: Class,
}

impl Job {
    /// None for the small commands of constant complexity, which cost little beside their round trip.
    #[inline(always)]
    pub fn class(&self) -> Option<Class> {
        self.traits.include(Traits::CLASS).then_some(self.class)
    }
}

/// What is rare in a job. A round joins those of all its jobs, and skips the steps that none needs.
#[derive(Clone, Copy, Default)]
pub struct Traits(u8);

impl Traits {
    pub const CLASS: Traits = Traits(1);
    pub const UNSEEN_BYTES: Traits = Traits(2);
    /// It waited for data, or had a turn before.
    pub const OTHER_TURN: Traits = Traits(4);

    #[inline(always)]
    pub fn with(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }

    #[inline(always)]
    fn only_if(self, holds: bool) -> Traits {
        Traits(self.0 * u8::from(holds))
    }

    #[inline(always)]
    pub fn include(self, other: Traits) -> bool {
        self.0 & other.0 != 0
    }
}

/// The number of a batch, and of an event in it.
pub type Place = (u32, u32);

/// What else than the server's work its reply may have waited for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Nothing,
    /// Or for a module's thread.
    Data,
    /// Or for the end of a `CLIENT PAUSE`.
    EarlierReplies,
}

/// Hashes of what is likely to cost alike.
#[derive(Clone, Copy, Default)]
pub struct Class {
    /// The server, command, script, size and the shape of the first key.
    pub family: u64,
    /// The same with that key, or without one with the client's host.
    pub member: u64,
    /// Beside a command that is not, it is presumed innocent.
    pub is_usually_quick: bool,
}

/// Makes the jobs of one server.
#[derive(Default)]
pub struct Jobs {
    links: [RecentLink; LINKS],
    shape: Vec<u8>,
    pub precedents: Precedents,
    /// The time of the latest `CLIENT PAUSE`.
    paused: Span,
}

#[derive(Clone, Copy, Default)]
struct RecentLink {
    id: u32,
    /// When the latest request passed.
    time: Nanos,
    backlog: u64,
    /// What was sent before this may have waited for an earlier reply.
    held_before: Nanos,
}

impl Jobs {
    /// If it has a class, that is left to be filled in.
    #[inline(always)]
    pub fn make(&mut self, exchange: &Exchange, answer: Answer, sent: Nanos, place: Place) -> Job {
        let request = &exchange.request;
        let link = &mut self.links[exchange.link.last_hop as usize % LINKS];
        if link.id != exchange.link.last_hop {
            *link = RecentLink { id: exchange.link.last_hop, ..RecentLink::default() };
        }
        if let Some(millis) = request.pause_ms().filter(|_| exchange.error().is_none()) {
            let end = answer.time.saturating_add((millis as Nanos).saturating_mul(MILLISECOND));
            self.paused = Span { start: if sent < self.paused.end { self.paused.start } else { sent }, end };
        }
        let was_paused = sent > self.paused.start && sent < self.paused.end && answer.time >= self.paused.end;
        let waits_aside = request.blocking || exchange.ran_on_module_thread;
        let wait = if waits_aside {
            Wait::Data
        } else if sent < link.held_before || was_paused {
            Wait::EarlierReplies
        } else {
            Wait::Nothing
        };
        let was_queued_alone = request.time < sent && request.time != link.time;
        link.time = request.time;
        link.backlog += answer.bytes;
        if waits_aside || link.backlog >= BACKLOG_BYTES {
            link.backlog = 0;
            link.held_before = answer.time;
        }

        let bytes = request.bytes + answer.bytes;
        // A transaction's time is that of its commands, and a message's that of its deliveries.
        let varies = match request.command.role {
            _ if exchange.ran_on_module_thread => false,
            Role::Exec => false,
            Role::Publish | Role::ReadStream { .. } => true,
            _ => request.command.can_be_slow && !request.blocking,
        };
        let unseen_bytes = request.bytes.saturating_sub(READ_BYTES) + answer.bytes.saturating_sub(WRITE_BYTES);
        let has_class = varies || bytes >= SIZABLE_BYTES;
        let (suspicion, kind) = self.precedents.add(exchange, Span { start: sent, end: answer.time });
        Job {
            place,
            sent,
            answered: answer.time,
            link: exchange.link.last_hop,
            command: request.command.id as u32,
            bytes: bytes as Nanos as f32,
            unseen_bytes: unseen_bytes as Nanos as f32,
            had_a_turn: was_queued_alone,
            wait,
            surely_waited: request.blocking && exchange.vain().is_some() || exchange.ran_on_module_thread,
            suspicion,
            kind,
            traits: (Traits::CLASS.only_if(has_class))
                .with(Traits::UNSEEN_BYTES.only_if(unseen_bytes > 0))
                .with(Traits::OTHER_TURN.only_if(was_queued_alone || waits_aside)),
            class: Class::default(),
        }
    }

    /// `server` is a hash of its address.
    #[inline(never)]
    pub fn classify(&mut self, job: &mut Job, exchange: &Exchange, server: u64) {
        let request = &exchange.request;
        let bytes = request.bytes + exchange.answer.map_or(0, |answer| answer.bytes);
        let size = size_class(bytes);
        let key = request.names.keys().next().map(|key| key.name);
        let parts = [request.command.name.as_bytes(), request.script().unwrap_or_default()];
        let command = parts.iter().fold(server ^ u64::from(size), |seed, part| xxh3_64_with_seed(part, seed));
        let family = xxh3_64_with_seed(shape(key.unwrap_or_default(), &mut self.shape), command);
        let host = exchange.link.client.host.octets();
        let is_usually_quick = request.command.is_usually_quick || !request.command.can_be_slow && size <= 1;
        job.class = Class { family, member: xxh3_64_with_seed(key.unwrap_or(&host), family), is_usually_quick };
    }
}
