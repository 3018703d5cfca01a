//! When findings start and end, and when the minute around them should be kept.

use crate::analysis::Analysis;
use crate::analysis::cluster::{Cluster, Topology};
use crate::analysis::detect::Finding;
use crate::time::{Nanos, SECOND, Span};
use serde::Serialize;

/// A finding has ended when it has not been seen in so much watched time.
const CALM: Nanos = 10 * SECOND;
/// An incident closes this long after it opens, so that the last minute lies around its start.
const AFTERMATH: Nanos = 30 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Start,
    End,
}

pub struct News {
    pub changes: Vec<(Change, Finding)>,
    /// The kind of the finding that opened it. Findings that start while an incident is open belong to that one.
    pub opens_incident: Option<&'static str>,
    pub closes_incident: bool,
}

#[derive(Default)]
pub struct Alarms {
    pub active: Vec<Finding>,
    incident_closes: Option<Nanos>,
}

impl Alarms {
    /// Judges the last minute, whose patterns have been folded.
    pub fn update(&mut self, minute: &Analysis, topology: &Topology, is_last: bool) -> News {
        let now = minute.whole.span().map_or(0, |(_, end)| end);
        let mut findings = minute.judge(Cluster::new(&minute.whole, topology).as_ref()).findings;
        findings.retain(|finding| minute.whole.spans.within(Span { start: finding.end.0, end: now }).length() < CALM);
        let changes = self.replace_active(findings);
        let started = changes.iter().find(|(change, _)| *change == Change::Start);
        let opens_incident = started.filter(|_| self.incident_closes.is_none()).map(|(_, finding)| finding.kind);
        if opens_incident.is_some() {
            self.incident_closes = Some(now + AFTERMATH);
        }
        let closes_incident = self.incident_closes.take_if(|closes| is_last || now >= *closes).is_some();
        News { changes, opens_incident, closes_incident }
    }

    fn replace_active(&mut self, now_active: Vec<Finding>) -> Vec<(Change, Finding)> {
        let mut earlier = std::mem::replace(&mut self.active, now_active);
        let mut changes = Vec::new();
        for finding in &mut self.active {
            let before =
                earlier.iter().position(|other| other.is_like(finding)).map(|place| earlier.swap_remove(place));
            // Its start may have left the minute that it is judged by.
            finding.start = before.as_ref().map_or(finding.start, |before| before.start.min(finding.start));
            // One that grows worse starts again, so that a lasting notice hides no warning.
            if before.is_none_or(|before| before.severity < finding.severity) {
                changes.push((Change::Start, finding.clone()));
            }
        }
        earlier.into_iter().map(|finding| (Change::End, finding)).chain(changes).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Analysis;
    use crate::analysis::cluster::Topology;
    use crate::analysis::detect::analysis_of;
    use crate::decode::testing::{Conn, Scene};

    /// So many seconds, in the first three of which a key is hot.
    fn hot_at_first(seconds: i64) -> Analysis {
        let mut scene = Scene::with_background(1000 * seconds, 200);
        (0..3000).for_each(|time| scene.call(time, Conn::from(2), "GET banner", "$1\r\nv\r\n"));
        analysis_of(scene)
    }

    #[test]
    fn a_finding_starts_once_and_ends_when_it_is_calm_and_its_incident_closes_later() {
        let mut alarms = Alarms::default();
        let news = [3, 12, 14, 32, 34, 35].map(|seconds| {
            let news = alarms.update(&hot_at_first(seconds), &Topology::FromTraffic, false);
            (news.changes.first().map(|it| it.0), news.opens_incident, news.closes_incident)
        });
        let nothing = (None, None, false);
        let start = (Some(Change::Start), Some("hot-read-key"), false);
        assert_eq!(news, [start, nothing, (Some(Change::End), None, false), nothing, (None, None, true), nothing]);
    }
}
