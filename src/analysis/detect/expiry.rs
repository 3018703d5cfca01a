//! `synchronized-expiry`: many keys of a pattern will expire together.

use super::detector::Detector;
use super::finding::{Context, Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{EXPIRING_KEYS, EXPIRY_FACTOR, EXPIRY_LEVELS, JITTER, SHORTEST_TTL_MS};
use super::window::{Senders, Span, Window};
use crate::analysis::stats::{Access, Chunk, Names, PatternId};
use crate::analysis::summary::{Distinct, Merge};
use crate::time::{Instant, Nanos, SECOND, rfc3339, seconds};
use crate::units::{self, count, rate};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Seconds of expiry that are followed in a window, and those that a pattern keeps.
const MOST_OPEN: usize = 8192;
const SECONDS_KEPT: usize = 32;
/// So many keys of a second are listed, and the rest go into a sketch.
const LISTED: usize = 16;

#[derive(Default)]
pub struct Expiries {
    /// By the epoch of pattern ids, the pattern and the second of expiry.
    seconds: HashMap<(u64, PatternId, i64), Open>,
    writes: HashMap<(u64, PatternId), (Arc<str>, u64)>,
}

#[derive(Default)]
struct Open {
    writes: u64,
    written: Span,
    /// Most seconds get a few keys, and need no sketch.
    listed: Vec<u64>,
    many: Option<Box<(Distinct, Senders)>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Second {
    keys: Distinct,
    writes: u64,
    written: Option<(Nanos, Nanos)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deadlines {
    /// All writes of the pattern that set a TTL.
    writes: u64,
    /// The seconds in which most keys expire.
    seconds: BTreeMap<i64, Second>,
}

/// A run of seconds around the busiest one.
pub struct Spike {
    first_second: i64,
    seconds: i64,
    keys: u64,
    peak: u64,
    writes: u64,
    pub written: (Nanos, Nanos),
}

impl Merge for Second {
    fn absorb(&mut self, other: &Second) {
        self.keys.add_all(&other.keys);
        self.writes += other.writes;
        self.written = self.written.into_iter().chain(other.written).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Merge for Deadlines {
    fn absorb(&mut self, other: &Deadlines) {
        self.writes += other.writes;
        self.seconds.absorb(&other.seconds);
        while self.seconds.len() > SECONDS_KEPT
            && let Some((&least, _)) = self.seconds.iter().min_by_key(|(_, second)| second.writes)
        {
            self.seconds.remove(&least);
        }
    }
}

impl Detector for Expiries {
    fn observe(&mut self, counted: &Chunk, _: &Window) {
        for access in counted.accesses {
            if let Some(ttl @ SHORTEST_TTL_MS..) = access.exchange.request.ttl_ms()
                && !access.mark.class.is_error()
            {
                self.add(access, ttl, counted.names);
            }
        }
    }

    fn close(&mut self, window: &Window, _: Names, found: &mut Incidents) {
        let mut open: Vec<_> = self.seconds.drain().collect();
        open.sort_unstable_by_key(|&((epoch, pattern, second), ref open)| {
            (epoch, pattern, std::cmp::Reverse(open.writes), second)
        });
        for seconds in open.chunk_by(|a, b| (a.0.0, a.0.1) == (b.0.0, b.0.1)) {
            let (name, writes) = &self.writes[&(seconds[0].0.0, seconds[0].0.1)];
            let mut deadlines = Deadlines { writes: *writes, ..Deadlines::default() };
            let mut clients = BTreeMap::new();
            for ((.., second), open) in seconds.iter().take(4) {
                let mut keys = open.many.as_ref().map_or_else(Distinct::default, |many| many.0.clone());
                open.listed.iter().for_each(|&hash| keys.add(hash));
                keys.is_estimate = true;
                deadlines.seconds.insert(
                    *second,
                    Second { keys, writes: open.writes, written: Some((open.written.0, open.written.1)) },
                );
                open.many
                    .iter()
                    .filter(|_| open.writes >= EXPIRING_KEYS / 5)
                    .for_each(|many| clients.absorb(&many.1.counts()));
            }
            let incident = Incident::new(
                Kind::SynchronizedExpiry,
                &**name,
                window,
                seconds[0].1.written,
                seconds[0].1.writes,
                Evidence::Expiry(deadlines),
            );
            found.add(Incident { clients, ..incident });
        }
        self.writes.clear();
    }
}

impl Expiries {
    fn add(&mut self, access: &Access, ttl_ms: u64, names: Names) {
        let time = access.exchange.request.time;
        let epoch = names.pattern_epoch();
        let pattern = access.facts.pattern;
        let place = (epoch, pattern, (time / 1_000_000).saturating_add_unsigned(ttl_ms.min(1 << 40)) / 1000);
        self.writes.entry((epoch, pattern)).or_insert_with(|| (names.pattern(pattern).clone(), 0)).1 += 1;
        if self.seconds.len() >= MOST_OPEN && !self.seconds.contains_key(&place) {
            // Jittered keys fill the table, and are no spike.
            self.seconds.retain(|_, open| open.many.is_some());
        }
        if self.seconds.len() < MOST_OPEN || self.seconds.contains_key(&place) {
            let open = self.seconds.entry(place).or_default();
            let hash = xxhash_rust::xxh3::xxh3_64(access.name);
            open.writes += 1;
            open.written.add(time);
            if open.listed.len() < LISTED {
                return open.listed.push(hash);
            }
            let (keys, senders) = &mut **open.many.get_or_insert_default();
            keys.add(hash);
            senders.add(access.exchange.link.client.host);
        }
    }
}

impl Deadlines {
    pub(super) fn conceal(&mut self, register_order: &[u16]) {
        self.seconds.values_mut().for_each(|second| second.keys.reorder(register_order));
    }

    pub fn spike(&self) -> Option<Spike> {
        let (&busiest, peak) =
            self.seconds.iter().map(|(at, second)| (at, second.keys.count())).max_by_key(|&(_, keys)| keys)?;
        let is_part = |at: &i64| {
            self.seconds.get(at).is_some_and(|second| second.keys.count() as f64 * EXPIRY_FACTOR >= peak as f64)
        };
        let (first, last) = ((0..=busiest).rev().take_while(is_part).last()?, (busiest..).take_while(is_part).last()?);
        let mut all = Second::default();
        self.seconds.range(first..=last).for_each(|(_, second)| all.absorb(second));
        Some(Spike {
            first_second: first,
            seconds: last - first + 1,
            keys: all.keys.count(),
            peak,
            writes: all.writes,
            written: all.written?,
        })
    }

    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let spike = self.spike().filter(|spike| spike.keys >= EXPIRING_KEYS && 2 * spike.peak >= EXPIRING_KEYS)?;
        let writing = seconds(spike.written.1 - spike.written.0);
        let outside = context.summary.duration() - writing;
        let usual_writes = self.writes.saturating_sub(spike.writes) as f64;
        // Either one deadline gathers keys that were written over a longer time, or a batch wrote far more than usual.
        let is_deadline = writing >= 2.0 && writing >= 2.0 * spike.seconds as f64;
        let is_batch =
            outside >= (1.5 * writing).max(1.0) && spike.peak as f64 >= EXPIRY_FACTOR * usual_writes / outside;
        if !(is_deadline || is_batch) {
            return None;
        }
        let expiry = spike.first_second.saturating_mul(SECOND);
        let ttl = (seconds(expiry - spike.written.1) + 0.5).round().max(1.0);
        let spread = (JITTER * ttl).round().max(10.0 * spike.seconds as f64);
        Some(Verdict {
            measure: spike.peak as f64,
            levels: EXPIRY_LEVELS,
            evidence: format!(
                "About {} keys (±10%) will expire within {} s of {} UTC, {} after they were written.",
                count(spike.keys),
                spike.seconds,
                rfc3339(expiry)[..19].replace('T', " "),
                units::seconds(ttl)
            ),
            remedy: format!(
                "Add a random 0 to {spread} s to each TTL: the peak falls from {} to about {}.",
                rate(spike.peak as f64),
                rate(spike.keys as f64 / spread)
            ),
            figures: json!({"keys": spike.keys, "expires_at": Instant(expiry), "within_s": spike.seconds, "peak_rate": spike.peak, "ttl_s": ttl}),
            prediction: json!({"jitter_s": spread, "peak_rate_with_jitter": spike.keys as f64 / spread}),
            options: option("key", &incident.subject),
        })
    }
}
