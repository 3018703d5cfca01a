//! The figures that most rows share.

use crate::analysis::summary::{Counts, Distribution, Ranking, Usage, Weights};
use crate::units::share;
use serde::Serialize;

/// What shares and rates are taken of.
#[derive(Clone, Copy)]
pub struct Scale {
    pub seconds: f64,
    /// Its server time is zero if that of no server is known.
    pub whole: Weights,
}

/// A figure that needs replies is none when no reply of the row was seen.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub count: u64,
    pub share: f64,
    pub rate: Option<f64>,
    pub reads: u64,
    pub writes: u64,
    pub unpaired: u64,
    pub hits: Option<u64>,
    pub misses: Option<u64>,
    pub errors: Option<u64>,
    pub redirects: Option<u64>,
    pub request_bytes: u64,
    pub reply_bytes: Option<u64>,
    pub bytes_share: f64,
    pub largest_reply_bytes: Option<u64>,
    pub time_us: Option<u64>,
    pub time_share: Option<f64>,
    #[serde(flatten)]
    pub server_time: ServerTime,
    pub latency_us: Option<Spread>,
    #[serde(skip)]
    pub(crate) counts: Counts,
}

/// Estimates, which are all none where the packets do not tell.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ServerTime {
    #[serde(rename = "server_time_us")]
    pub total_us: Option<u64>,
    #[serde(rename = "server_time_share")]
    pub share: Option<f64>,
    #[serde(rename = "server_time_per_call_us")]
    pub per_call_us: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub count: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
    /// Each power of two, with how many values lie below it and not below its half.
    pub histogram: Vec<(u64, u64)>,
}

impl Scale {
    pub fn rate(self, count: u64) -> Option<f64> {
        (self.seconds > 0.0).then(|| count as f64 / self.seconds)
    }

    /// A command may name one key twice.
    pub fn share(self, commands: u64) -> f64 {
        share(commands, self.whole[0]).min(1.0)
    }

    pub fn server_time(self, nanos: Option<u64>, calls: u64) -> ServerTime {
        let whole = self.whole[Ranking::Cost as usize];
        let nanos = nanos.filter(|_| whole > 0);
        ServerTime {
            total_us: nanos.map(|nanos| (nanos + 500) / 1000),
            share: nanos.map(|nanos| share(nanos, whole).min(1.0)),
            per_call_us: nanos.map(|nanos| share(nanos, calls).round() / 1000.0),
        }
    }

    pub fn figures<const DIGITS: u8>(self, usage: &Usage<Distribution<DIGITS>>) -> Figures {
        let counts = &usage.counts;
        let known = |figure| (counts.unpaired < counts.count || counts.count == 0).then_some(figure);
        let latency_us = Spread::of(&usage.latency);
        Figures {
            count: counts.count,
            share: self.share(counts.count),
            rate: self.rate(counts.count),
            reads: counts.reads,
            writes: counts.writes,
            unpaired: counts.unpaired,
            hits: known(counts.hits),
            misses: known(counts.misses),
            errors: known(counts.errors),
            redirects: known(counts.redirects),
            request_bytes: counts.request_bytes,
            reply_bytes: if counts.reply_bytes > 0 { Some(counts.reply_bytes) } else { known(0) },
            bytes_share: share(counts.bytes(), self.whole[1]),
            largest_reply_bytes: known(usage.largest_reply),
            time_us: latency_us.as_ref().map(|_| counts.time_us),
            time_share: latency_us.as_ref().map(|_| share(counts.time_us, self.whole[2])),
            server_time: self.server_time(counts.known_server_ns(), counts.metered),
            latency_us,
            counts: *counts,
        }
    }
}

impl Figures {
    /// Of the reads that can miss; none if there were none.
    pub fn miss_rate(&self) -> Option<f64> {
        let (hits, misses) = (self.hits?, self.misses?);
        (hits + misses > 0).then(|| share(misses, hits + misses))
    }
}

impl Spread {
    pub fn of<const DIGITS: u8>(distribution: &Distribution<DIGITS>) -> Option<Spread> {
        let [p50, p90, p99, p999] = distribution.quantiles([0.5, 0.9, 0.99, 0.999])?;
        let bound = |&(value, _): &(u64, u64)| (value + 1).next_power_of_two();
        let values = distribution.values();
        let bins = values.chunk_by(|a, b| bound(a) == bound(b));
        let histogram = bins.map(|bin| (bound(&bin[0]), bin.iter().map(|(_, times)| times).sum())).collect();
        Some(Spread { count: distribution.count(), p50, p90, p99, p999, max: distribution.max(), histogram })
    }

    /// The histogram with its empty bins, between two bounds.
    pub fn bins(&self, low: u64, high: u64) -> impl Iterator<Item = (u64, u64)> {
        let count = |bound| self.histogram.iter().find(|bin| bin.0 == bound).map_or(0, |bin| bin.1);
        (low.ilog2()..=high.ilog2()).map(move |power| (1 << power, count(1 << power)))
    }

    /// The bounds of the first and the last bin.
    pub fn range(&self) -> (u64, u64) {
        (self.histogram[0].0, self.histogram[self.histogram.len() - 1].0)
    }
}
