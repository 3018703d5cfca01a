//! Which traffic each part of a merge has counted, so that none is counted twice.

use super::outcome::Analysis;
use super::pattern::OTHER;
use super::summary::Summary;
use crate::decode::Endpoint;
use crate::time::{MILLISECOND, Nanos, Span, rfc3339};
use std::collections::BTreeMap;

/// Where a capture was rotated, a few packets may be out of order.
const DISORDER: Nanos = MILLISECOND;
/// A capture on the clients' side has few of them. One with more is taken to have seen them all.
const MOST_CLIENTS: usize = 64;

/// What one analysis has counted.
pub struct Extent {
    observer: Observer,
    servers: Vec<(String, Span)>,
}

struct Observer {
    name: String,
    host: Option<String>,
    /// The names of hosts can be compared only if they were redacted alike.
    redacted_with: Option<String>,
    /// Their hashes, if they are few and all known.
    clients: Option<Vec<u64>>,
}

#[derive(Default)]
pub struct Coverage {
    observers: Vec<Observer>,
    /// For each server, who has counted which time.
    servers: BTreeMap<String, Vec<(usize, Span)>>,
}

impl Extent {
    pub fn new(name: &str, analysis: &Analysis) -> Self {
        let Summary { clients, servers, .. } =
            if analysis.incidents_of_servers.is_some() { analysis.shown() } else { &analysis.whole };
        let hashes = || clients.iter().map(|(host, _)| xxhash_rust::xxh3::xxh3_64(host.as_bytes())).collect();
        let observer = Observer {
            name: name.into(),
            host: analysis.host.clone(),
            redacted_with: analysis.redacted_with.clone(),
            clients: (clients.len() <= MOST_CLIENTS && clients.floor() == 0).then(hashes),
        };
        let used = servers.iter().filter(|(name, server)| server.usage.counts.count > 0 && *name != OTHER);
        let servers = used.flat_map(|(name, server)| server.watched.iter().map(|span| (name.clone(), span)));
        Extent { observer, servers: servers.collect() }
    }
}

impl Observer {
    /// Whether two that watched one address at one time saw different traffic all the same.
    fn is_apart_from(&self, other: &Observer, server: &str) -> bool {
        let is_loopback = Endpoint::parse(server).and_then(|it| it.host.ip()).is_some_and(|ip| ip.is_loopback());
        let hosts_differ = self.host.as_ref().zip(other.host.as_ref()).is_some_and(|(ours, theirs)| ours != theirs);
        let clients = self.clients.as_ref().zip(other.clients.as_ref());
        let clients_differ = clients.is_some_and(|(ours, theirs)| !ours.iter().any(|client| theirs.contains(client)));
        self.redacted_with == other.redacted_with && (is_loopback && hosts_differ || clients_differ)
    }
}

impl Coverage {
    /// Takes the extent in, or says what it overlaps.
    pub fn claim(&mut self, Extent { observer, servers }: Extent) -> anyhow::Result<()> {
        for (server, span) in &servers {
            for &(earlier, other) in self.servers.get(server).into_iter().flatten() {
                let earlier = &self.observers[earlier];
                let shared = Span { start: span.start.max(other.start), end: span.end.min(other.end) };
                let overlaps = shared.end - shared.start > DISORDER || *span == other;
                anyhow::ensure!(
                    !overlaps || observer.is_apart_from(earlier, server),
                    "{} and {} overlap: both hold the same traffic of {server}, from {} to {}",
                    earlier.name,
                    observer.name,
                    rfc3339(shared.start),
                    rfc3339(shared.end)
                );
            }
        }
        for (server, span) in servers {
            self.servers.entry(server).or_default().push((self.observers.len(), span));
        }
        self.observers.push(observer);
        Ok(())
    }
}
