//! Which addresses are Redis servers.

use crate::capture::Ports;
use crate::decode::endpoint::Endpoint;
use hashbrown::HashSet;

const WELL_KNOWN_PORTS: [u16; 2] = [6379, 26379];
pub const MOST_SERVERS_REMEMBERED: usize = 1 << 14;

/// Addresses known to be Redis servers: by their port, or because they have answered as one.
pub struct Servers {
    pub(super) ports: Ports,
    pub(super) seen: HashSet<Endpoint>,
}

impl Servers {
    pub(super) fn include(&self, end: Endpoint) -> bool {
        WELL_KNOWN_PORTS.contains(&end.port) || self.ports.names(end.port) || self.seen.contains(&end)
    }
}
