//! Which traffic each part of a merge has counted, so that none is counted twice.

use super::loopback::{address, is_loopback};
use super::outcome::Analysis;
use super::pattern::OTHER;
use super::summary::{Merge, Spans, Summary};
use crate::time::{MILLISECOND, Nanos, Span, rfc3339};
use std::collections::BTreeMap;

/// Where a capture was rotated, a few packets may be out of order.
const DISORDER: Nanos = MILLISECOND;
/// A capture on the clients' side has few of them. One with more is taken to have seen them all.
const MOST_CLIENTS: usize = 1024;

/// What one analysis has counted.
pub struct Extent {
    observer: Observer,
    servers: Vec<(String, Span)>,
    time: Spans,
}

struct Observer {
    name: String,
    sources: Vec<u64>,
    /// Names can be compared only if they were redacted alike.
    redacted_with: Option<String>,
    /// Empty unless they are few and all known.
    clients: Vec<u64>,
}

#[derive(Default)]
pub struct Coverage {
    observers: Vec<Observer>,
    /// For each server, who has counted which time.
    servers: BTreeMap<String, Vec<(usize, Span)>>,
    time: Spans,
}

impl Extent {
    pub fn new(name: &str, analysis: &Analysis) -> Self {
        let Summary { clients, servers, .. } =
            if analysis.incidents_of_servers.is_some() { analysis.shown() } else { &analysis.whole };
        let are_all_known = clients.len() <= MOST_CLIENTS && clients.floor() == 0;
        let observer = Observer {
            name: name.into(),
            sources: hashes(analysis.sources.iter()),
            redacted_with: analysis.redacted_with.clone(),
            clients: if are_all_known { hashes(clients.iter().map(|it| it.0)) } else { Vec::new() },
        };
        let used = servers.iter().filter(|(name, server)| server.usage.counts.count > 0 && *name != OTHER);
        let servers =
            used.flat_map(|(name, server)| server.watched.iter().map(|span| (address(name).to_owned(), span)));
        Extent { observer, servers: servers.collect(), time: analysis.whole.spans.clone() }
    }
}

fn hashes<'a>(names: impl Iterator<Item = &'a String>) -> Vec<u64> {
    let mut hashes: Vec<_> = names.map(|name| xxhash_rust::xxh3::xxh3_64(name.as_bytes())).collect();
    hashes.sort_unstable();
    hashes
}

/// Whether both are known and have nothing in common.
fn differ(ours: &[u64], theirs: &[u64]) -> bool {
    !ours.is_empty() && !theirs.is_empty() && ours.iter().all(|hash| theirs.binary_search(hash).is_err())
}

impl Observer {
    /// Whether two that watched one address at one time saw different traffic all the same.
    fn is_apart_from(&self, other: &Observer, server: &str) -> bool {
        self.redacted_with == other.redacted_with
            && (is_loopback(server) && differ(&self.sources, &other.sources) || differ(&self.clients, &other.clients))
    }
}

impl Coverage {
    pub fn holds(&self, Extent { observer, servers, time }: &Extent) -> bool {
        let is_counted = |(server, span): &(String, Span)| {
            let earlier = self.servers.get(server).into_iter().flatten();
            let alike = earlier.filter(|&&(other, _)| !observer.is_apart_from(&self.observers[other], server));
            alike.map(|&(_, span)| span).collect::<Spans>().within(*span).length() >= span.end - span.start - DISORDER
        };
        servers.iter().all(is_counted) && self.time.shared_with(time).length() >= time.length() - DISORDER
    }

    /// Takes the extent in, or says what it overlaps.
    pub fn claim(&mut self, Extent { observer, servers, time }: Extent) -> anyhow::Result<()> {
        for (server, span) in &servers {
            for &(earlier, other) in self.servers.get(server).into_iter().flatten() {
                let earlier = &self.observers[earlier];
                let shared = Span { start: span.start.max(other.start), end: span.end.min(other.end) };
                let overlaps = shared.end - shared.start > DISORDER || *span == other;
                anyhow::ensure!(
                    !overlaps || observer.is_apart_from(earlier, server),
                    "{} and {} overlap: both watched {server} from {} to {}, and {}",
                    earlier.name,
                    observer.name,
                    rfc3339(shared.start),
                    rfc3339(shared.end),
                    match observer.redacted_with == earlier.redacted_with {
                        true if is_loopback(server) => {
                            "would count its traffic twice. If they are of two hosts, read their captures together, or save each on its host"
                        }
                        true => "would count its traffic twice",
                        false => "their clients cannot be compared until both are redacted with one secret",
                    }
                );
            }
        }
        for (server, span) in servers {
            self.servers.entry(server).or_default().push((self.observers.len(), span));
        }
        self.observers.push(observer);
        self.time.absorb(&time);
        Ok(())
    }
}
