//! Notes the stalls of each server, and judges them.

use super::advice::{AT_THE_HOST, OR_THE_HOST, advice};
use super::record::{BY_SCRIPTS, KIND, LONGEST_US, LOST_US, MOST_CONNECTIONS, STALL, STALLS, SURE, VICTIMS};
use super::watch::Watch;
use crate::analysis::detect::action::Action;
use crate::analysis::detect::busy::is_by_crowd;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{COMMANDS, KEYS, SCRIPTS};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::Chunk;
use crate::analysis::summary::Spans;
use crate::analysis::window::Window;
use crate::capture::Circumstance;
use crate::time::MILLISECOND;
use crate::units::{counted, micros, option, some_of};
use serde_json::json;

/// The longest stall, in seconds. Clients commonly time out at one.
const STALL_LEVELS: Levels = [0.05, 1.0];
/// So much of a stall must lie within others for those to explain it.
const EXPLAINED: f64 = 0.9;

/// By server.
#[derive(Default)]
pub struct Stalls(Vec<Watch>);

impl Detector for Stalls {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn observe(&mut self, chunk: &Chunk) {
        for item in chunk.items {
            let server = usize::from(item.server);
            if self.0.len() <= server {
                self.0.resize_with(server + 1, Watch::default);
            }
            self.0[server].observe(item.event);
        }
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let mut incidents = Vec::new();
        for (watch, server) in self.0.iter_mut().zip(&window.servers) {
            watch.take(window.span.end, window.is_last, |stall| incidents.push(stall.incident(&server.name, window)));
        }
        incidents
    }

    /// A server that never answers is asked little.
    fn matters_when_idle(&self) -> bool {
        true
    }

    /// Two servers do not freeze for one reason.
    fn groups_alike_subjects(&self) -> bool {
        false
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        match other.kind {
            "retry-storm" => true,
            // Clients catch up.
            "round-trips" | "read-burst" | "write-burst" => other.start >= own.start,
            "errors" => other.subject.name() == "BUSY",
            "big-value" => own.involves(&other.subject),
            _ => false,
        }
    }

    fn gauge(&self) -> Gauge {
        Gauge::Tail
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [stalls, victims, lost_us, longest_us, most_connections] =
            context.needed(incident, [STALLS, VICTIMS, LOST_US, LONGEST_US, MOST_CONNECTIONS])?;
        let server = incident.server.as_deref().filter(|_| !is_explained(incident, context))?;
        // What went on to the end is in no sum.
        let goes_on = stalls == 0 || longest_us > incident.amount + STALL as u64 / 1000;
        if context.is_near_idle() && !goes_on {
            return None;
        }
        let Cause { what, mut doubt, remedy, actions } = cause(incident, server);
        let mut severity = Severity::of(longest_us as f64 / 1e6, STALL_LEVELS);
        if context.summary.quality.circumstances.contains(&Circumstance::ProbedClient) {
            doubt += " The probed client may as well have been slow to read the replies.";
            severity = Severity::Notice;
        }
        let how_long = match stalls {
            _ if goes_on => format!("for {} or more", micros(longest_us)),
            1 => format!("for {}", micros(longest_us)),
            _ => format!("for up to {}, {stalls} times", micros(longest_us)),
        };
        let is_passed_on = |it: &&Incident| {
            it.evidence.under_way.shared_with(&incident.evidence.under_way).length() > 0
                && is_proxy(it, context)
                && !is_proxy(incident, context)
                && is_explained(it, context)
        };
        let proxies: Vec<_> =
            context.incidents.of_kind(KIND).filter(is_passed_on).map(|it| it.subject.name()).collect();
        let behind =
            if proxies.is_empty() { String::new() } else { format!(" So did the clients of {}.", some_of(proxies, 2)) };
        let connections = counted(most_connections, "connection");
        let harm = match goes_on {
            true => format!("Requests on {connections} waited, and no reply to them was seen"),
            false => format!(
                "{} on {}{connections} waited {} in all",
                counted(
                    victims,
                    if matches!(incident.subject, Subject::Command(_)) { "other request" } else { "request" }
                ),
                if most_connections > 1 { "up to " } else { "" },
                micros(lost_us)
            ),
        };
        let slow = if goes_on { String::new() } else { format!(" --slower-than {}ms", STALL / MILLISECOND) };
        Some(Verdict {
            severity,
            evidence: format!("{what} {how_long}. {harm}.{doubt}{behind}"),
            remedy,
            actions,
            figures: json!({"stalls": stalls, "longest_us": longest_us, "total_us": incident.amount.max(longest_us), "goes_on": goes_on, "victims": victims, "lost_us": lost_us, "other_suspects": Vec::from_iter(other_suspects(incident))}),
            options: Some(option("server", server) + &slow),
            ..Verdict::default()
        })
    }
}

/// Who is blamed, and what to do.
struct Cause {
    what: String,
    /// A sentence on the less likely cause, or nothing.
    doubt: String,
    remedy: String,
    actions: Vec<Action>,
}

fn cause(incident: &Incident, server: &str) -> Cause {
    let script = incident.evidence.first(SCRIPTS).map_or(String::new(), |script| format!(" {script}"));
    let others: Vec<_> = other_suspects(incident).collect();
    let Subject::Command(command) = &incident.subject else {
        if incident.evidence.figures([BY_SCRIPTS]) > Some([0]) {
            let (remedy, action) = advice("EVAL");
            let what = format!("A script whose call is not in the capture held {server}");
            return Cause { what, doubt: String::new(), remedy: remedy.into(), actions: vec![action] };
        }
        let (what, doubt) = match &others[..] {
            [] => (format!("With no command to explain it, {server} answered nobody"), String::new()),
            [only] => (format!("{server} answered nobody"), host_is_likelier(&format!("{only}{script}"))),
            _ => (format!("{server} answered nobody"), host_is_likelier(&some_of(&others, 3))),
        };
        return Cause { what, doubt, remedy: AT_THE_HOST.into(), actions: vec![Action::CheckHost] };
    };

    let keys: Vec<_> = incident.evidence.busiest(KEYS).into_iter().map(|(key, _)| key).collect();
    let key = if keys.is_empty() { String::new() } else { format!(" on {}", some_of(keys, 2)) };
    let (remedy, action) = advice(command);
    let mut cause = Cause {
        what: format!(
            "{}{command}{script}{key} held {server}",
            if is_by_crowd(incident) { "Many calls of " } else { "" }
        ),
        doubt: String::new(),
        remedy: remedy.into(),
        actions: vec![action],
    };
    if !others.is_empty() {
        cause.doubt += &format!(" {} ran in the same turn, and may share the blame.", some_of(&others, 3));
    }
    if incident.evidence.figures([SURE]) == Some([0]) {
        cause.doubt += &format!(" Less likely, the host stood still just as {command} came.");
        cause.remedy += OR_THE_HOST;
        if action != Action::CheckHost {
            cause.actions.push(Action::CheckHost);
        }
    }
    cause
}

fn host_is_likelier(commands: &str) -> String {
    format!(" The host is the likelier cause, but {commands} came just before, and may have been slow for once.")
}

fn other_suspects(incident: &Incident) -> impl Iterator<Item = &str> {
    incident.evidence.busiest(COMMANDS).into_iter().map(|(command, _)| command.name())
}

fn is_proxy(incident: &Incident, context: &Context) -> bool {
    incident.server.as_ref().is_some_and(|server| context.summary.proxies.contains_key(server))
}

/// A proxy passes on the stalls of its servers. And a culprit may have become known after its stall, or lie in another
/// part of the capture.
fn is_explained(incident: &Incident, context: &Context) -> bool {
    let has_culprit = |it: &Incident| matches!(it.subject, Subject::Command(_));
    let explains = |other: &&Incident| match other.server == incident.server {
        true => has_culprit(other) && !has_culprit(incident),
        false => is_proxy(incident, context) && !is_proxy(other, context),
    };
    let others: Spans =
        context.incidents.of_kind(KIND).filter(explains).flat_map(|it| it.evidence.under_way.iter()).collect();
    let [longest_us] = incident.evidence.figures([LONGEST_US]).unwrap_or_default();
    let shared_us = others.shared_with(&incident.evidence.under_way).length() as f64 / 1000.0;
    shared_us >= EXPLAINED * incident.amount.max(longest_us) as f64
}
