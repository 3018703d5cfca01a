//! `server-down`: clients try to connect, and find the server's port closed.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::window::Window;
use crate::decode::Endpoint;
use crate::units::{counted, seconds};
use serde_json::json;

const KIND: &str = "server-down";
/// Refused connections. A health check makes a few while a server starts.
const REFUSAL_LEVELS: Levels = [5.0, 50.0];

pub struct ServersDown;

impl Detector for ServersDown {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let mut incidents = Vec::new();
        for (&(host, server), knocks) in window.hosts.knocks.iter() {
            let name = &window.server(server).name;
            let incident = Incident::new(KIND, Subject::Server(name.clone()), window, knocks.span, knocks.refused);
            incidents.push(incident.on(name).by([(host, knocks.refused)]));
        }
        incidents
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    /// A server that starts again has lost what it had not saved, and all clients come back at once.
    fn causes(&self, _: &Finding, other: &Finding) -> bool {
        matches!(other.kind, "connection-churn" | "retry-storm" | "miss-rise" | "stampede")
            || other.kind == "errors" && matches!(other.subject.name(), "LOADING" | "NOSCRIPT" | "NOGROUP")
    }

    fn gauge(&self) -> Gauge {
        Gauge::Tail
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let name = incident.server.as_deref()?;
        let working = context.summary.servers.iter().filter(|(_, server)| server.usage.counts.count > 0);
        let working: Vec<_> = working.map(|(name, _)| name.as_str()).collect();
        let has_worked = working.contains(&name);
        // A client of `localhost` tries one address after the other.
        let local_port = |name: &str| Endpoint::parse(name).filter(|it| it.host.is_loopback()).map(|it| it.port);
        let has_twin = local_port(name).is_some_and(|port| working.iter().any(|it| local_port(it) == Some(port)));
        let severity = Severity::of(incident.amount as f64, REFUSAL_LEVELS);
        (severity > Severity::Notice && (has_worked || !has_twin)).then(|| Verdict {
            severity: if has_worked || working.is_empty() { severity } else { Severity::Warning },
            evidence: format!(
                "Its port was closed: it refused {} in {}.{}",
                counted(incident.amount, "connection"),
                seconds(incident.span.seconds()),
                if has_worked { "" } else { " No command reached it in this capture." }
            ),
            remedy:
                "See whether the server is running and listens on this address. Its log and the kernel's tell why it \
                     ended. If it has moved, point these clients at its new address."
                    .into(),
            actions: vec![Action::CheckHost],
            figures: json!({"refused": incident.amount}),
            ..Verdict::default()
        })
    }
}
