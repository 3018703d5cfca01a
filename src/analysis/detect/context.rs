//! What an incident is judged against.

use super::evidence::{Figure, PATTERNS};
use super::incident::Incident;
use super::incidents::Incidents;
use super::thresholds;
use crate::analysis::cluster::Cluster;
use crate::analysis::summary::{Counts, Summary};
use crate::decode::key::Slot;
use crate::time::{Nanos, Span};
use std::cell::RefCell;
use std::collections::BTreeSet;

pub struct Context<'a> {
    pub summary: &'a Summary,
    pub cluster: Option<&'a Cluster>,
    pub incidents: &'a Incidents,
    pub totals: Counts,
    /// Otherwise names are hashes, from which no slot can be worked out.
    pub has_real_names: bool,
    /// The user chose a part of the capture's time.
    pub is_cut: bool,
    pub(super) unjudged: RefCell<BTreeSet<String>>,
}

impl<'a> Context<'a> {
    pub fn new(
        summary: &'a Summary,
        incidents: &'a Incidents,
        has_real_names: bool,
        is_cut: bool,
        cluster: Option<&'a Cluster>,
    ) -> Self {
        Context {
            summary,
            cluster,
            incidents,
            totals: summary.totals().counts,
            has_real_names,
            is_cut,
            unjudged: RefCell::default(),
        }
    }

    pub(super) fn with_incidents(&self, incidents: &'a Incidents) -> Self {
        Context { incidents, unjudged: RefCell::default(), ..*self }
    }

    /// Figures without which there is no verdict. If a summary lacks one, the report says that its kind is left out.
    pub fn needed<const N: usize>(&self, incident: &Incident, figures: [Figure; N]) -> Option<[u64; N]> {
        let known = incident.evidence.figures(figures);
        self.unjudged.borrow_mut().extend(known.is_none().then(|| incident.kind.to_string()));
        known
    }

    /// From the first command to the last. The idle ends of a capture say nothing about its usual load.
    pub fn active_seconds(&self) -> f64 {
        let width = self.summary.timeline.width();
        let buckets = self.summary.timeline.buckets();
        let active =
            buckets.first().zip(buckets.last()).map(|(first, last)| Span { start: first.0, end: last.0 + width });
        active.map_or(0.0, |active| self.summary.spans.within(active).seconds())
    }

    pub fn has_lasted(&self, incident: &Incident) -> bool {
        let needed = thresholds::LASTING_SECONDS.min(self.active_seconds() / 3.0);
        incident.duration() >= needed || incident.amount as f64 >= thresholds::HEAVY_RATE
    }

    /// The pattern that the incident's keys have in the report.
    pub fn pattern(&self, incident: &Incident) -> Option<String> {
        incident.evidence.first(PATTERNS).map(|pattern| self.summary.rules.refold(&pattern.to_string()))
    }

    /// Each node's uses a second while the incident lasted, without the incident's own on `slot`.
    pub fn other_load(&self, incident: &Incident, slot: Slot) -> Option<Vec<f64>> {
        let cluster = self.cluster?;
        let mut loads: Vec<_> =
            cluster.nodes.iter().map(|node| node.uses.map(|uses| uses as f64)).collect::<Option<_>>()?;
        let home = &mut loads[cluster.node_of(incident.server.as_deref()?, slot.index())?];
        *home = (*home - incident.amount as f64).max(0.0);
        // The timeline tells how much of that other load fell into the incident's time.
        let width = self.summary.timeline.width();
        let buckets = self.summary.timeline.buckets();
        let meanwhile =
            buckets.iter().filter(|(start, _)| (incident.span.start - width..=incident.span.end).contains(start));
        let commands: u64 = meanwhile.clone().map(|(_, moment)| moment.commands).sum();
        let watched =
            |&(start, _): &(Nanos, _)| self.summary.spans.within(Span { start, end: start + width }).seconds();
        let seconds: f64 = meanwhile.map(watched).sum();
        let part = crate::units::share(
            commands.saturating_sub(incident.amount),
            self.totals.count.saturating_sub(incident.amount),
        );
        (loads.len() > 1).then(|| loads.iter().map(|load| load * part / seconds.max(incident.duration())).collect())
    }

    pub fn is_near_idle(&self) -> bool {
        let seconds = self.summary.duration();
        let busiest_second = self.summary.seconds.peak();
        (self.totals.count as f64) < thresholds::IDLE_MEAN_RATE * seconds
            && busiest_second < Some(thresholds::IDLE_PEAK_COMMANDS)
            && (self.totals.bytes() as f64) < thresholds::IDLE_BYTES_PER_SECOND * seconds
    }
}
