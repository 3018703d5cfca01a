//! `round-trips`: a client reads many keys of a pattern one by one, each after the reply to the last.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detail;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{COMMANDS, Figure};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::strain::Strain;
use crate::analysis::detect::subject::Subject;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::analysis::window::Window;
use crate::decode::Host;
use crate::decode::command::{Command, Purpose};
use crate::time::{MILLISECOND, Nanos, Span};
use crate::units::{count, counted, micros, option, percent, share};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

const KIND: &str = "round-trips";
const RUNS: Figure = Figure::Sum("runs");
const RUN_US: Figure = Figure::Sum("run_us");
/// All reads of the pattern meanwhile.
const READS: Figure = Figure::Sum("reads");

/// A run has so many reads. A longer one is a steady stream, such as a benchmark's.
const RUN_LENGTHS: std::ops::RangeInclusive<u32> = 20..=2000;
/// From a reply to the next request.
const USUAL_GAP: f64 = 2e6;
/// A run ends at a pause of this length, and of this part of its own: a steady stream has hiccups.
const LEAST_PAUSE: Nanos = 10 * MILLISECOND;
const PAUSE_FRACTION: Nanos = 4;
/// A client needs some time to ask again. Of requests that come by chance, some are closer than this part of the usual.
const SHORTEST_GAP_FRACTION: f64 = 5.0;
/// It takes so many runs, with this share of the pattern's reads, to be a habit.
const LEAST_RUNS: u64 = 5;
const LEAST_SHARE: f64 = 0.25;
const LINKS: usize = 512;
const MOST_ENDED: usize = 4096;

pub struct RoundTrips {
    /// The latest reads of a connection, by its id.
    chains: Box<[Chain; LINKS]>,
    /// Those that are long enough, by the same place.
    runs: HashMap<usize, Run>,
    ended: Vec<(Run, Chain)>,
}

#[derive(Clone, Copy, Default)]
struct Chain {
    link: u32,
    length: u32,
    /// A hash of the command and the pattern, and the identity of the latest key.
    sort: u64,
    key: u32,
    /// Reads of the same key as the one before.
    repeats: u32,
    span: Span,
    /// The sum of their logarithms, on which a pause weighs little.
    gaps: f32,
    shortest_gap: Nanos,
    server_ns: u64,
}

struct Run {
    pattern: Arc<str>,
    command: &'static Command,
    server: ServerId,
    host: Host,
}

impl Default for RoundTrips {
    fn default() -> Self {
        RoundTrips { chains: Box::new([Chain::default(); LINKS]), runs: HashMap::new(), ended: Vec::new() }
    }
}

impl Detector for RoundTrips {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn observe(&mut self, chunk: &Chunk) {
        chunk.accesses.iter().filter(|access| access.is_first).for_each(|access| self.follow(access, chunk));
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let is_over = |&place: &usize| !self.chains[place].reaches(window.span.end);
        let mut over: Vec<_> = self.runs.keys().copied().filter(is_over).collect();
        over.sort_unstable();
        over.into_iter().for_each(|place| self.end(place));
        self.ended.sort_by(|(a, _), (b, _)| (a.server, &a.pattern).cmp(&(b.server, &b.pattern)));
        let note = |runs: &[(Run, Chain)]| {
            let Run { pattern, server, .. } = &runs[0].0;
            let sum = |figure: fn(&Chain) -> u64| runs.iter().map(|(_, chain)| figure(chain)).sum();
            let mut span = Span::default();
            runs.iter().for_each(|(_, chain)| span.join(chain.span));
            let uses = window.patterns.iter().find(|uses| uses.server == *server && uses.pattern == *pattern);
            let commands =
                runs.iter().map(|(run, chain)| (Subject::Command(run.command.name.clone()), chain.length.into()));
            Incident::new(KIND, Subject::Pattern(pattern.to_string()), window, span, sum(|chain| chain.length.into()))
                .straining(window.server(*server), sum(|chain| chain.server_ns))
                .by(runs.iter().map(|(run, chain)| (run.host, chain.length.into())))
                .listing(COMMANDS, commands)
                .with(RUNS, runs.len() as u64)
                .with(RUN_US, sum(|chain| (chain.span.end - chain.span.start).max(0) as u64 / 1000))
                .with(READS, uses.map_or(0, |uses| uses.reads.count))
        };
        let ended = std::mem::take(&mut self.ended);
        ended.chunk_by(|(a, _), (b, _)| a.server == b.server && a.pattern == b.pattern).map(note).collect()
    }

    fn gauge(&self) -> Gauge {
        // Batching leaves a pattern's uses as they were, and pipelining the commands too.
        Gauge::Calls
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [runs, run_us, reads] = context.needed(incident, [RUNS, RUN_US, READS])?;
        // Runs that all fill the same time are the connections of one short load, and no habit.
        let recurs = || 2.0 * (run_us / runs) as f64 <= 1e6 * incident.span.seconds();
        if runs < LEAST_RUNS || share(incident.amount, reads.max(1)) < LEAST_SHARE || !recurs() {
            return None;
        }
        let command = incident.evidence.first(COMMANDS)?.name();
        let removed = 1.0 - share(runs, incident.amount);
        let strain = Strain::of(incident, context);
        Some(Verdict {
            severity: strain.severity,
            evidence: format!(
                "{} of about {} {command}s each waited for every reply before the next request, and took {} on average.{}",
                counted(runs, "run"),
                count(incident.amount / runs),
                micros(run_us / runs),
                strain.sentence()
            ),
            remedy: format!(
                "If a run's keys are known at its start, send them in one {}pipeline. That removes {} of its round trips.",
                if command == "GET" && context.cluster.is_none() { "MGET or " } else { "" },
                percent(removed)
            ),
            actions: vec![Action::Pipeline],
            figures: json!({"runs": runs, "reads": incident.amount, "run_us": run_us / runs}),
            prediction: json!({"round_trips_removed": removed}),
            options: Some(format!("{} {}", detail::of_subject(&incident.subject, context), option("command", command))),
            ..Verdict::default()
        })
    }
}

impl RoundTrips {
    #[inline(always)]
    fn follow(&mut self, access: &Access, chunk: &Chunk) {
        let exchange = access.exchange;
        let (link, command) = (exchange.link.id, exchange.request.command);
        let place = link as usize % LINKS;
        let is_plain_read =
            !access.writes() && access.is_alone() && command.purpose == Purpose::Other && !command.can_be_slow;
        let Some(answered) = exchange.answer.filter(|_| is_plain_read).map(|answer| answer.time) else {
            self.end_if_long(place);
            (self.chains[place].length, self.chains[place].span) = (0, Span::default());
            return;
        };
        let sort = chunk.pattern(access).hash ^ command.id as u64;
        let chain = &mut self.chains[place];
        let gap = access.time().saturating_sub(chain.span.end);
        let goes_on = (chain.link, chain.sort) == (link, sort) && gap > 0 && chain.reaches(access.time());
        if goes_on {
            chain.add(access, gap, answered);
            if chain.length == *RUN_LENGTHS.start() {
                let pattern = chunk.pattern(access).text.clone();
                self.runs.insert(place, Run { pattern, command, server: access.server, host: access.host() });
            }
            return;
        }
        self.end_if_long(place);
        let span = Span { start: access.time(), end: answered };
        let key = access.identity();
        self.chains[place] = Chain { link, length: 1, sort, key, span, shortest_gap: LEAST_PAUSE, ..Chain::default() };
    }

    #[inline(always)]
    fn end_if_long(&mut self, place: usize) {
        if self.chains[place].length >= *RUN_LENGTHS.start() {
            self.end(place);
        }
    }

    #[cold]
    fn end(&mut self, place: usize) {
        let chain = std::mem::take(&mut self.chains[place]);
        let usual_gap = (f64::from(chain.gaps) / f64::from(chain.length - 1)).exp();
        let is_regular = usual_gap <= USUAL_GAP.min(SHORTEST_GAP_FRACTION * chain.shortest_gap as f64);
        let is_run = RUN_LENGTHS.contains(&chain.length)
            && is_regular
            && chain.repeats < chain.length / 4
            && self.ended.len() < MOST_ENDED;
        self.ended.extend(self.runs.remove(&place).filter(|_| is_run).map(|run| (run, chain)));
    }
}

impl Chain {
    #[inline(always)]
    fn reaches(&self, time: Nanos) -> bool {
        time.saturating_sub(self.span.end)
            <= LEAST_PAUSE.max(self.span.end.saturating_sub(self.span.start) / PAUSE_FRACTION)
    }

    #[inline(always)]
    fn add(&mut self, access: &Access, gap: Nanos, answered: Nanos) {
        self.length = self.length.saturating_add(1);
        self.repeats = self.repeats.saturating_add((self.key == access.identity()).into());
        self.key = access.identity();
        self.span.end = answered;
        if self.length <= *RUN_LENGTHS.end() {
            self.gaps += (gap as f32).ln();
        }
        self.shortest_gap = self.shortest_gap.min(gap);
        self.server_ns += access.server_ns();
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// Ten times, so many reads. Each comes so many microseconds after the one before, and takes 20.
    fn reading(length: i64, mut apart: impl FnMut() -> i64) -> Scene {
        let mut scene = Scene::default();
        for run in 0..10 {
            let mut time = run * 300_000_000;
            for id in 0..length {
                time += 1000 * apart();
                scene.ask_at(time, Conn::from(2), &format!("GET item:{}", 1000 * run + id));
                scene.answer_at(time + 20_000, Conn::from(2), "$1\r\nv\r\n");
            }
        }
        scene
    }

    #[test]
    fn runs_of_single_reads_are_found() {
        let found = only_finding(reading(100, || 300), "round-trips item:*");
        assert!(found["figures"]["runs"] == 9 && found["prediction"]["round_trips_removed"] == 0.99, "{found}");
        assert!(found["severity"] == "notice" && found["figures"]["run_us"] == 99 * 300 + 20);
    }

    #[test]
    fn a_steady_stream_with_hiccups_and_polling_of_one_key_are_none() {
        let (mut stream, mut polling) = (Scene::default(), Scene::default());
        for step in 0..5000 {
            let read = |scene: &mut Scene, pause: i64, id: i64| {
                let time = step * 300_000 + step / 200 * pause;
                scene.ask_at(time, Conn::from(2), &format!("GET item:{id}"));
                scene.answer_at(time + 20_000, Conn::from(2), "$1\r\nv\r\n");
            };
            read(&mut stream, 12_000_000, step - i64::from(step % 50 == 0));
            read(&mut polling, 100_000_000, step / 200);
        }
        assert!(findings_in(stream).is_empty() && findings_in(polling).is_empty());
    }

    #[test]
    fn one_short_load_over_many_connections_is_none() {
        let mut scene = Scene::with_background(3000, 10);
        for step in 0..6000 {
            let conn = Conn::from(2 + (step % 10) as u8);
            scene.ask_at(step * 50_000, conn, &format!("GET item:{step}"));
            scene.answer_at(step * 50_000 + 20_000, conn, "$1\r\nv\r\n");
        }
        assert!(!findings_in(scene).concat().contains("round-trips"));
    }

    #[test]
    fn short_runs_pipelines_pauses_and_requests_that_come_by_chance_are_none() {
        let mut random = fastrand::Rng::with_seed(1);
        let by_chance = reading(500, || 21 - (300.0 * (1.0 - random.f64()).ln()) as i64);
        for scene in [reading(19, || 300), reading(100, || 10), reading(100, || 2100), by_chance] {
            assert_eq!(findings_in(scene), [""; 0]);
        }
    }
}
