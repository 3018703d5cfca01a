//! What the tables show to detectors.

use super::access::Access;
use super::patterns::{PatternId, Patterns};
use super::peers::{Peers, ServerId};
use crate::decode::session::Event;
use std::sync::Arc;

/// A few events that have just been counted.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub events: &'a [Event],
    /// The server of each event.
    pub servers: &'a [ServerId],
    /// The keys of all events, in order.
    pub accesses: &'a [Access<'a>],
    pub names: Names<'a>,
}

impl Chunk<'_> {
    pub fn split_at(self, events: usize) -> (Self, Self) {
        let (first, rest) = self.events.split_at(events);
        let is_of_first = |access: &Access| std::ptr::from_ref(access.exchange).addr() < rest.as_ptr().addr();
        let accesses = self.accesses.split_at(self.accesses.partition_point(is_of_first));
        let servers = self.servers.split_at(events);
        (
            Chunk { events: first, servers: servers.0, accesses: accesses.0, ..self },
            Chunk { events: rest, servers: servers.1, accesses: accesses.1, ..self },
        )
    }
}

/// What the numbers of servers and patterns stand for.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub(super) peers: &'a Peers,
    pub(super) patterns: &'a Patterns,
}

impl<'a> Names<'a> {
    pub fn server(self, id: ServerId) -> &'a str {
        self.peers.server_name(id)
    }

    pub fn pattern(self, id: PatternId) -> &'a Arc<str> {
        self.patterns.name(id)
    }

    /// Changes whenever patterns are numbered anew.
    pub fn pattern_epoch(self) -> u64 {
        self.patterns.epoch()
    }
}
