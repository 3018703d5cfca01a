//! What the detectors of bursts share: a pattern is read, or written, far above its usual rate.

use super::context::Context;
use super::evidence::Figure;
use super::finding::Severity;
use super::incident::Incident;
use super::strain::OWN_US;
use super::subject::Subject;
use super::thresholds::CROWDED_LEVELS;
use crate::analysis::stats::ServerId;
use crate::analysis::summary::{Counts, Spans};
use crate::analysis::window::{Flow, PatternUses, STEP, Window};
use crate::time::Span;
use crate::units::{percent, share};
use hashbrown::HashMap;
use std::sync::Arc;

/// The commands of all servers meanwhile. Only version 1 summaries have it, because they lack the exact windows.
const ALL_OPERATIONS: Figure = Figure::Sum("all_operations");
/// The time that it was under way on each server, added up.
const UNDER_WAY_US: Figure = Figure::Sum("under_way_us");

/// Uses of one pattern in a second, and how many times its usual rate that must be.
const BURST_USES: u64 = 1000;
const BURST_FACTOR: f64 = 5.0;
/// The server must feel it: its whole load rises by this factor, and for longer than a slow command takes.
const BURST_SERVER_FACTOR: f64 = 1.5;
const LEAST_SECONDS: f64 = 0.05;
/// A burst that crowds the server is harm from this length on.
const LONG_SECONDS: f64 = 0.5;
/// A pattern's usual rate is its mean over about this many windows. Until there are so many, all that is noted is faint.
const MEMORY: f64 = 60.0;
/// It takes this many seconds to show what is usual.
const CALM_SECONDS: f64 = 3.0;
/// Of each server in a second, so many patterns are noted that have so many uses.
const PATTERNS_NOTED: usize = 8;
const FEWEST_USES: u64 = 10;

pub struct Bursts {
    kind: &'static str,
    /// Pick the reads or the writes, of a second and of the whole.
    flow: fn(&PatternUses) -> &Flow,
    total: fn(&Counts) -> u64,
    /// The uses of each pattern of each server in a window.
    usual: HashMap<(Arc<str>, ServerId), f64>,
    windows: u32,
}

/// One that matters.
pub struct Burst {
    pub rate: f64,
    /// Of its pattern and of all commands, at other times.
    pub usual_rate: f64,
    pub usual_load: f64,
    /// Its pattern is mostly one key.
    pub is_one_key: bool,
    /// The part of a server that it took while it was under way.
    pub busy: Option<f64>,
    pub severity: Severity,
}

/// A batch that straddles two windows has only half of its uses in each.
fn is_burst(uses: u64, usual: f64) -> bool {
    2 * uses >= BURST_USES && uses as f64 >= 2.0 * usual
}

impl Bursts {
    pub fn new(kind: &'static str, flow: fn(&PatternUses) -> &Flow, total: fn(&Counts) -> u64) -> Self {
        Bursts { kind, flow, total, usual: HashMap::new(), windows: 0 }
    }

    pub fn note(&mut self, window: &Window) -> Vec<Incident> {
        self.windows += 1;
        let knows_usual = f64::from(self.windows) > MEMORY;
        let mut bursts = Vec::new();
        let mut calm = Vec::new();
        let mut patterns: Vec<_> = window.patterns.iter().map(|uses| (uses, (self.flow)(uses).count)).collect();
        patterns.sort_by_key(|&(uses, count)| (uses.server, std::cmp::Reverse(count)));
        for (&(uses, count), rank) in
            patterns.chunk_by(|a, b| a.0.server == b.0.server).flat_map(|it| it.iter().zip(0..))
        {
            let source = (uses.pattern.clone(), uses.server);
            let usual = self.usual.get(&source).copied().unwrap_or(0.0);
            let stands_out = f64::from(self.windows) > CALM_SECONDS && is_burst(count, usual);
            let may_add_up = count >= FEWEST_USES && (!knows_usual || count as f64 >= 2.0 * usual);
            if stands_out || may_add_up && rank < PATTERNS_NOTED {
                bursts.push(self.incident(uses, window).faint_unless(stands_out && knows_usual));
            }
            calm.push((source, if stands_out { usual } else { count as f64 }));
        }
        let weight = 1.0 / f64::from(self.windows).min(MEMORY);
        self.usual.retain(|_, usual| {
            *usual *= 1.0 - weight;
            *usual >= 1.0
        });
        calm.into_iter().for_each(|(source, count)| *self.usual.entry(source).or_default() += weight * count);
        bursts
    }

    fn incident(&self, uses: &PatternUses, window: &Window) -> Incident {
        let flow = (self.flow)(uses);
        let peak = flow.steps.iter().copied().max().unwrap_or(0);
        let busy = flow.steps.iter().zip(0..).filter(|&(&count, _)| 10 * u64::from(count) >= peak.into());
        let starts = busy.map(|(_, step)| window.second + step * STEP);
        let steps: Spans = starts.map(|start| Span { start, end: start + STEP }).collect();
        let span = steps.hull().unwrap_or(window.span);
        Incident::new(self.kind, Subject::Pattern(uses.pattern.to_string()), window, span, flow.count)
            .by(flow.senders.counts())
            .with(OWN_US, window.server(uses.server).known_server_ns().map_or(0, |_| flow.server_ns / 1000))
            .with(UNDER_WAY_US, steps.length() as u64 / 1000)
            .under_way(steps)
    }

    /// The usual rate is that of the time in which the pattern was below its mean.
    pub fn confirm<'a>(&self, seconds: &[&'a Incident], context: &Context) -> Vec<&'a Incident> {
        let Some(subject) = seconds.first().map(|second| &second.subject) else { return Vec::new() };
        let all = context.summary.patterns.get(subject.name()).map_or(0, |pattern| (self.total)(&pattern.usage.counts));
        let active = context.active_seconds();
        let is_high = |it: &&Incident| it.amount as f64 / it.seconds() > all as f64 / active;
        let strong = context.incidents.of_kind(self.kind).filter(|it| it.subject == *subject);
        let high: Vec<_> = seconds.iter().copied().filter(is_high).chain(strong).collect();
        let high_seconds: f64 = high.iter().map(|it| it.seconds()).sum();
        let calm_seconds = active - high_seconds;
        let usual = all.saturating_sub(high.iter().map(|it| it.amount).sum()) as f64 / calm_seconds;
        let is_usual_known = calm_seconds > 0.0 && (calm_seconds >= CALM_SECONDS || high_seconds <= CALM_SECONDS);
        seconds.iter().copied().filter(|second| is_usual_known && is_burst(second.amount, usual)).collect()
    }

    pub fn judge(&self, incident: &Incident, context: &Context) -> Option<Burst> {
        let meanwhile = || [context.summary.seconds.during(&incident.windows)];
        let [all_operations] = incident.evidence.figures([ALL_OPERATIONS]).unwrap_or_else(meanwhile);
        let pattern = context.summary.patterns.get(incident.subject.name())?;
        let outside = context.active_seconds() - incident.seconds();
        let usual_rate = (self.total)(&pattern.usage.counts).saturating_sub(incident.amount) as f64 / outside;
        let usual_load = context.totals.count.saturating_sub(all_operations) as f64 / outside;
        let is_above = |amount: u64, factor: f64, usual: f64| amount as f64 >= factor * usual * incident.seconds();
        let length = incident.evidence.under_way.seconds();
        let is_burst = incident.amount >= BURST_USES
            && (LEAST_SECONDS..=incident.amount as f64 / BURST_USES as f64).contains(&length)
            && is_above(incident.amount, BURST_FACTOR, usual_rate)
            && is_above(all_operations, BURST_SERVER_FACTOR, usual_load);
        let times = incident.evidence.figures([OWN_US, UNDER_WAY_US]).filter(|[own_us, _]| *own_us > 0);
        let busy = times.map(|[own_us, under_way_us]| share(own_us, under_way_us).min(1.0));
        let is_harm = length >= LONG_SECONDS && busy >= Some(CROWDED_LEVELS[0]);
        (outside >= 0.5 && is_burst).then(|| Burst {
            rate: incident.amount as f64 / length,
            usual_rate,
            usual_load,
            is_one_key: pattern.top.as_ref().is_some_and(|(uses, _)| 2 * uses >= incident.amount),
            busy,
            severity: if is_harm { Severity::Warning } else { Severity::Notice },
        })
    }
}

impl Burst {
    /// To follow another.
    pub fn sentence(&self) -> String {
        self.busy.map_or(String::new(), |busy| format!(" Meanwhile they took about {} of the server.", percent(busy)))
    }
}
