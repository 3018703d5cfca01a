//! `synchronized-expiry`: many keys of a pattern will expire together.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{Figure, KeySet};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::{Access, Chunk, PatternName, ServerId};
use crate::analysis::summary::{Distinct, Merge};
use crate::analysis::window::{Senders, Window};
use crate::decode::command::Purpose;
use crate::time::{Instant, MILLISECOND, Nanos, SECOND, Span, rfc3339, seconds};
use crate::units::{self, count, rate};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

const KIND: &str = "synchronized-expiry";
/// All writes of the pattern that set a TTL. The key sets are those that expire in each second.
const TTL_WRITES: Figure = Figure::Sum("writes");
/// Those that were followed, and those of them whose key was then deleted or lost its TTL.
const FOLLOWED: Figure = Figure::Sum("followed");
const REMOVED: Figure = Figure::Sum("removed");

/// Keys that expire in one second, and how many times the pattern's usual flow that must be.
const EXPIRING_KEYS: u64 = 500;
const EXPIRY_FACTOR: f64 = 5.0;
/// Locks and rate limits are meant to go quickly, and nothing refills them.
const SHORTEST_TTL_MS: u64 = 5000;
/// The jitter that is advised, as a share of the TTL.
const JITTER: f64 = 0.2;
/// Keys in a second. The harm is yet to come, and is sure only where removing them takes the server itself a while.
const EXPIRY_LEVELS: Levels = [100_000.0, f64::INFINITY];
/// So many keys are followed, each for at least so long, to see whether they go before their time.
const FOLLOWED_KEYS: usize = 8192;
const FOLLOWED_FOR: Nanos = 30 * SECOND;
/// Seconds of expiry that are followed in a window, and those of a pattern that are noted.
const MOST_OPEN: usize = 8192;
const SECONDS_NOTED: usize = 4;
/// So many keys of a second are listed, and the rest go into a sketch.
const LISTED: usize = 16;

#[derive(Default)]
pub struct Expiries {
    /// By the second of expiry.
    deadlines: HashMap<(Source, i64), Deadline>,
    writes: HashMap<Source, Writes>,
    /// The identity of a key, and when it got its TTL.
    followed: Vec<(u32, Nanos)>,
}

#[derive(Default)]
struct Writes {
    pattern: Arc<str>,
    count: u64,
    followed: u64,
    removed: u64,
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
        for access in chunk.accesses.iter().filter(|access| access.writes()) {
            match access.exchange.request.ttl_ms() {
                _ if access.is_error() || access.is_vain() || access.is_miss() => {}
                Some(ttl @ SHORTEST_TTL_MS..) => self.add(access, ttl, chunk.pattern(access)),
                _ => self.check_for_removal(access, chunk),
            }
        }
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let mut deadlines: Vec<_> = self.deadlines.drain().map(|((source, second), it)| (source, second, it)).collect();
        deadlines.sort_unstable_by_key(|(source, second, it)| (*source, std::cmp::Reverse(it.writes), *second));
        let mut patterns: Vec<_> = self.writes.drain().collect();
        patterns.sort_unstable_by_key(|(source, _)| *source);
        let note = |(source, writes): (Source, Writes)| {
            let own = deadlines[deadlines.partition_point(|it| it.0 < source)..].iter().take_while(|it| it.0 == source);
            let (span, most) = own.clone().next().map_or(Default::default(), |(.., it)| (it.written, it.writes));
            let incident = Incident::new(KIND, Subject::Pattern(writes.pattern.to_string()), window, span, most)
                .with(TTL_WRITES, writes.count)
                .with(FOLLOWED, writes.followed)
                .with(REMOVED, writes.removed);
            own.take(SECONDS_NOTED).fold(incident, |incident, (_, second, it)| {
                let many = it.many.iter().filter(|_| it.writes as f64 * EXPIRY_FACTOR >= most as f64);
                incident.with_keys(*second, it.key_set()).by(many.flat_map(|many| many.1.counts()))
            })
        };
        patterns.into_iter().map(note).collect()
    }

    fn span(&self, incident: &Incident) -> Span {
        Spike::of(incident).map_or(incident.span, |spike| spike.written)
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        other.kind == "write-burst" && own.subject == other.subject
    }

    fn gauge(&self) -> Gauge {
        Gauge::Own("its peak of expiry", |summary, incidents, pattern| {
            let mut own =
                incidents.of_kind(KIND).filter(|it| summary.rules.refold(it.subject.name()) == pattern.name());
            let Some(mut all) = own.next().cloned() else {
                let has_no_ttl = summary.patterns.get(pattern.name()).is_none_or(|it| it.stored_with_ttl == 0);
                return has_no_ttl.then(|| "none".into());
            };
            own.for_each(|other| all.absorb(other));
            peak_in_words(&all)
        })
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [writes] = context.needed(incident, [TTL_WRITES])?;
        let [followed, removed] = incident.evidence.figures([FOLLOWED, REMOVED]).unwrap_or_default();
        let left = |keys: u64| (keys as f64 * (1.0 - units::share(removed, followed))).round() as u64;
        let spike = Spike::of(incident).map(|it| Spike { keys: left(it.keys), peak: left(it.peak), ..it });
        let spike = spike.filter(|spike| spike.keys >= EXPIRING_KEYS && 2 * spike.peak >= EXPIRING_KEYS)?;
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
            severity: Severity::of(spike.peak as f64, EXPIRY_LEVELS),
            evidence: format!(
                "About {} keys (±10%) will expire within {} s of {} UTC, {} after they were written.",
                count(spike.keys),
                spike.seconds,
                rfc3339(expiry)[..19].replace('T', " "),
                units::seconds(ttl)
            ),
            remedy: format!(
                "If they may live a little longer, add a random 0 to {spread} s to each TTL: the peak falls from {} to about {}.",
                rate(spike.peak as f64),
                rate(spike.keys as f64 / spread)
            ),
            actions: vec![Action::Jitter],
            figures: json!({"keys": spike.keys, "expires_at": Instant(expiry), "within_s": spike.seconds, "peak_rate": spike.peak, "ttl_s": ttl}),
            prediction: json!({"jitter_s": spread, "peak_rate_with_jitter": spike.keys as f64 / spread}),
            ..Verdict::default()
        })
    }
}

/// Only the fullest seconds of each window are noted. Where the others could matter, there is only a bound.
fn peak_in_words(incident: &Incident) -> Option<String> {
    let [writes] = incident.evidence.figures([TTL_WRITES])?;
    let noted: u64 = incident.evidence.key_sets.values().map(|set| set.uses).sum();
    let least = Spike::of(incident)?.peak;
    let most = incident.amount.min(least + writes.saturating_sub(noted));
    Some(if 10 * most <= 11 * least {
        format!("~{}", rate(least as f64))
    } else {
        format!("at most {}", rate(most as f64))
    })
}

impl Expiries {
    fn writes_of(&mut self, access: &Access, pattern: &PatternName) -> &mut Writes {
        let new = || Writes { pattern: pattern.text.clone(), ..Writes::default() };
        self.writes.entry((pattern.hash, access.server)).or_insert_with(new)
    }

    /// A script is how a lock is released.
    #[inline]
    fn check_for_removal(&mut self, access: &Access, chunk: &Chunk) {
        let request = &access.exchange.request;
        if let Some(followed) = self.followed.get_mut(access.identity() as usize % FOLLOWED_KEYS)
            && followed.0 == access.identity()
            && (request.stores()
                || matches!(request.purpose(), Purpose::Delete | Purpose::Script | Purpose::Expire)
                || request.command.name == "PERSIST")
        {
            *followed = (0, 0);
            self.writes_of(access, chunk.pattern(access)).removed += 1;
        }
    }

    fn add(&mut self, access: &Access, ttl_ms: u64, pattern: &PatternName) {
        let source = (pattern.hash, access.server);
        let place = (source, (access.time() / MILLISECOND).saturating_add_unsigned(ttl_ms.min(1 << 40)) / 1000);
        self.followed.resize(FOLLOWED_KEYS, (0, 0));
        let followed = &mut self.followed[access.identity() as usize % FOLLOWED_KEYS];
        let is_new = access.time() - followed.1 >= FOLLOWED_FOR;
        *followed = if is_new { (access.identity(), access.time()) } else { *followed };
        let writes = self.writes_of(access, pattern);
        writes.count += 1;
        writes.followed += u64::from(is_new);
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
    use crate::analysis::detect::testing::{findings_in, only_finding, relief};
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
    fn a_ttl_that_was_never_set_or_whose_key_is_gone_does_not_count() {
        let findings = |calls: &[(i64, &str, &str)]| {
            let mut scene = Scene::with_background(6000, 400);
            for (id, (delay, line, reply)) in (0..900).flat_map(|id| calls.iter().map(move |call| (id, call))) {
                scene.call(1000 + id / 3 + delay, Conn::from(2), &line.replace('#', &format!("k:{id}")), reply);
            }
            findings_in(scene).contains(&"synchronized-expiry k:*".into())
        };
        let set = (1, "SET # v EX 60", "+OK\r\n");
        assert!(findings(&[(0, "DEL #", ":1\r\n"), set]) && findings(&[(0, "MSETEX 1 # v EX 60", ":1\r\n")]));
        assert!(!findings(&[set, (2000, "DEL #", ":1\r\n")]) && !findings(&[set, (2, "FCALL unlock 1 #", ":1\r\n")]));
        assert!(!findings(&[(0, "EXPIRE # 60", ":0\r\n")]) && !findings(&[(0, "SET # v NX EX 60", "_\r\n")]));
    }

    #[test]
    fn a_shared_deadline_is_found_and_a_fixed_ttl_at_a_steady_rate_is_not() {
        only_finding(writing(200, |_| "EXAT 1700003600".into()), "synchronized-expiry price:*");
        assert_eq!(findings_in(writing(200, |_| "EX 3600".into())), [""; 0]);
    }

    #[test]
    fn a_diff_gives_the_peak_that_jitter_leaves() {
        let batch = || writing(3000, |_| "EX 600".into());
        let jittered = relief(batch(), writing(3000, |id| format!("EX {}", 600 + id % 120)));
        assert_eq!(jittered, "its peak of expiry ~900/s → ~8/s");
        assert!(relief(batch(), writing(200, |_| "EX 600".into())).ends_with("→ ~200/s"));
        assert!(relief(batch(), writing(200, |_| "KEEPTTL".into())).ends_with("→ none"));
        // The true peak is 8. Each of five windows notes only its own fullest seconds.
        assert!(relief(batch(), writing(200, |id| format!("EX {}", 600 + id % 120))).contains("→ at most"));
    }
}
