//! What a set of commands, or of uses of keys, adds up to.

use super::{Distribution, Merge};
use crate::quality::counters;
use crate::session::Outcome;
use serde::{Deserialize, Serialize};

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
    }
}

impl Counts {
    /// One command, or one use of a key, without its bytes and time.
    #[inline]
    pub fn one(outcome: Option<Outcome>, is_unpaired: bool) -> Counts {
        Counts {
            count: 1,
            unpaired: is_unpaired.into(),
            hits: (outcome == Some(Outcome::Hit)).into(),
            misses: (outcome == Some(Outcome::Miss)).into(),
            errors: matches!(outcome, Some(Outcome::Error(_))).into(),
            redirects: outcome.is_some_and(Outcome::is_redirect).into(),
            ..Counts::default()
        }
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        self.request_bytes + self.reply_bytes
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage<Latency> {
    pub counts: Counts,
    pub largest_reply: u64,
    /// In microseconds.
    pub latency: Latency,
}

impl<const DIGITS: u8> Usage<Distribution<DIGITS>> {
    #[inline]
    pub fn add(&mut self, one: &Counts, latency_us: Option<u64>) {
        self.counts += *one;
        self.largest_reply = self.largest_reply.max(one.reply_bytes);
        if let Some(latency) = latency_us {
            self.latency.record(latency);
        }
    }
}

impl<Latency: Merge> Merge for Usage<Latency> {
    fn absorb(&mut self, other: &Self) {
        self.counts += other.counts;
        self.largest_reply = self.largest_reply.max(other.largest_reply);
        self.latency.absorb(&other.latency);
    }
}
