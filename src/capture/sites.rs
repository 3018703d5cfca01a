//! Which files were captured on one host. It matters for loopback addresses, which are other ones on each host.
//!
//! 1. Files that the user names as one host's are so, and no others join them.
//! 2. Files that share a loopback connection are of one host.
//! 3. Otherwise a file goes on from the host whose files ended last. If none has ended, it is of a new host.

use super::packet::{Packet, Site};
use crate::time::{MILLISECOND, Nanos, SECOND};
use hashbrown::HashMap;
use std::collections::BTreeMap;

/// Between two files, a silence of up to this length is part of one capture. A longer one was not watched.
pub const LONGEST_LULL: Nanos = SECOND;
/// So much of a file's start is looked at.
const MOST_PACKETS: usize = 256;
const MOST_BYTES: usize = 256 << 10;
const MOST_CONNECTIONS: usize = 64;
/// Two hosts may use the same ports by chance. Their sequence numbers are then hardly ever this close, both ways.
const NEAR: u32 = 1 << 28;
/// Where a capture was rotated, a few packets may be out of order.
const DISORDER: Nanos = MILLISECOND;

/// A packet of a loopback connection.
pub struct Sighting {
    /// A hash of the connection's ends.
    pub ends: u64,
    /// How far each direction has come, that from the lower end first.
    pub positions: [u32; 2],
}

/// The loopback connections at the start of a file.
#[derive(Default)]
pub struct Head {
    /// The positions of each, by its ends.
    connections: BTreeMap<u64, [u32; 2]>,
    packets: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct Sites {
    hosts: BTreeMap<Site, Host>,
    /// By a hash of its ends: each host that had such a connection, and how far it had come there.
    connections: HashMap<u64, Vec<(Site, [u32; 2])>>,
    /// A file with loopback traffic was placed without evidence.
    pub is_ambiguous: bool,
}

#[derive(Default)]
struct Host {
    is_named: bool,
    open_files: usize,
    end: Nanos,
}

impl Head {
    /// Says whether it wants more.
    pub fn add(&mut self, packet: Packet, sighting: Option<Sighting>) -> bool {
        if let Some(Sighting { ends, positions }) = sighting {
            self.connections.insert(ends, positions);
        }
        self.packets += 1;
        self.bytes += packet.data.len();
        self.packets < MOST_PACKETS && self.bytes < MOST_BYTES && self.connections.len() < MOST_CONNECTIONS
    }
}

impl Sites {
    /// Takes the files in the order of their starts. `own` is the site that this one would found.
    pub fn begin(&mut self, own: Site, named: Option<Site>, head: &Head, start: Nanos) -> Site {
        let site = named.or_else(|| self.sharing(head)).or_else(|| self.preceding(head, start)).unwrap_or(own);
        let host = self.hosts.entry(site).or_default();
        host.is_named = named.is_some();
        host.open_files += 1;
        if !host.is_named {
            for (&ends, &positions) in &head.connections {
                let known = self.connections.entry(ends).or_default();
                known.retain(|&(other, _)| other != site);
                known.push((site, positions));
            }
        }
        site
    }

    /// One of the site's files has ended.
    pub fn end(&mut self, site: Site, time: Nanos) {
        if let Some(host) = self.hosts.get_mut(&site) {
            host.open_files -= 1;
            host.end = host.end.max(time);
        }
    }

    /// The host on which most of the connections with the same ends are the same connections.
    fn sharing(&self, head: &Head) -> Option<Site> {
        let mut votes = BTreeMap::<Site, i32>::new();
        for (ends, ours) in &head.connections {
            for (site, theirs) in self.connections.get(ends).into_iter().flatten() {
                let is_near = |side: usize| (ours[side].wrapping_sub(theirs[side]) as i32).unsigned_abs() < NEAR;
                *votes.entry(*site).or_default() += if is_near(0) && is_near(1) { 1 } else { -1 };
            }
        }
        let (site, most) = votes.into_iter().max_by_key(|&(_, votes)| votes)?;
        (most > 0).then_some(site)
    }

    fn preceding(&mut self, head: &Head, start: Nanos) -> Option<Site> {
        let has_ended = |host: &Host| !host.is_named && host.open_files == 0 && host.end <= start + DISORDER;
        let ended: Vec<_> = self.hosts.iter().filter(|(_, host)| has_ended(host)).collect();
        let &(&site, _) = ended.iter().max_by_key(|(_, host)| host.end)?;
        let just_ended = ended.iter().filter(|(_, host)| start - host.end <= LONGEST_LULL).count();
        self.is_ambiguous |= just_ended != 1 && !head.connections.is_empty();
        Some(site)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file whose one connection has these ends, and has come so far.
    fn head(ends: u64, position: u32) -> Head {
        Head { connections: [(ends, [position; 2])].into(), ..Head::default() }
    }

    /// Two hosts whose files both ended at the tenth second.
    fn two_hosts() -> Sites {
        let mut sites = Sites::default();
        assert_eq!([0, 1].map(|own| sites.begin(own, None, &head(7, own << 31), 0)), [0, 1]);
        sites.end(0, 10 * SECOND);
        sites.end(1, 10 * SECOND + 1);
        sites
    }

    #[test]
    fn a_shared_connection_decides_and_the_same_ports_do_not() {
        let mut sites = two_hosts();
        assert_eq!(sites.begin(2, None, &head(7, 5000), 10 * SECOND), 0);
        assert_eq!(sites.begin(3, None, &head(7, 9000), 10 * SECOND), 0);
        assert_eq!(sites.begin(4, None, &head(8, 0), 10 * SECOND), 1);
        assert!(!sites.is_ambiguous);
    }

    #[test]
    fn without_one_a_choice_of_hosts_or_a_long_gap_is_ambiguous() {
        for start in [10 * SECOND, 60 * SECOND] {
            let mut sites = two_hosts();
            assert_eq!((sites.begin(2, None, &head(8, 0), start), sites.is_ambiguous), (1, true));
        }
        let mut sites = two_hosts();
        assert_eq!((sites.begin(2, Some(2), &head(7, 0), 10 * SECOND), sites.is_ambiguous), (2, false));
    }
}
