//! An incident that matters, as a report gives it.

use super::action::Action;
use super::gauge::Gauge;
use super::subject::Subject;
use super::thresholds::Levels;
use crate::analysis::summary::Spans;
use crate::time::Instant;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Notice,
    Warning,
    Critical,
}

impl Severity {
    pub const ALL: [Severity; 3] = [Severity::Notice, Severity::Warning, Severity::Critical];

    pub(super) fn of(measure: f64, levels: Levels) -> Severity {
        Severity::ALL[levels.iter().filter(|&&level| measure >= level).count()]
    }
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
    /// The stretches between those times in which it was under way.
    pub episodes: Vec<Episode>,
    pub evidence: String,
    pub remedy: String,
    pub actions: Vec<Action>,
    /// The busiest first.
    pub clients: Vec<String>,
    /// At least so many others took part.
    pub more_clients: usize,
    /// The application on each of those hosts, where it is known.
    pub applications: Vec<Option<String>>,
    /// Other subjects with the same cause.
    pub related: Vec<Subject>,
    /// The finding that brought it about, or those that it did. Each is in the list of findings too.
    pub caused_by: Option<Brief>,
    pub effects: Vec<Brief>,
    /// The numbers in `evidence`, and those in `remedy`.
    pub figures: Value,
    pub prediction: Value,
    /// The options that show its detail.
    pub drill_down: String,
    /// Findings of one family are one, and a diff follows it from capture to capture.
    #[serde(skip)]
    pub(super) family: Option<Subject>,
    /// Its subject, with the keys and the pattern behind it.
    #[serde(skip)]
    pub involved: Vec<Subject>,
    /// When it was under way, and on which servers if that is known.
    #[serde(skip)]
    pub(super) times: Spans,
    #[serde(skip)]
    pub(super) servers: Vec<String>,
    #[serde(skip)]
    pub(super) amount: u64,
    #[serde(skip)]
    pub rests_on_server_time: bool,
    #[serde(skip)]
    pub gauge: Gauge,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Episode {
    pub start: Instant,
    pub end: Instant,
}

#[derive(Clone, Debug, Serialize)]
pub struct Brief {
    pub kind: &'static str,
    pub subject: Subject,
    pub evidence: String,
}

impl Finding {
    pub fn is_like(&self, other: &Finding) -> bool {
        self.kind == other.kind && (self.family == other.family || self.subject == other.subject)
    }

    pub fn involves(&self, subject: &Subject) -> bool {
        self.involved.contains(subject) || self.related.contains(subject)
    }

    /// For a finding of load: whether the other is what that load does to its server.
    pub(super) fn fills(&self, other: &Finding) -> bool {
        matches!(other.kind, "saturation" | "node-imbalance" | "uneven-shards")
            && self.severity >= other.severity.min(Severity::Warning)
    }

    pub(super) fn brief(&self) -> Brief {
        Brief { kind: self.kind, subject: self.subject.clone(), evidence: self.evidence.clone() }
    }
}

/// Without the effects whose causes are among them.
pub fn leading(findings: &[Finding]) -> impl Iterator<Item = &Finding> + Clone {
    let is_listed = |cause: &Brief| findings.iter().any(|it| it.kind == cause.kind && it.subject == cause.subject);
    findings.iter().filter(move |finding| !finding.caused_by.as_ref().is_some_and(is_listed))
}
