//! What a set of commands, or of uses of keys, adds up to.

use super::merge::Merge;
use super::ranking::{Rank, Ranking, Weights};
use crate::capture::counters;

counters! {
    Counts {
        count,
        /// Those of `count` whose reply is unknown.
        unpaired,
        reads,
        writes,
        hits,
        misses,
        errors,
        redirects,
        request_bytes,
        reply_bytes,
        time_us,
        /// Those of `count` whose server time is known, and that time.
        metered,
        server_ns,
    }
}

impl Counts {
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.request_bytes + self.reply_bytes
    }

    pub fn weights(&self) -> Weights {
        [self.count, self.bytes(), self.time_us, self.server_ns]
    }

    pub fn rank(&self, ranking: Ranking) -> Rank {
        match ranking {
            Ranking::Misses => [self.misses, self.count],
            Ranking::Errors => [self.errors, self.count],
            _ => [self.weights()[ranking as usize], 0],
        }
    }

    /// None if it is known of too few. Where a proxy and its server were both captured, it is known of half.
    pub fn known_server_ns(&self) -> Option<u64> {
        (self.metered > 0 && 4 * self.metered >= self.count).then_some(self.server_ns)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Usage<Latency> {
    pub counts: Counts,
    pub largest_reply: u64,
    /// In microseconds.
    pub latency: Latency,
}

impl<Latency> Usage<Latency> {
    pub fn weights(&self) -> Weights {
        self.counts.weights()
    }
}

impl<Latency: Merge> Merge for Usage<Latency> {
    fn absorb(&mut self, other: &Self) {
        self.counts += other.counts;
        self.largest_reply = self.largest_reply.max(other.largest_reply);
        self.latency.absorb(&other.latency);
    }
}
