//! One use of a key.

use super::patterns::PatternId;
use super::peers::{RouteId, ServerId};
use super::tally::Mark;
use crate::decode::session::Exchange;

/// One use of a key, with what the tables know about that key.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub exchange: &'a Exchange,
    pub name: &'a [u8],
    pub mark: Mark,
    pub server: ServerId,
    pub facts: KeyFacts,
    pub(super) route: RouteId,
}

/// Worked out once for each distinct key.
#[derive(Clone, Copy, Default)]
pub struct KeyFacts {
    pub slot: u16,
    pub pattern: PatternId,
    /// A hash that is the same in every run.
    pub fingerprint: u16,
    pub has_tag: bool,
}

impl Access<'_> {
    /// Nearly always differs between keys, and between servers.
    #[inline(always)]
    pub fn identity(&self) -> u32 {
        u32::from(self.facts.slot) << 16 | u32::from(self.facts.fingerprint ^ self.server)
    }
}
