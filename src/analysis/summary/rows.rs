//! The rows of the smaller tables.

use super::busy::Busy;
use super::distribution::{Coarse, Fine};
use super::merge::Merge;
use super::spans::Spans;
use super::top::Counted;
use super::usage::{Counts, Usage};
use crate::capture::counters;
use crate::time::Nanos;
use std::collections::{BTreeMap, BTreeSet};

/// How many names and libraries are kept of one host.
const MOST_NAMES: usize = 8;

counters! {
    /// Commands by how sure their pairing is.
    Grades { exact, inferred, unpaired, }
}

counters! {
    /// Uses of the keys in a slot or under a tag. Its server time is zero only if it is unknown.
    Load {
        count,
        redirects,
        /// The uses that were run, and were not their command's first in the slot.
        repeats,
        bytes,
        time_us,
        server_ns,
    }
}

counters! {
    Channel {
        publishes,
        subscribes,
        bytes,
        /// The publishes and subscribes of the time for which deliveries were counted too.
        followed,
        deliveries,
        delivered_bytes,
    }
}

#[derive(Clone, Debug, Default)]
pub struct Server {
    /// When its traffic would have been seen.
    pub watched: Spans,
    pub usage: Usage<Fine>,
    pub commands: BTreeMap<String, u64>,
    pub connections: u64,
    pub refused: u64,
    pub busy: Busy,
}

#[derive(Clone, Debug, Default)]
pub struct Client {
    pub usage: Usage<Coarse>,
    /// Opened during the capture.
    pub connections: u64,
    pub names: BTreeSet<String>,
    pub libraries: BTreeSet<String>,
    pub library_versions: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Tag {
    pub load: Load,
    pub slot: u16,
}

/// A bucket of the timeline.
#[derive(Clone, Debug, Default)]
pub struct Moment {
    pub commands: u64,
    pub bytes: u64,
    pub errors: u64,
    pub latency: Coarse,
}

#[derive(Clone, Debug, Default)]
pub struct Sizes {
    pub request_bytes: Coarse,
    pub reply_bytes: Coarse,
    pub elements: Coarse,
    pub ttl_ms: Coarse,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slow {
    pub latency_us: u64,
    pub time: Nanos,
    pub client: String,
    pub server: String,
    pub command: String,
    /// Its first key.
    pub key: Option<String>,
    pub key_count: u32,
    pub request_bytes: u64,
    pub reply_bytes: u64,
}

impl Load {
    /// As far as it knows them, to be ranked by.
    pub fn counts(&self) -> Counts {
        let Load { count, redirects, bytes, time_us, server_ns, .. } = *self;
        Counts { count, errors: redirects, request_bytes: bytes, time_us, server_ns, ..Counts::default() }
    }

    pub fn commands(&self) -> u64 {
        self.count.saturating_sub(self.repeats)
    }

    /// The commands that were run here, and not sent elsewhere.
    pub fn served(&self) -> u64 {
        self.commands().saturating_sub(self.redirects)
    }
}

impl Slow {
    /// Of equally slow requests, the earliest comes first.
    pub fn keep_slowest(requests: &mut Vec<Slow>) {
        requests.sort_unstable_by(|a, b| b.latency_us.cmp(&a.latency_us).then_with(|| a.cmp(b)));
        requests.truncate(SLOWEST);
    }
}

impl Client {
    /// Keeps the first names in order of the alphabet, so that the order of arrival does not matter.
    pub fn announce(names: &mut BTreeSet<String>, name: &str) {
        if !name.is_empty() && names.insert(name.to_owned()) && names.len() > MOST_NAMES {
            names.pop_last();
        }
    }
}

impl Merge for Server {
    fn absorb(&mut self, other: &Server) {
        self.usage.absorb(&other.usage);
        self.watched.absorb(&other.watched);
        self.commands.absorb(&other.commands);
        self.connections += other.connections;
        self.refused += other.refused;
        self.busy.absorb(&other.busy);
    }
}

impl Merge for Client {
    fn absorb(&mut self, other: &Client) {
        self.usage.absorb(&other.usage);
        self.connections += other.connections;
        other.names.iter().for_each(|name| Client::announce(&mut self.names, name));
        other.libraries.iter().for_each(|name| Client::announce(&mut self.libraries, name));
        other.library_versions.iter().for_each(|name| Client::announce(&mut self.library_versions, name));
    }
}

impl Merge for Tag {
    fn absorb(&mut self, other: &Tag) {
        self.load += other.load;
        self.slot = other.slot;
    }
}

impl Merge for Moment {
    fn absorb(&mut self, other: &Moment) {
        self.commands += other.commands;
        self.bytes += other.bytes;
        self.errors += other.errors;
        self.latency.absorb(&other.latency);
    }
}

impl Merge for Sizes {
    fn absorb(&mut self, other: &Sizes) {
        self.request_bytes.absorb(&other.request_bytes);
        self.reply_bytes.absorb(&other.reply_bytes);
        self.elements.absorb(&other.elements);
        self.ttl_ms.absorb(&other.ttl_ms);
    }
}

impl Merge for Load {
    fn absorb(&mut self, other: &Load) {
        *self += *other;
    }
}

impl Merge for Channel {
    fn absorb(&mut self, other: &Channel) {
        *self += *other;
    }
}

impl Counted for Client {
    fn count(&self) -> u64 {
        self.usage.counts.count
    }
}

impl Counted for Tag {
    fn count(&self) -> u64 {
        self.load.count
    }
}

impl Counted for Channel {
    fn count(&self) -> u64 {
        self.publishes + self.subscribes + self.deliveries
    }
}

/// How many of the slowest requests are kept.
pub const SLOWEST: usize = 100;

/// What a proxy passed on to a server in the capture.
#[derive(Clone, Debug, Default)]
pub struct Proxy {
    pub commands: u64,
    /// In microseconds, of the commands whose two hops were matched.
    pub added: Coarse,
}

impl Proxy {
    pub fn add(&mut self, added: Option<Nanos>) {
        self.commands += 1;
        added.into_iter().for_each(|nanos| self.added.record((nanos as u64 + 500) / 1000));
    }
}

impl Merge for Proxy {
    fn absorb(&mut self, other: &Proxy) {
        self.commands += other.commands;
        self.added.absorb(&other.added);
    }
}

/// The calls of one command that a cluster would refuse.
#[derive(Clone, Debug, Default)]
pub struct ClusterRefusals {
    /// Those that it would refuse wherever their keys lay.
    pub unsupported: u64,
    /// The senders of those, and of the calls that cross slots.
    pub clients: super::Top<String, u64>,
}

impl Merge for ClusterRefusals {
    fn absorb(&mut self, other: &ClusterRefusals) {
        self.unsupported += other.unsupported;
        self.clients.absorb(&other.clients);
    }
}
