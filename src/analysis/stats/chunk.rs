//! A few events that have just been counted, with what the tables know of them.

use super::access::Access;
use super::patterns::{PatternName, Patterns};
use super::peers::{Peers, ServerId};
use crate::decode::session::Event;

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub events: &'a [Event],
    /// The server of each event.
    pub servers: &'a [ServerId],
    /// The keys of all events, in order. Those of a very long command go on in chunks with no events.
    pub accesses: &'a [Access<'a>],
    /// The place of the first event, as accesses give it.
    pub(super) first: usize,
    pub(super) peers: &'a Peers,
    pub(super) patterns: &'a Patterns,
}

impl<'a> Chunk<'a> {
    pub fn server_name(&self, id: ServerId) -> &'a str {
        self.peers.server_name(id)
    }

    #[inline(always)]
    pub fn pattern(&self, access: &Access) -> &'a PatternName {
        self.patterns.name(access.facts.pattern)
    }

    /// Each event with its server and its keys.
    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = (&'a Event, ServerId, &'a [Access<'a>])> + use<'a> {
        let mut rest = self.accesses;
        self.events.iter().zip(self.servers).zip(self.first..).map(move |((event, &server), place)| {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|access| usize::from(access.event) == place).count());
            (event, server, own)
        })
    }

    pub fn split_at(self, count: usize) -> (Self, Self) {
        let first = self.first + count;
        let keys = self.accesses.partition_point(|access| usize::from(access.event) < first);
        let (events, later_events) = self.events.split_at(count);
        let (servers, later_servers) = self.servers.split_at(count);
        let (accesses, later_accesses) = self.accesses.split_at(keys);
        (
            Chunk { events, servers, accesses, ..self },
            Chunk { events: later_events, servers: later_servers, accesses: later_accesses, first, ..self },
        )
    }
}
