//! The hosts behind something, in bounded memory.

use crate::analysis::summary::Top;
use crate::decode::Host;

pub struct Senders {
    hosts: Top<Host, u64>,
    place: usize,
}

impl Default for Senders {
    fn default() -> Self {
        Senders { hosts: Top::new(256), place: 0 }
    }
}

impl Senders {
    #[inline]
    pub fn add(&mut self, host: Host) {
        *self.hosts.row_near(&mut self.place, &host) += 1;
    }

    pub fn includes(&self, host: Host) -> bool {
        self.hosts.get(&host).is_some()
    }

    pub fn counts(&self) -> impl Iterator<Item = (Host, u64)> {
        self.hosts.ranked().into_iter().map(|(&host, &count, _)| (host, count))
    }
}
