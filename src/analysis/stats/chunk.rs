//! A few events that have been counted, with what the tables know of them.

use super::access::Access;
use super::patterns::PatternName;
use super::peers::{RouteId, ServerId};
use crate::decode::session::Event;
use crate::time::Nanos;

/// A command with more keys goes on in the next chunks.
pub(super) const MOST_ACCESSES: usize = 4096;

pub type Observer<'a> = &'a mut dyn FnMut(&Chunk);

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub items: &'a [Item<'a>],
    /// The keys of all items, in order. Those of a very long command go on in chunks with no items.
    pub accesses: &'a [Access<'a>],
    /// No event became known later.
    pub latest: Nanos,
    /// No item is unusual.
    pub is_usual: bool,
    /// The place of the first access, as items give it.
    pub(super) first_key: usize,
    pub(super) names: Names<'a>,
}

/// By their ids. Both lists only grow, but for the patterns after a lesson.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub servers: &'a [String],
    pub patterns: &'a [PatternName],
    pub lessons: usize,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub event: &'a Event,
    pub server: ServerId,
    /// It is an exchange that did not fail, of a command that is usual.
    pub is_usual: bool,
    /// These are zero for any other event than an exchange.
    pub route: RouteId,
    pub bytes: u64,
    pub server_ns: u64,
    /// Where its accesses start and end.
    pub(super) keys: [u16; 2],
}

impl<'a> Chunk<'a> {
    pub fn server_name(&self, id: ServerId) -> &'a str {
        &self.names.servers[usize::from(id)]
    }

    /// All that have been seen so far.
    pub fn server_count(&self) -> usize {
        self.names.servers.len()
    }

    #[inline(always)]
    pub fn pattern(&self, access: &Access) -> &'a PatternName {
        &self.names.patterns[usize::from(access.facts.pattern)]
    }

    #[inline(always)]
    pub fn keys(&self, item: &Item) -> &'a [Access<'a>] {
        let [start, end] = item.keys.map(|place| usize::from(place) - self.first_key);
        &self.accesses[start..end]
    }

    /// Most chunks have none, and then cost those who look for them nothing.
    #[inline(always)]
    pub fn unusual(&self) -> impl Iterator<Item = &'a Item<'a>> + use<'a> {
        (if self.is_usual { &[] } else { self.items }).iter().filter(|item| !item.is_usual)
    }

    pub fn split_at(self, count: usize) -> (Self, Self) {
        let (items, later_items) = self.items.split_at(count);
        let keys = later_items.first().map_or(self.accesses.len(), |item| usize::from(item.keys[0]) - self.first_key);
        let (accesses, later_accesses) = self.accesses.split_at(keys);
        (
            Chunk { items, accesses, ..self },
            Chunk { items: later_items, accesses: later_accesses, first_key: self.first_key + keys, ..self },
        )
    }
}
