//! What an incident is judged against.

use super::evidence::PATTERNS;
use super::incident::{Incident, Incidents};
use super::thresholds;
use crate::analysis::cluster::Cluster;
use crate::analysis::summary::{Counts, Summary};
use crate::decode::key::Slot;

pub struct Context<'a> {
    pub summary: &'a Summary,
    pub cluster: Option<&'a Cluster>,
    pub incidents: &'a Incidents,
    pub totals: Counts,
    /// Otherwise names are hashes, from which no slot can be worked out.
    pub has_real_names: bool,
}

impl<'a> Context<'a> {
    pub fn new(
        summary: &'a Summary,
        incidents: &'a Incidents,
        has_real_names: bool,
        cluster: Option<&'a Cluster>,
    ) -> Self {
        Context { summary, cluster, incidents, totals: summary.totals().counts, has_real_names }
    }

    /// From the first command to the last. The idle ends of a capture say nothing about its usual load.
    pub fn active_seconds(&self) -> f64 {
        let width = self.summary.timeline.width();
        let buckets = self.summary.timeline.buckets();
        let active = buckets.first().zip(buckets.last()).map_or(0, |(first, last)| last.0 + width - first.0);
        crate::time::seconds(active).min(self.summary.duration())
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
            cluster.nodes.iter().map(|node| node.load.map(|load| load as f64)).collect::<Option<_>>()?;
        let home = &mut loads[cluster.node_of(incident.server.as_deref()?, slot.index())?];
        *home = (*home - incident.amount as f64).max(0.0);
        // The timeline tells how much of that other load fell into the incident's time.
        let width = self.summary.timeline.width();
        let buckets = self.summary.timeline.buckets();
        let meanwhile =
            buckets.iter().filter(|(start, _)| (incident.span.start - width..=incident.span.end).contains(start));
        let (commands, seconds) =
            meanwhile.fold((0, 0.0), |sum, (_, moment)| (sum.0 + moment.commands, sum.1 + crate::time::seconds(width)));
        let part = crate::units::share(
            commands.saturating_sub(incident.amount),
            self.totals.count.saturating_sub(incident.amount),
        );
        (loads.len() > 1).then(|| loads.iter().map(|load| load * part / seconds.max(incident.duration())).collect())
    }

    pub fn is_near_idle(&self) -> bool {
        let seconds = self.summary.duration();
        let busiest_second = self.summary.seconds.buckets().iter().map(|bucket| bucket.1).max();
        (self.totals.count as f64) < thresholds::IDLE_MEAN_RATE * seconds
            && busiest_second < Some(thresholds::IDLE_PEAK_COMMANDS)
            && (self.totals.bytes() as f64) < thresholds::IDLE_BYTES_PER_SECOND * seconds
    }
}
