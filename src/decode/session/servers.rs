//! Which addresses are Redis servers.

use crate::capture::Ports;
use crate::decode::endpoint::Endpoint;
use hashbrown::HashSet;

const WELL_KNOWN_PORTS: [u16; 2] = [6379, 26379];
const MOST_SERVERS_REMEMBERED: usize = 1 << 14;

/// Addresses known to be Redis servers: by their port, or because they have answered as one.
pub struct Servers {
    ports: Ports,
    seen: HashSet<Endpoint>,
}

impl Servers {
    pub fn new(ports: Ports) -> Self {
        Servers { ports, seen: HashSet::new() }
    }

    pub fn remember(&mut self, server: Endpoint) {
        if self.seen.len() < MOST_SERVERS_REMEMBERED {
            self.seen.insert(server);
        }
    }

    pub fn count(&self) -> usize {
        self.seen.len()
    }

    pub fn watch(&mut self, ports: Ports) {
        self.ports = ports;
    }

    pub fn include(&self, end: Endpoint) -> bool {
        WELL_KNOWN_PORTS.contains(&end.port) || self.ports.contains(end.port) || self.seen.contains(&end)
    }
}
