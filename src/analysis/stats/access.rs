//! One use of a key.

use super::peers::{RouteId, ServerId};
use super::tally::{Class, Latency, Mark};
use crate::analysis::summary::LARGEST;
use crate::decode::Host;
use crate::decode::session::Exchange;
use crate::time::Nanos;

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub exchange: &'a Exchange,
    pub name: &'a [u8],
    pub server: ServerId,
    /// No key of its command comes before it.
    pub is_first: bool,
    pub(super) mark: Mark,
    pub(super) facts: KeyFacts,
    pub(super) route: RouteId,
}

pub type PatternId = u16;

/// The way that an event came, and its server.
pub type Place = (RouteId, ServerId);

/// Worked out once for each distinct key, but for the last.
#[derive(Clone, Copy, Default)]
pub struct KeyFacts {
    pub slot: u16,
    pub pattern: PatternId,
    /// A hash that is the same in every run.
    pub fingerprint: u16,
    pub has_tag: bool,
    /// An earlier key of the same command lies in its slot.
    pub repeats_slot: bool,
}

impl<'a> Access<'a> {
    /// Of a command's first key. The key table fills in the facts.
    #[inline(always)]
    pub(super) fn new(exchange: &'a Exchange, name: &'a [u8], mark: Mark, (route, server): Place) -> Self {
        Access { exchange, name, server, is_first: true, mark, facts: KeyFacts::default(), route }
    }

    /// Of all its keys, each with its own part of the command.
    #[inline(always)]
    pub(super) fn all(exchange: &'a Exchange, latency: Latency, place: Place) -> impl Iterator<Item = Self> {
        let mut is_first = true;
        exchange.keys().map(
            #[inline(always)]
            move |key| {
                let mark = Mark {
                    request_bytes: key.request_bytes,
                    reply_bytes: key.reply_bytes.unwrap_or(0),
                    time_us: key.time_us.min(LARGEST),
                    server_ns: key.server_ns,
                    latency,
                    class: Class::new(key.outcome, exchange.grade, Some(key.writes)),
                };
                Access { is_first: std::mem::take(&mut is_first), ..Access::new(exchange, key.name, mark, place) }
            },
        )
    }

    /// Whether its command names no other key.
    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        self.exchange.request.names.key_count() == 1
    }

    /// Nearly always differs between keys, and between servers.
    #[inline(always)]
    pub fn identity(&self) -> u32 {
        u32::from(self.facts.slot) << 16 | u32::from(self.facts.fingerprint ^ self.server)
    }

    #[inline(always)]
    pub fn slot(&self) -> u16 {
        self.facts.slot
    }

    #[inline(always)]
    pub fn repeats_slot(&self) -> bool {
        self.facts.repeats_slot
    }

    #[inline(always)]
    pub fn tag(&self) -> Option<&'a [u8]> {
        if self.facts.has_tag { crate::decode::key::tag(self.name) } else { None }
    }

    #[inline(always)]
    pub fn time(&self) -> Nanos {
        self.exchange.request.time
    }

    #[inline(always)]
    pub fn host(&self) -> Host {
        self.exchange.link.client.host
    }

    /// Its part of the request and the reply.
    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.mark.bytes()
    }

    /// Its part of the server's time, or zero if that is unknown.
    #[inline(always)]
    pub fn server_ns(&self) -> u64 {
        self.mark.server_ns
    }

    /// The larger of those two.
    pub fn size(&self) -> u64 {
        self.mark.request_bytes.max(self.mark.reply_bytes)
    }

    #[inline(always)]
    pub fn writes(&self) -> bool {
        self.mark.class.writes()
    }

    #[inline(always)]
    pub fn is_hit(&self) -> bool {
        self.mark.class.is_hit()
    }

    #[inline(always)]
    pub fn is_miss(&self) -> bool {
        self.mark.class.is_miss()
    }

    #[inline(always)]
    pub fn is_vain(&self) -> bool {
        self.mark.class.is_vain()
    }

    #[inline(always)]
    pub fn is_error(&self) -> bool {
        self.mark.class.is_error()
    }

    #[inline(always)]
    pub fn is_redirect(&self) -> bool {
        self.mark.class.is_redirect()
    }
}
