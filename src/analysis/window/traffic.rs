//! What each server did in all.

use crate::analysis::stats::{Chunk, ServerId};
use crate::analysis::summary::METERED_SHARE;
use crate::decode::session::Event;
use crate::units::share;

#[derive(Clone, Default)]
pub struct Traffic {
    pub name: String,
    pub commands: u64,
    pub bytes: u64,
    /// The commands that it ran, each once for each slot that it named.
    pub served_uses: u64,
    /// The commands whose server time is known, and that time.
    pub metered: u64,
    pub server_ns: u64,
}

impl Traffic {
    /// None unless it is known of nearly all commands.
    pub fn known_server_ns(&self) -> Option<u64> {
        (self.metered > 0 && share(self.metered, self.commands) >= METERED_SHARE).then_some(self.server_ns)
    }
}

/// By [`ServerId`].
#[derive(Default)]
pub struct ServerTraffic(Vec<Traffic>);

impl ServerTraffic {
    pub fn add(&mut self, chunk: &Chunk) {
        if self.0.len() < chunk.server_count() {
            let linked = chunk.items.iter().filter(|item| item.event.link().is_some());
            let new = self.0.len() as ServerId..linked.map(|item| item.server + 1).max().unwrap_or(0);
            self.0.extend(new.map(|id| Traffic { name: chunk.server_name(id).into(), ..Traffic::default() }));
        }
        for item in chunk.items.iter().filter(|item| item.is_usual || matches!(item.event, Event::Exchange(_))) {
            let traffic = &mut self.0[usize::from(item.server)];
            traffic.commands += 1;
            traffic.bytes += item.bytes;
            traffic.metered += u64::from(item.server_ns > 0);
            traffic.server_ns += item.server_ns;
        }
    }

    #[inline]
    pub fn of(&self, server: ServerId) -> &Traffic {
        &self.0[usize::from(server)]
    }

    /// A counter for each server, for those that count a chunk's uses one by one. Then what they see at any use does
    /// not depend on where chunks end, nor so on the other servers of the capture.
    pub fn fit(&self, counters: &mut Vec<u64>) {
        counters.resize(self.0.len(), 0);
    }

    pub fn note_served(&mut self, uses: &[u64]) {
        self.0.iter_mut().zip(uses).for_each(|(traffic, &uses)| traffic.served_uses = uses);
    }

    pub fn take(&mut self) -> Vec<Traffic> {
        let fresh = |traffic: &Traffic| Traffic { name: traffic.name.clone(), ..Traffic::default() };
        self.0.iter_mut().map(|traffic| std::mem::replace(traffic, fresh(traffic))).collect()
    }
}
