//! An incident that matters, as a report gives it.

use super::context::Context;
use super::detector::{Detector, Verdict};
use super::evidence::CLIENTS;
use super::incident::Incident;
use super::subject::Subject;
use crate::time::{Instant, MILLISECOND, SECOND, rfc3339};
use serde::Serialize;
use serde_json::Value;

const CLIENTS_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Notice,
    Warning,
    Critical,
}

impl Severity {
    pub const ALL: [Severity; 3] = [Severity::Notice, Severity::Warning, Severity::Critical];
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub subject: Subject,
    pub severity: Severity,
    pub server: Option<String>,
    pub start: Instant,
    pub end: Instant,
    pub evidence: String,
    pub remedy: String,
    /// The busiest first.
    pub clients: Vec<String>,
    /// Other subjects with the same cause.
    pub related: Vec<Subject>,
    /// The numbers in `evidence`, and those in `remedy`.
    pub figures: Value,
    pub prediction: Value,
    /// The options that show its detail.
    pub drill_down: String,
    /// Findings with the same cause are one, and a diff follows it from capture to capture.
    #[serde(skip)]
    cause: Option<Subject>,
    /// Its measure, as a share of the critical level.
    #[serde(skip)]
    pub(super) weight: f64,
}

impl Finding {
    pub fn has_the_cause_of(&self, other: &Finding) -> bool {
        self.kind == other.kind && (self.cause == other.cause || self.subject == other.subject)
    }

    pub(super) fn new(detector: &dyn Detector, incident: &Incident, verdict: Verdict, context: &Context) -> Finding {
        let span = detector.span(incident);
        let [warning, critical] = verdict.levels;
        // A key's whole history is of interest. Anything else is shown for its own time, if that is brief.
        let is_brief =
            2.0 * span.seconds() < context.summary.duration() && !matches!(incident.subject, Subject::Key(_));
        let time = |moment| rfc3339(moment)[..23].to_owned() + "Z";
        let when = format!(" --since {} --until {}", time(span.start - 10 * MILLISECOND), time(span.end + SECOND / 10));
        Finding {
            kind: detector.kind(),
            subject: incident.subject.clone(),
            severity: match verdict.measure {
                measure if measure >= critical => Severity::Critical,
                measure if measure >= warning => Severity::Warning,
                _ => Severity::Notice,
            },
            server: incident.server.clone(),
            start: Instant(span.start),
            end: Instant(span.end),
            evidence: verdict.evidence,
            remedy: verdict.remedy,
            clients: incident
                .evidence
                .busiest(CLIENTS)
                .iter()
                .take(CLIENTS_NAMED)
                .map(|(host, _)| host.to_string())
                .collect(),
            related: Vec::new(),
            figures: verdict.figures,
            prediction: verdict.prediction,
            drill_down: verdict.options + if is_brief { &when } else { "" },
            cause: if detector.groups_alike_subjects() {
                cause(incident, context)
            } else {
                Some(incident.subject.clone())
            },
            weight: verdict.measure / critical,
        }
    }
}

/// What alike subjects have in common. Hosts are all alike, and so are servers.
fn cause(incident: &Incident, context: &Context) -> Option<Subject> {
    match &incident.subject {
        Subject::Key(_) => context.pattern(incident).map(Subject::Pattern),
        Subject::Host(_) | Subject::Server(_) => None,
        Subject::Pattern(_)
        | Subject::Tag(_)
        | Subject::Slot(_)
        | Subject::SlotOn(..)
        | Subject::Command(_)
        | Subject::Script(_)
        | Subject::Channel(_)
        | Subject::ErrorCode(_) => Some(incident.subject.clone()),
    }
}
