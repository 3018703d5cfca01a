//! `synchronized-expiry`: many keys of a pattern will expire together.

use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict, option};
use crate::analysis::detect::evidence::{Figure, KeySet};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::{Access, Chunk, PatternName, ServerId};
use crate::analysis::summary::{Distinct, Merge};
use crate::analysis::window::{Senders, Window};
use crate::time::{Instant, MILLISECOND, SECOND, Span, rfc3339, seconds};
use crate::units::{self, count, rate};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

const KIND: &str = "synchronized-expiry";
/// All writes of the pattern that set a TTL. The key sets are those that expire in each second.
const TTL_WRITES: Figure = Figure::Sum("writes");

/// Keys that expire in one second, and how many times the pattern's usual flow that must be.
const EXPIRING_KEYS: u64 = 500;
const EXPIRY_FACTOR: f64 = 5.0;
/// Locks and rate limits are meant to go quickly, and nothing refills them.
const SHORTEST_TTL_MS: u64 = 5000;
/// The jitter that is advised, as a share of the TTL.
const JITTER: f64 = 0.2;
const EXPIRY_LEVELS: Levels = [1000.0, 100_000.0];
/// Seconds of expiry that are followed in a window, and those of a pattern that are noted.
const MOST_OPEN: usize = 8192;
const SECONDS_NOTED: usize = 4;
/// So many keys of a second are listed, and the rest go into a sketch.
const LISTED: usize = 16;

#[derive(Default)]
pub struct Expiries {
    /// By the second of expiry.
    deadlines: HashMap<(Source, i64), Deadline>,
    writes: HashMap<Source, (Arc<str>, u64)>,
}

/// The hash of a pattern, and a server. What is noted of each server adds up, however they were captured.
type Source = (u64, ServerId);

#[derive(Default)]
struct Deadline {
    writes: u64,
    written: Span,
    /// Most seconds get a few keys, and need no sketch.
    listed: Vec<u64>,
    many: Option<Box<(Distinct, Senders)>>,
}

/// A run of seconds around the busiest one.
struct Spike {
    first_second: i64,
    seconds: i64,
    keys: u64,
    peak: u64,
    writes: u64,
    written: Span,
}

impl Detector for Expiries {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn observe(&mut self, chunk: &Chunk) {
        for access in chunk.accesses {
            if let Some(ttl @ SHORTEST_TTL_MS..) = access.exchange.request.ttl_ms()
                && !access.is_error()
            {
                self.add(access, ttl, chunk.pattern(access));
            }
        }
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let mut deadlines: Vec<_> =
            self.deadlines.drain().map(|((pattern, second), it)| (pattern, second, it)).collect();
        deadlines.sort_unstable_by_key(|(pattern, second, it)| (*pattern, std::cmp::Reverse(it.writes), *second));
        let patterns = std::mem::take(&mut self.writes);
        let note = |deadlines: &[(Source, i64, Deadline)]| {
            let (pattern, _, busiest) = &deadlines[0];
            let (name, writes) = &patterns[pattern];
            let incident =
                Incident::new(KIND, Subject::Pattern(name.to_string()), window, busiest.written, busiest.writes);
            deadlines.iter().take(SECONDS_NOTED).fold(
                incident.with(TTL_WRITES, *writes),
                |incident, (_, second, it)| {
                    let senders = it
                        .many
                        .iter()
                        .filter(|_| it.writes as f64 * EXPIRY_FACTOR >= busiest.writes as f64)
                        .flat_map(|many| many.1.counts());
                    incident.with_keys(*second, it.key_set()).by(senders)
                },
            )
        };
        deadlines.chunk_by(|a, b| a.0 == b.0).map(note).collect()
    }

    fn span(&self, incident: &Incident) -> Span {
        Spike::of(incident).map_or(incident.span, |spike| spike.written)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [writes] = context.needed(incident, [TTL_WRITES])?;
        let spike =
            Spike::of(incident).filter(|spike| spike.keys >= EXPIRING_KEYS && 2 * spike.peak >= EXPIRING_KEYS)?;
        let writing = spike.written.seconds();
        let outside = context.summary.duration() - writing;
        let usual_writes = writes.saturating_sub(spike.writes) as f64;
        // Either one deadline gathers keys that were written over a longer time, or a batch wrote far more than usual.
        let is_deadline = writing >= 2.0 && writing >= 2.0 * spike.seconds as f64;
        let is_batch =
            outside >= (1.5 * writing).max(1.0) && spike.peak as f64 >= EXPIRY_FACTOR * usual_writes / outside;
        if !(is_deadline || is_batch) {
            return None;
        }
        let expiry = spike.first_second.saturating_mul(SECOND);
        let ttl = (seconds(expiry - spike.written.end) + 0.5).round().max(1.0);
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

impl Expiries {
    fn add(&mut self, access: &Access, ttl_ms: u64, pattern: &PatternName) {
        let source = (pattern.hash, access.server);
        let place = (source, (access.time() / MILLISECOND).saturating_add_unsigned(ttl_ms.min(1 << 40)) / 1000);
        self.writes.entry(source).or_insert_with(|| (pattern.text.clone(), 0)).1 += 1;
        if self.deadlines.len() >= MOST_OPEN && !self.deadlines.contains_key(&place) {
            // Jittered keys fill the table, and are no spike.
            self.deadlines.retain(|_, deadline| deadline.many.is_some());
        }
        if self.deadlines.len() < MOST_OPEN || self.deadlines.contains_key(&place) {
            self.deadlines.entry(place).or_default().add(access);
        }
    }
}

impl Deadline {
    fn add(&mut self, access: &Access) {
        let hash = xxhash_rust::xxh3::xxh3_64(access.name);
        self.writes += 1;
        self.written.add(access.time());
        if self.listed.len() < LISTED {
            return self.listed.push(hash);
        }
        let (keys, senders) = &mut **self.many.get_or_insert_default();
        keys.add(hash);
        senders.add(access.host());
    }

    fn key_set(&self) -> KeySet {
        let mut keys = Distinct::estimate();
        self.many.iter().for_each(|many| keys.add_all(&many.0));
        self.listed.iter().for_each(|&hash| keys.add(hash));
        KeySet { keys, uses: self.writes, span: self.written }
    }
}

impl Spike {
    fn of(incident: &Incident) -> Option<Spike> {
        let seconds = &incident.evidence.key_sets;
        let (&busiest, peak) = seconds.iter().map(|(at, set)| (at, set.keys.count())).max_by_key(|&(_, keys)| keys)?;
        let is_part =
            |at: &i64| seconds.get(at).is_some_and(|set| set.keys.count() as f64 * EXPIRY_FACTOR >= peak as f64);
        let (first, last) = ((0..=busiest).rev().take_while(is_part).last()?, (busiest..).take_while(is_part).last()?);
        let mut all = KeySet::default();
        seconds.range(first..=last).for_each(|(_, set)| all.absorb(set));
        let seconds = last - first + 1;
        Some(Spike { first_second: first, seconds, keys: all.keys.count(), peak, writes: all.uses, written: all.span })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// 900 keys are written `per_second`, from one second into six.
    fn writing(per_second: i64, expiry: impl Fn(i64) -> String) -> Scene {
        let mut scene = Scene::with_background(6000, 400);
        for id in 0..900 {
            scene.call(
                1000 + id * 1000 / per_second,
                Conn::from(2),
                &format!("SET price:{id} v {}", expiry(id)),
                "+OK\r\n",
            );
        }
        scene
    }

    #[test]
    fn a_batch_with_one_ttl_is_found_and_one_with_jitter_or_a_short_ttl_is_not() {
        let found = only_finding(writing(3000, |_| "EX 600".into()), "synchronized-expiry price:*");
        assert!(found["figures"]["keys"].as_u64().unwrap().abs_diff(900) < 90 && found["figures"]["ttl_s"] == 600.0);
        assert!(found["prediction"]["jitter_s"] == 120.0 && found["clients"][0] == "10.0.1.2");
        assert_eq!(findings_in(writing(3000, |id| format!("EX {}", 600 + id % 120))), [""; 0]);
        assert_eq!(findings_in(writing(3000, |_| "EX 4".into())), [""; 0]);
    }

    #[test]
    fn a_shared_deadline_is_found_and_a_fixed_ttl_at_a_steady_rate_is_not() {
        only_finding(writing(200, |_| "EXAT 1700003600".into()), "synchronized-expiry price:*");
        assert_eq!(findings_in(writing(200, |_| "EX 3600".into())), [""; 0]);
    }
}
