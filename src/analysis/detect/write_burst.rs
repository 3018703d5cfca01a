//! `write-burst`: a batch writes one pattern far above its usual rate.

use super::detector::Detector;
use super::finding::{Context, Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind, busiest};
use super::thresholds::{BATCH_ALLOWANCE, BURST_FACTOR, BURST_LEVELS, BURST_SERVER_FACTOR, BURST_WRITES};
use super::window::{Senders, Span, Window};
use crate::analysis::stats::{Chunk, Names};
use crate::analysis::summary::Merge;
use crate::capture::counters;
use crate::time::{MILLISECOND, Nanos};
use crate::units::{self, count, rate};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

/// A batch's own rate shows in steps of this length.
const STEP: Nanos = 20 * MILLISECOND;
const STEPS: usize = 50;
/// A pattern's usual rate is its mean over about this many windows, and counts as known after the first few.
const MEMORY: f64 = 60.0;
const FIRST_WINDOWS: u32 = 3;
/// The senders of one write in so many are noted.
const SAMPLE: u64 = 8;

#[derive(Default)]
pub struct WriteBursts {
    /// By pattern id, under the ids of `epoch`.
    open: Vec<Option<Box<Writes>>>,
    epoch: u64,
    renumbered: Vec<Writes>,
    /// Writes in a window.
    usual: HashMap<Arc<str>, f64>,
    windows: u32,
}

struct Writes {
    pattern: Arc<str>,
    count: u64,
    steps: [u32; STEPS],
    senders: Senders,
}

counters! {
    Burst {
        /// The steps in which the batch was running.
        busy_ms,
        all_operations,
    }
}

impl Merge for Burst {
    fn absorb(&mut self, other: &Burst) {
        *self += *other;
    }
}

impl Detector for WriteBursts {
    fn observe(&mut self, counted: &Chunk, window: &Window) {
        if self.epoch != counted.names.pattern_epoch() {
            self.epoch = counted.names.pattern_epoch();
            self.renumbered.extend(
                self.open.drain(..).flatten().filter(|writes| writes.count >= BURST_WRITES / 10).map(|writes| *writes),
            );
        }
        for access in counted.accesses.iter().filter(|access| access.mark.class.writes()) {
            let id = usize::from(access.facts.pattern);
            if self.open.len() <= id {
                self.open.resize_with(id + 1, || None);
            }
            let writes = self.open[id].get_or_insert_with(|| {
                let pattern = counted.names.pattern(access.facts.pattern).clone();
                Box::new(Writes { pattern, count: 0, steps: [0; STEPS], senders: Senders::default() })
            });
            // A write that is reported late belongs to a window that has been judged.
            let Some(step) = writes.steps.get_mut(((access.exchange.request.time - window.start) / STEP) as usize)
            else {
                continue;
            };
            *step += 1;
            writes.count += 1;
            if writes.count.is_multiple_of(SAMPLE) {
                writes.senders.add(access.exchange.link.client.host);
            }
        }
    }

    fn close(&mut self, window: &Window, _: Names, found: &mut Incidents) {
        self.windows += 1;
        let weight = 1.0 / f64::from(self.windows).min(MEMORY);
        let mut calm = Vec::new();
        for writes in self.renumbered.drain(..).chain(self.open.drain(..).flatten().map(|writes| *writes)) {
            let usual =
                self.usual.get(&writes.pattern).copied().filter(|_| self.windows > FIRST_WINDOWS).unwrap_or(0.0);
            // A batch that straddles two windows has only half of its writes in each.
            let is_burst = 2 * writes.count >= BURST_WRITES && writes.count as f64 >= 2.0 * usual;
            if is_burst {
                found.add(writes.incident(window));
            }
            calm.push((
                writes.pattern,
                if is_burst && self.windows > FIRST_WINDOWS { usual } else { writes.count as f64 },
            ));
        }
        self.usual.retain(|_, usual| {
            *usual *= 1.0 - weight;
            *usual >= 1.0
        });
        calm.into_iter().for_each(|(pattern, writes)| *self.usual.entry(pattern).or_default() += weight * writes);
    }
}

impl Writes {
    fn incident(&self, window: &Window) -> Incident {
        let peak = self.steps.iter().copied().max().unwrap_or(0);
        let mut span = Span::default();
        let mut busy_ms = 0;
        for (_, step) in self.steps.iter().zip(0..).filter(|&(&writes, _)| 10 * u64::from(writes) >= peak.into()) {
            span.add(window.start + step * STEP);
            span.add(window.start + (step + 1) * STEP);
            busy_ms += (STEP / MILLISECOND) as u64;
        }
        let burst = Burst { busy_ms, all_operations: window.servers.iter().map(|server| server.commands).sum() };
        Incident {
            clients: self.senders.counts(),
            ..Incident::new(Kind::WriteBurst, &*self.pattern, window, span, self.count, Evidence::WriteBurst(burst))
        }
    }
}

impl Burst {
    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let pattern = context.summary.patterns.get(&incident.subject)?;
        let outside = context.active_seconds() - incident.seconds;
        let usual = pattern.usage.counts.writes.saturating_sub(incident.amount) as f64 / outside;
        let usual_load = context.totals.count.saturating_sub(self.all_operations) as f64 / outside;
        let is_above = |amount: u64, factor: f64, usual: f64| amount as f64 >= factor * usual * incident.seconds;
        let is_one_key = pattern.top.as_ref().is_some_and(|(uses, _)| 2 * uses >= incident.amount);
        let is_burst = incident.amount >= BURST_WRITES
            && is_above(incident.amount, BURST_FACTOR, usual)
            && is_above(self.all_operations, BURST_SERVER_FACTOR, usual_load);
        if outside < 0.5 || !is_burst || is_one_key {
            return None;
        }
        let burst_rate = incident.amount as f64 * 1000.0 / self.busy_ms as f64;
        let pace = (BATCH_ALLOWANCE * usual_load).max(100.0);
        let client = busiest(&incident.clients).first()?.0;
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
