//! How each command has behaved on one server so far, and so how suspect it is when the server falls silent.

use super::sizes::{SIZABLE_BYTES, size_class};
use crate::decode::command::{Purpose, Role, Vain};
use crate::decode::session::Exchange;
use crate::time::{MILLISECOND, Nanos, Span};
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

/// A command that was so often answered within this time has shown what it costs.
const ROUTINE: u32 = 20;
const PROMPT: Nanos = 25 * MILLISECOND;
/// A value of this size takes time to build or to copy.
const HUGE_BYTES: u64 = 100_000;
/// A command that waits for this share of all time is likely to be running when the host stands still.
const OFTEN_RUNNING: f32 = 0.04;
/// The weight of the latest call in that share.
const LATEST_CALL: f32 = 1.0 / 16.0;
/// A command is slow again if it was slow within so many calls, and is not this many times slower now.
const PROBATION: u16 = 1000;
const ALIKE: f32 = 4.0;
const MOST_KINDS: usize = 128;
const LONGEST_FIRST_PART: usize = 32;

/// A hash of what makes calls alike: the command, its size, and its script or the start of a stored key.
pub type Kind = u32;

/// What speaks against a call before the order of the replies is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    /// A small read of constant complexity.
    None,
    /// A routine write, which may have replaced a large value.
    Slight,
    /// The same, but of a kind that was never seen.
    New,
    /// It was often quick, but may have met a large key.
    Fair,
    /// It can be slow, and was seldom quick.
    Strong,
}

#[derive(Default)]
pub struct Precedents {
    kinds: HashMap<Kind, Precedent>,
    /// Of all commands.
    prompt_replies: u32,
}

#[derive(Default)]
struct Precedent {
    prompt_replies: u32,
    last_reply: Nanos,
    /// Running means, in nanoseconds: a call's latency, and the time from one reply to the next.
    latency: f32,
    interval: f32,
    /// The calls until its last slow one is forgotten, and how long that took.
    probation: u16,
    slow_time: f32,
}

impl Precedents {
    /// Takes each exchange with the time that it waited. Returns what spoke against it, and its kind.
    #[inline]
    pub fn add(&mut self, exchange: &Exchange, waited: Span) -> (Suspicion, Kind) {
        let is_prompt = waited.end - waited.start < PROMPT;
        self.prompt_replies = self.prompt_replies.saturating_add(is_prompt.into());
        if !can_hold_a_server(exchange) {
            return (Suspicion::None, 0);
        }
        if self.kinds.len() == MOST_KINDS {
            self.forget_the_older_half();
        }
        let kind = kind_of(exchange);
        let precedent = self.kinds.entry(kind).or_default();
        let suspicion = suspicion(exchange, precedent.prompt_replies, self.prompt_replies);
        if is_prompt {
            precedent.add_prompt_reply(waited);
        }
        precedent.last_reply = waited.end;
        (suspicion, kind)
    }

    /// Of a request whose reply is unknown.
    pub fn suspicion(&self, exchange: &Exchange) -> Suspicion {
        let own_replies = self.kinds.get(&kind_of(exchange)).map_or(0, |precedent| precedent.prompt_replies);
        if can_hold_a_server(exchange) {
            suspicion(exchange, own_replies, self.prompt_replies)
        } else {
            Suspicion::None
        }
    }

    pub fn is_often_running(&self, kind: Kind) -> bool {
        self.kinds
            .get(&kind)
            .is_some_and(|it| it.prompt_replies >= ROUTINE && it.latency >= OFTEN_RUNNING * it.interval)
    }

    pub fn was_as_slow_lately(&self, kind: Kind, time: Nanos) -> bool {
        self.kinds.get(&kind).is_some_and(|it| it.probation > 0 && time as f32 <= ALIKE * it.slow_time)
    }

    pub fn note_slow(&mut self, kind: Kind, time: Nanos) {
        if let Some(precedent) = self.kinds.get_mut(&kind) {
            precedent.probation = PROBATION;
            precedent.slow_time = time as f32;
        }
    }

    #[cold]
    fn forget_the_older_half(&mut self) {
        let mut ages: Vec<_> =
            self.kinds.iter().map(|(&kind, it)| (it.prompt_replies >= ROUTINE, it.last_reply, kind)).collect();
        ages.sort_unstable();
        for (.., kind) in &ages[..MOST_KINDS / 2] {
            self.kinds.remove(kind);
        }
    }
}

impl Precedent {
    #[inline]
    fn add_prompt_reply(&mut self, waited: Span) {
        if self.prompt_replies > 0 {
            self.latency += LATEST_CALL * ((waited.end - waited.start) as f32 - self.latency);
            self.interval += LATEST_CALL * ((waited.end - self.last_reply).max(0) as f32 - self.interval);
        }
        self.prompt_replies = self.prompt_replies.saturating_add(1);
        self.probation = self.probation.saturating_sub(1);
    }
}

#[inline]
fn bytes(exchange: &Exchange) -> u64 {
    exchange.request.bytes + exchange.answer.map_or(0, |answer| answer.bytes)
}

#[inline]
fn can_hold_a_server(exchange: &Exchange) -> bool {
    let command = exchange.request.command;
    let reads_a_range =
        matches!(command.role, Role::WholeCollection | Role::IndexRange | Role::ScoreRange | Role::ReadStream { .. });
    command.writes || command.can_be_slow || reads_a_range || bytes(exchange) >= SIZABLE_BYTES
}

fn suspicion(exchange: &Exchange, own_replies: u32, all_replies: u32) -> Suspicion {
    let command = exchange.request.command;
    // A transaction's time is that of its commands.
    let can_be_slow = command.can_be_slow && command.role != Role::Exec;
    // At the start of a capture, few precedents say little of the scripts that a server runs all the time.
    let has_just_begun = all_replies < ROUTINE;
    let is_rare = own_replies < ROUTINE && !(has_just_begun && command.purpose == Purpose::Script);
    let is_new = own_replies == 0 && !has_just_begun;
    if is_rare && (can_be_slow || bytes(exchange) >= HUGE_BYTES) {
        Suspicion::Strong
    } else if can_be_slow || removes_its_key(exchange) || bytes(exchange) >= SIZABLE_BYTES {
        Suspicion::Fair
    } else if is_new {
        Suspicion::New
    } else {
        Suspicion::Slight
    }
}

/// `EXPIRE` does so if its time has passed, or if it finds that the key has expired.
fn removes_its_key(exchange: &Exchange) -> bool {
    let request = &exchange.request;
    match request.command.purpose {
        Purpose::Delete => true,
        Purpose::Expire => request.ttl_ms().is_none_or(|ttl| ttl == 0) || exchange.vain() == Some(Vain::Unchanged),
        _ => false,
    }
}

#[inline]
fn kind_of(exchange: &Exchange) -> Kind {
    let request = &exchange.request;
    let detail = match request.command.purpose {
        Purpose::Script => xxh3_64(request.script().unwrap_or_default()),
        // A string that takes the place of a collection frees it, so stores are told apart by their keys.
        Purpose::Store => request.names.only_key().map_or(0, |(key, _)| hash_of_first_part(key)),
        Purpose::Expire => removes_its_key(exchange).into(),
        _ => 0,
    };
    detail as Kind ^ (request.command.id as Kind) << 16 ^ size_class(bytes(exchange)) << 8
}

/// Zero if the key has no colon near its start. Every store pays for this, so it is a plain multiplication.
#[inline]
fn hash_of_first_part(key: &[u8]) -> u64 {
    let mut hash = 0_u32;
    for &byte in key.iter().take(LONGEST_FIRST_PART) {
        if byte == b':' {
            return hash.into();
        }
        hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    }
    0
}
