//! `miss-rise`: the share of a pattern's reads that miss jumps above what it was.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{CLIENTS, PATTERNS, SERVERS};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::summary::Series;
use crate::analysis::window::PatternUses;
use crate::analysis::window::Window;
use crate::time::{SECOND, Span};
use crate::units::{clock, count, percent, rate, share, some_of};
use serde_json::json;

const KIND: &str = "miss-rise";
/// Beside the incident's course, which is of the reads that hit or missed.
const MISSES: &str = "misses";
const WRITES: &str = "writes";

/// It takes so many reads to show what is usual, and a rise by so many points and misses.
const USUAL_READS: u64 = 100;
const RISE: f64 = 0.15;
const EXTRA_MISSES: f64 = 50.0;
const SIGMAS: f64 = 5.0;
/// Extra misses a second, each of which is work for what stands behind the cache. They must last this long.
const MISS_LEVELS: Levels = [50.0, 5000.0];
const LASTING_SECONDS: f64 = 1.5;
/// The misses of fewer keys are one expiry, or a stampede.
const LEAST_KEYS: u64 = 8;
const STEPS: i64 = 256;
const PATTERNS_NOTED: usize = 32;

pub struct MissRises;

#[derive(Clone, Copy, Default)]
struct Stretch {
    span: Span,
    reads: u64,
    misses: u64,
    writes: u64,
}

/// The steps in which misses were high, and the calm ones before them.
#[derive(Clone, Copy)]
struct Rise {
    usual: Stretch,
    high: Stretch,
}

impl Detector for MissRises {
    fn kind(&self) -> &'static str {
        KIND
    }

    /// Only the whole capture shows a rise, so this notes the course of each pattern and server.
    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let course = |amount| {
            let mut course = Series::new(SECOND, STEPS);
            *course.at(window.second) = amount;
            course
        };
        let note = |subject, uses: &[&PatternUses]| {
            let sum = |figure: fn(&PatternUses) -> u64| uses.iter().map(|uses| figure(uses)).sum();
            let reads = sum(|it| it.hits + it.misses);
            let senders = uses.iter().take(PATTERNS_NOTED).flat_map(|uses| uses.reads.senders.counts());
            let mut incident = Incident::new(KIND, subject, window, window.span, reads).by(senders);
            incident.evidence.course = course(reads);
            incident.evidence.parts =
                [(MISSES.into(), course(sum(|it| it.misses))), (WRITES.into(), course(sum(|it| it.writes.count)))]
                    .into();
            incident
        };
        let mut patterns: Vec<_> = window.patterns.iter().filter(|uses| uses.hits + uses.misses > 0).collect();
        patterns.sort_by_key(|uses| (uses.server, std::cmp::Reverse(uses.hits + uses.misses)));
        let mut incidents = Vec::new();
        for patterns in patterns.chunk_by(|a, b| a.server == b.server) {
            let server = &window.server(patterns[0].server).name;
            let missed =
                patterns.iter().take(PATTERNS_NOTED).map(|it| (Subject::Pattern(it.pattern.to_string()), it.misses));
            incidents.push(note(Subject::Server(server.clone()), patterns).on(server).listing(PATTERNS, missed));
            let busiest = patterns.iter().take(PATTERNS_NOTED);
            incidents.extend(busiest.map(|uses| {
                note(Subject::Pattern(uses.pattern.to_string()), &[uses])
                    .listing(SERVERS, [(Subject::Server(server.clone()), uses.misses)])
            }));
        }
        incidents
    }

    fn span(&self, incident: &Incident) -> Span {
        Rise::of(incident).map_or(incident.span, |rise| rise.high.span)
    }

    /// Patterns that start to miss together have lost their keys together.
    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        let is_refill = matches!(other.kind, "write-burst" | "synchronized-expiry") && own.subject == other.subject;
        is_refill || other.kind == KIND && (own.start.0 - other.start.0).abs() <= SECOND
    }

    fn gauge(&self) -> Gauge {
        Gauge::Misses
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let rise @ Rise { usual, high } = Rise::of(incident)?;
        // A server stands for keys that fall into many patterns, or into new ones.
        let is_of_server = incident.server.is_some();
        let shows_it = |it: &Incident| has_many_keys(it, context) && Rise::of(it).is_some();
        let is_its_own = match is_of_server {
            true => !context.incidents.of_kind(KIND).any(shows_it),
            false => has_many_keys(incident, context),
        };
        let seconds = context.summary.spans.within(high.span).seconds().max(0.001);
        let extra_rate = rise.extra_misses() / seconds;
        let extra_writes = high.writes as f64 - share(usual.writes, usual.reads) * high.reads as f64;
        let filled = (extra_writes / rise.extra_misses()).clamp(0.0, 1.0);
        let (fate, remedy, action) = match filled >= 0.5 {
            true => (
                "Writes rose with them, so the keys exist and were lost, or are new",
                "In INFO stats, a rising evicted_keys calls for more memory, and expired_keys for longer or spread TTLs. \
                 Otherwise look for a restart, a flush, or a release that changed the keys' names.",
                Action::Reconfigure,
            ),
            false => (
                "Hardly any are then written, so they are ids that do not exist, or data that cannot be made again",
                "If evicted_keys in INFO stats is rising, data is being lost, and the server needs more memory. Otherwise \
                 find who asks for these ids, and turn them away earlier.",
                Action::Throttle,
            ),
        };
        let most =
            context.pattern(incident).map_or(String::new(), |it| format!(" The pattern with the most misses is {it}."));
        let others = Rise::all(incident).into_iter().map(|it| it.high.span.start).filter(|&it| it != high.span.start);
        let others: Vec<_> = others.map(|start| clock(start)[..8].to_owned()).collect();
        let again =
            if others.is_empty() { String::new() } else { format!(" They also rose at {}.", some_of(others, 3)) };
        // The rise is known only to the second.
        let change = super::errors::last_intervention(incident, high.span.start + SECOND, &["CONFIG SET"], context);
        let change = change.and_then(|(it, time)| Some((it.evidence.first(CLIENTS)?, clock(time))));
        let change = change.map_or(String::new(), |(host, time)| format!(" {host} ran CONFIG SET at {time}."));
        // One key that is never there can raise a server's misses, and costs nothing.
        let is_harm = seconds >= LASTING_SECONDS && (!is_of_server || filled >= 0.5);
        is_its_own.then(|| Verdict {
            severity: if is_harm { Severity::of(extra_rate, MISS_LEVELS) } else { Severity::Notice },
            evidence: format!(
                "Its misses rose from {} to {} at {}: {} more than usual ({}). {fate}.{change}{most}{again}",
                percent(usual.share()),
                percent(high.share()),
                &clock(high.span.start)[..8],
                count(rise.extra_misses() as u64),
                rate(extra_rate)
            ),
            remedy: remedy.into(),
            actions: vec![action],
            figures: json!({"usual_miss_rate": usual.share(), "miss_rate": high.share(), "extra_misses_per_second": extra_rate, "filled_share": filled}),
            ..Verdict::default()
        })
    }
}

fn has_many_keys(incident: &Incident, context: &Context) -> bool {
    let pattern = context.summary.patterns.get(incident.subject.name()).filter(|_| incident.server.is_none());
    pattern.is_some_and(|pattern| pattern.keys.count() >= LEAST_KEYS)
}

impl Stretch {
    fn add(&mut self, other: Stretch) {
        self.span.join(other.span);
        self.reads += other.reads;
        self.misses += other.misses;
        self.writes += other.writes;
    }

    fn share(self) -> f64 {
        share(self.misses, self.reads)
    }
}

impl Rise {
    /// The one with the most extra misses.
    fn of(incident: &Incident) -> Option<Rise> {
        Rise::all(incident).into_iter().max_by(|a, b| a.extra_misses().total_cmp(&b.extra_misses()))
    }

    fn all(incident: &Incident) -> Vec<Rise> {
        let course = &incident.evidence.course;
        let [misses, writes] =
            [MISSES, WRITES].map(|name| incident.evidence.parts.get(name).map_or(&[][..], Series::buckets));
        let steps = course.buckets().iter().zip(misses).zip(writes).map(|((&(start, reads), misses), writes)| {
            let span =
                Span { start: start.max(incident.span.start), end: (start + course.width()).min(incident.span.end) };
            Stretch { span, reads, misses: misses.1.min(reads), writes: writes.1 }
        });
        let mut usual = Stretch::default();
        let mut rises = Vec::<Rise>::new();
        let mut is_high = false;
        for step in steps {
            let above = step.share() - usual.share();
            let goes_on = is_high && above >= RISE / 2.0;
            is_high = goes_on || usual.reads >= USUAL_READS && above >= RISE;
            match rises.last_mut() {
                Some(rise) if goes_on => rise.high.add(step),
                _ if is_high => rises.push(Rise { usual, high: step }),
                _ => usual.add(step),
            }
        }
        rises.into_iter().filter(Rise::is_real).collect()
    }

    fn extra_misses(&self) -> f64 {
        (self.high.share() - self.usual.share()) * self.high.reads as f64
    }

    fn is_real(&self) -> bool {
        let Rise { usual, high } = self;
        let pooled = share(usual.misses + high.misses, usual.reads + high.reads);
        let noise = (pooled * (1.0 - pooled) * (1.0 / usual.reads as f64 + 1.0 / high.reads as f64)).sqrt();
        high.share() - usual.share() >= RISE.max(SIGMAS * noise) && self.extra_misses() >= EXTRA_MISSES
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// 250 reads a second. So many of a hundred miss in each second, and may be filled.
    fn missing(percents: &[i64], is_filled: bool) -> Scene {
        let mut scene = Scene::default();
        for id in 0..250 * percents.len() as i64 {
            let is_miss = id * 37 % 100 < percents[id as usize / 250];
            scene.call(4 * id, Conn::from(1), &format!("GET item:{id}"), if is_miss { "_\r\n" } else { "$1\r\nv\r\n" });
            if is_miss && is_filled {
                scene.call(4 * id + 1, Conn::from(1), &format!("SET item:{id} v"), "+OK\r\n");
            }
        }
        scene
    }

    #[test]
    fn a_change_of_settings_is_named_only_if_it_came_just_before() {
        let names_it = |millis| {
            let mut scene = missing(&[2, 2, 2, 40, 40, 40, 40], true);
            scene.call(millis, Conn::from(9), "CONFIG SET maxmemory 1", "+OK\r\n");
            only_finding(scene, "miss-rise item:*")["evidence"].as_str().unwrap().contains("10.0.1.9 ran CONFIG SET")
        };
        assert_eq!([2900, 6000].map(names_it), [true, false]);
    }

    #[test]
    fn a_jump_is_found_with_its_time_and_whether_the_keys_are_filled() {
        for (is_filled, filled_share) in [(true, 1.0), (false, 0.0)] {
            let found = only_finding(missing(&[2, 2, 2, 40, 40, 40, 2], is_filled), "miss-rise item:*");
            let figure = |name: &str| found["figures"][name].as_f64().unwrap();
            assert!(
                (figure("miss_rate") - 0.4).abs() < 0.01 && (figure("filled_share") - filled_share).abs() < 0.01,
                "{found}"
            );
            assert!(found["severity"] == "warning" && found["start"].as_str().unwrap().contains(":23.0"), "{found}");
        }
        assert_eq!(only_finding(missing(&[2, 2, 40, 2], true), "miss-rise item:*")["severity"], "notice");
    }

    #[test]
    fn keys_under_a_new_name_are_a_rise_on_their_server() {
        let mut scene = Scene::with_background(3000, 250);
        for id in 750..1500 {
            scene.call(4 * id, Conn::from(1), &format!("GET renamed:{id}"), "_\r\n");
            scene.call(4 * id + 1, Conn::from(1), &format!("SET renamed:{id} v"), "+OK\r\n");
        }
        assert_eq!(only_finding(scene, "miss-rise 10.0.0.1:6379")["severity"], "warning");
    }

    #[test]
    fn a_steady_rate_a_cache_that_warms_up_and_a_small_step_are_none() {
        for percents in [[60; 5], [90, 60, 30, 10, 2], [2, 2, 14, 14, 14]] {
            assert_eq!(findings_in(missing(&percents, true)), [""; 0]);
        }
    }
}
