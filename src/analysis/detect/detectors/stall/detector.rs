//! Notes the stalls of each server, and judges them.

use super::record::{BY_SCRIPTS, KIND, LONGEST_US, LOST_US, MOST_CONNECTIONS, STALL, STALLS, VICTIMS};
use super::watch::Watch;
use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{KEYS, SCRIPTS};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::Chunk;
use crate::analysis::summary::Spans;
use crate::analysis::window::Window;
use crate::decode::command::{Purpose, Role};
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
            self.0[server].observe(item.event, chunk.keys(item).first().map_or(0, |key| chunk.pattern(key).hash));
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
        let is_by_script = incident.evidence.figures([BY_SCRIPTS]) > Some([0]);
        let script = incident.evidence.first(SCRIPTS).map_or(String::new(), |script| format!(" {script}"));
        let key = incident.evidence.first(KEYS).map_or(String::new(), |key| format!(" on {key}"));
        let (cause, (advice, action)) = match &incident.subject {
            Subject::Command(command) => (format!("{command}{script}{key} held {server}"), advice(command)),
            _ if is_by_script => (format!("A script whose call is not in the capture held {server}"), advice("EVAL")),
            _ => (format!("With no command to explain it, {server} answered nobody"), (AT_THE_HOST, Action::CheckHost)),
        };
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
            severity: Severity::of(longest_us as f64 / 1e6, STALL_LEVELS),
            evidence: format!("{cause} {how_long}. {harm}.{behind}"),
            remedy: advice.into(),
            actions: vec![action],
            figures: json!({"stalls": stalls, "longest_us": longest_us, "total_us": incident.amount.max(longest_us), "goes_on": goes_on, "victims": victims, "lost_us": lost_us}),
            options: Some(option("server", server) + &slow),
            ..Verdict::default()
        })
    }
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

const AT_THE_HOST: &str = "Look at the host: a fork for a snapshot, swapping, CPU limits, a slow disk under AOF, many TLS \
    handshakes, or a client that was not watched. SLOWLOG GET shows whether a command that is usually quick was slow. After CONFIG SET \
    latency-monitor-threshold 25, LATENCY DOCTOR names the server's own stalls, such as a large key that expires.";

fn advice(command: &str) -> (&'static str, Action) {
    match (command, Role::of(command), Purpose::of(command)) {
        ("KEYS", ..) => ("Use SCAN with a small COUNT.", Action::Page),
        ("DEL", ..) => ("Use UNLINK, which frees memory in the background.", Action::Unlink),
        ("FLUSHALL" | "FLUSHDB", ..) => ("Add ASYNC.", Action::Unlink),
        ("SAVE", ..) => ("Use BGSAVE.", Action::Rewrite),
        ("BGSAVE" | "BGREWRITEAOF", ..) => (
            "It forks, which takes longer the more memory is in use: see latest_fork_usec in INFO stats. Turn transparent \
             huge pages off, or save on a replica.",
            Action::CheckHost,
        ),
        ("DEBUG", ..) => {
            ("Find the program on that host. An ACL rule, -debug, forbids the command.", Action::FixClient)
        }
        ("RENAME", ..) | (.., Purpose::Store) => (
            "If it replaced a large value, the time went into freeing that. With lazyfree-lazy-server-del yes, that is \
             done in the background.",
            Action::Unlink,
        ),
        (_, Role::Pause, _) => (
            "A failover or an upgrade sends this. If it was not meant, find the program on that host. CLIENT UNPAUSE ends \
             a pause of writes.",
            Action::FixClient,
        ),
        (.., Purpose::Script) => (
            "Give each call of the script less to do. If it need not be atomic as a whole, split it into calls of a \
             millisecond or two.",
            Action::Rewrite,
        ),
        (_, Role::Exec, _) => {
            ("If the transaction's slow command need not be atomic with the rest, take it out.", Action::Rewrite)
        }
        (_, Role::WholeCollection | Role::IndexRange | Role::ScoreRange, _) => ("Read it in pages.", Action::Page),
        _ => ("SLOWLOG GET shows whether it was slow itself. If so, give each call less to work on.", Action::Rewrite),
    }
}
