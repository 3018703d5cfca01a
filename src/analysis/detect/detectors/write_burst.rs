//! `write-burst`: a batch writes one pattern far above its usual rate.

use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict, option};
use crate::analysis::detect::evidence::{CLIENTS, Figure};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::ServerId;
use crate::analysis::summary::Spans;
use crate::analysis::window::{STEP, Window, Writes};
use crate::time::{MILLISECOND, Span};
use crate::units::{self, count, rate};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

const KIND: &str = "write-burst";
/// The commands of all servers meanwhile. Only version 1 summaries have it, because they lack the exact windows.
const ALL_OPERATIONS: Figure = Figure::Sum("all_operations");

/// Writes to one pattern in a second, and how many times its usual rate that must be.
const BURST_WRITES: u64 = 1000;
const BURST_FACTOR: f64 = 5.0;
/// The server must feel it: its whole load rises by this factor.
const BURST_SERVER_FACTOR: f64 = 1.5;
/// A paced batch may add this share of the server's usual load.
const BATCH_ALLOWANCE: f64 = 0.25;
const BURST_LEVELS: Levels = [5000.0, 50_000.0];
/// A pattern's usual rate is its mean over about this many windows. Until there are so many, all that is noted is faint.
const MEMORY: f64 = 60.0;
/// It takes this many seconds to show what is usual.
const CALM_SECONDS: f64 = 3.0;
/// Of each server in a second, so many patterns are noted that have so many writes.
const PATTERNS_NOTED: usize = 8;
const FEWEST_WRITES: u64 = 10;

#[derive(Default)]
pub struct WriteBursts {
    /// The writes to each pattern of each server in a window.
    usual: HashMap<(Arc<str>, ServerId), f64>,
    windows: u32,
}

/// A batch that straddles two windows has only half of its writes in each.
fn is_burst(writes: u64, usual: f64) -> bool {
    2 * writes >= BURST_WRITES && writes as f64 >= 2.0 * usual
}

impl Detector for WriteBursts {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        self.windows += 1;
        let knows_usual = f64::from(self.windows) > MEMORY;
        let mut bursts = Vec::new();
        let mut calm = Vec::new();
        let ranked = window.writes.chunk_by(|a, b| a.server == b.server).flat_map(|writes| writes.iter().zip(0..));
        for (writes, rank) in ranked {
            let source = (writes.pattern.clone(), writes.server);
            let usual = self.usual.get(&source).copied().unwrap_or(0.0);
            let stands_out = f64::from(self.windows) > CALM_SECONDS && is_burst(writes.count, usual);
            let may_add_up = writes.count >= FEWEST_WRITES && (!knows_usual || writes.count as f64 >= 2.0 * usual);
            if stands_out || may_add_up && rank < PATTERNS_NOTED {
                bursts.push(incident(writes, window).faint_unless(stands_out && knows_usual));
            }
            calm.push((source, if stands_out { usual } else { writes.count as f64 }));
        }
        let weight = 1.0 / f64::from(self.windows).min(MEMORY);
        self.usual.retain(|_, usual| {
            *usual *= 1.0 - weight;
            *usual >= 1.0
        });
        calm.into_iter().for_each(|(source, writes)| *self.usual.entry(source).or_default() += weight * writes);
        bursts
    }

    /// The usual rate is that of the time in which the pattern was below its mean.
    fn confirm<'a>(&self, seconds: &[&'a Incident], context: &Context) -> Vec<&'a Incident> {
        let Some(subject) = seconds.first().map(|second| &second.subject) else { return Vec::new() };
        let all = context.summary.patterns.get(subject.name()).map_or(0, |pattern| pattern.usage.counts.writes);
        let active = context.active_seconds();
        let is_high = |it: &&Incident| it.amount as f64 / it.seconds() > all as f64 / active;
        let strong = context.incidents.of_kind(KIND).filter(|it| it.subject == *subject);
        let high: Vec<_> = seconds.iter().copied().filter(is_high).chain(strong).collect();
        let high_seconds: f64 = high.iter().map(|it| it.seconds()).sum();
        let calm_seconds = active - high_seconds;
        let usual = all.saturating_sub(high.iter().map(|it| it.amount).sum()) as f64 / calm_seconds;
        let is_usual_known = calm_seconds > 0.0 && (calm_seconds >= CALM_SECONDS || high_seconds <= CALM_SECONDS);
        seconds.iter().copied().filter(|second| is_usual_known && is_burst(second.amount, usual)).collect()
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let meanwhile = || [context.summary.seconds.during(&incident.windows)];
        let [all_operations] = incident.evidence.figures([ALL_OPERATIONS]).unwrap_or_else(meanwhile);
        let pattern = context.summary.patterns.get(&incident.subject.to_string())?;
        let outside = context.active_seconds() - incident.seconds();
        let usual = pattern.usage.counts.writes.saturating_sub(incident.amount) as f64 / outside;
        let usual_load = context.totals.count.saturating_sub(all_operations) as f64 / outside;
        let is_above = |amount: u64, factor: f64, usual: f64| amount as f64 >= factor * usual * incident.seconds();
        let is_one_key = pattern.top.as_ref().is_some_and(|(uses, _)| 2 * uses >= incident.amount);
        let is_burst = incident.amount >= BURST_WRITES
            && is_above(incident.amount, BURST_FACTOR, usual)
            && is_above(all_operations, BURST_SERVER_FACTOR, usual_load);
        if outside < 0.5 || !is_burst || is_one_key {
            return None;
        }
        let burst_rate =
            incident.amount as f64 * 1000.0 / (incident.evidence.under_way.length() / MILLISECOND).max(1) as f64;
        let pace = (BATCH_ALLOWANCE * usual_load).max(100.0);
        let client = incident.evidence.first(CLIENTS)?;
        let length = incident.amount as f64 / pace;
        Some(Verdict {
            measure: burst_rate.min(incident.amount as f64),
            levels: BURST_LEVELS,
            evidence: format!(
                "{} writes came at {}, against {} at other times, most of them from {client}.",
                count(incident.amount),
                rate(burst_rate),
                rate(usual)
            ),
            remedy: format!(
                "Pace the batch at {}, beside the usual load of {}. It then takes {}.",
                rate(pace),
                rate(usual_load),
                units::seconds(length)
            ),
            figures: json!({"writes": incident.amount, "rate": burst_rate, "usual_rate": usual}),
            prediction: json!({"paced_rate": pace, "paced_duration_s": length}),
            options: option("key", &incident.subject),
        })
    }
}

fn incident(writes: &Writes, window: &Window) -> Incident {
    let peak = writes.steps.iter().copied().max().unwrap_or(0);
    let busy = writes.steps.iter().zip(0..).filter(|&(&count, _)| 10 * u64::from(count) >= peak.into());
    let starts = busy.map(|(_, step)| window.second + step * STEP);
    let steps: Spans = starts.map(|start| Span { start, end: start + STEP }).collect();
    Incident::new(
        KIND,
        Subject::Pattern(writes.pattern.to_string()),
        window,
        steps.hull().unwrap_or(window.span),
        writes.count,
    )
    .by(writes.senders.counts())
    .under_way(steps)
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// 3,000 keys are written in so many milliseconds, from `start` on.
    fn importing(start: i64, millis: i64, usual_load: i64) -> Scene {
        let mut scene = Scene::with_background(5000, usual_load);
        for id in 0..3000 {
            scene.call(start + id * millis / 3000, Conn::from(2), &format!("SET import:{id} v"), "+OK\r\n");
        }
        scene
    }

    #[test]
    fn a_batch_is_found_with_its_own_rate() {
        let found = only_finding(importing(2200, 300, 400), "write-burst import:*");
        assert!(found["figures"]["rate"] == 10_000.0 && found["clients"][0] == "10.0.1.2");
    }

    #[test]
    fn a_paced_batch_or_one_that_the_server_does_not_feel_is_none() {
        assert_eq!([findings_in(importing(0, 5000, 400)), findings_in(importing(2200, 300, 8000))], [[""; 0]; 2]);
    }
}
