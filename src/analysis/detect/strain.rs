//! Load is harm only on a server without room, and only if it takes a real part of that server.

use super::context::Context;
use super::evidence::Figure;
use super::finding::Severity;
use super::incident::Incident;
use super::thresholds::{CROWDED_LEVELS, Levels};
use crate::analysis::window::Traffic;
use crate::units::{percent, share};

/// The incident's server time, and its server's. Both are zero where that is unknown.
pub const OWN_US: Figure = Figure::Sum("own_us");
pub const SERVER_US: Figure = Figure::Sum("server_us");

const REAL_PART: f64 = 0.2;
/// Commands a second, where server time is unknown: half of what one core serves of the cheapest.
const BLIND_LEVELS: Levels = [50_000.0, f64::INFINITY];

pub struct Strain {
    /// Of the incident's server meanwhile.
    pub busy: Option<f64>,
    pub severity: Severity,
}

impl Incident {
    pub fn straining(self, server: &Traffic, own_ns: u64) -> Self {
        let server_ns = server.known_server_ns().unwrap_or(0);
        self.on(&server.name).with(OWN_US, own_ns.min(server_ns) / 1000).with(SERVER_US, server_ns / 1000)
    }
}

impl Strain {
    pub fn of(incident: &Incident, context: &Context) -> Strain {
        let is_known = incident.server.as_deref().is_some_and(|server| context.summary.busy_share(server).is_ok());
        match incident.evidence.figures([OWN_US, SERVER_US]) {
            Some([own_us, server_us]) if is_known && server_us > 0 => {
                let busy = (server_us as f64 / 1e6 / incident.seconds()).min(1.0);
                let strain = Strain::of_busy(busy);
                if share(own_us, server_us) >= REAL_PART {
                    strain
                } else {
                    Strain { severity: Severity::Notice, ..strain }
                }
            }
            _ => Strain::of_rate(incident.rate()),
        }
    }

    pub fn of_busy(busy: f64) -> Strain {
        Strain { busy: Some(busy), severity: Severity::of(busy, CROWDED_LEVELS) }
    }

    pub fn of_rate(rate: f64) -> Strain {
        Strain { busy: None, severity: Severity::of(rate, BLIND_LEVELS) }
    }

    pub fn is_harm(&self) -> bool {
        self.severity > Severity::Notice
    }

    /// To follow another.
    pub fn sentence(&self) -> String {
        match self.busy {
            Some(busy) if busy < CROWDED_LEVELS[0] => {
                format!(" The server has room: it was about {} busy.", percent(busy))
            }
            Some(busy) => format!(" The server was about {} busy.", percent(busy)),
            None => " How much room the server has is unknown.".into(),
        }
    }
}
