//! What a detector is.

use super::action::Action;
use super::context::Context;
use super::finding::{Finding, Severity};
use super::gauge::Gauge;
use super::incident::Incident;
use crate::analysis::stats::Chunk;
use crate::analysis::window::Window;
use crate::time::Span;
use serde_json::Value;

/// Finds one kind of trouble.
pub trait Detector: Send {
    /// Reports and saved files hold this word, so it never changes.
    fn kind(&self) -> &'static str;

    /// For what no window shows. This costs time for each command, and its state must be bounded.
    fn observe(&mut self, _chunk: &Chunk) {}

    /// What stands out in a second. Incidents with one subject and server add up.
    ///
    /// The second may be cut in two, and its servers captured apart. So what could reach a threshold together with
    /// another capture is noted as faint.
    fn note(&mut self, window: &Window) -> Vec<Incident>;

    /// Which of one subject's faint seconds count, now that all captures have added to them.
    fn confirm<'a>(&self, _seconds: &[&'a Incident], _context: &Context) -> Vec<&'a Incident> {
        Vec::new()
    }

    /// None if the whole capture shows it to be harmless. It may have been noted by another run.
    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict>;

    /// What stands out only in the capture as a whole. It is asked for if no noted incident matters.
    fn note_whole(&self, _context: &Context) -> Vec<Incident> {
        Vec::new()
    }

    /// When it happened, for the report.
    fn span(&self, incident: &Incident) -> Span {
        incident.span
    }

    /// Whether its own finding brought the other about, given that they met in time and on a server.
    fn causes(&self, _own: &Finding, _other: &Finding) -> bool {
        false
    }

    fn gauge(&self) -> Gauge {
        Gauge::Load
    }

    fn matters_when_idle(&self) -> bool {
        false
    }

    /// Otherwise each subject is a finding of its own.
    fn groups_alike_subjects(&self) -> bool {
        true
    }
}

/// What a detector has to say about an incident that matters.
#[derive(Default)]
pub struct Verdict {
    pub severity: Severity,
    pub evidence: String,
    pub remedy: String,
    /// What the remedy advises.
    pub actions: Vec<Action>,
    pub figures: Value,
    pub prediction: Value,
    /// The options that select its traffic, where the incident's subject does not.
    pub options: Option<String>,
    /// A capture whose server time is unknown could not have shown it.
    pub rests_on_server_time: bool,
}
