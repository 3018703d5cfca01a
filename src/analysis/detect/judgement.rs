//! Judges incidents against the whole capture: which matter, how much, and which are one.

use super::context::Context;
use super::detail;
use super::detector::{Detector, Verdict};
use super::evidence::{CLIENTS, KEYS, MOST_SPANS, SERVERS};
use super::finding::{Episode, Finding};
use super::incident::Incident;
use super::incidents::Incidents;
use super::subject::Subject;
use crate::analysis::summary::Spans;
use crate::time::{Instant, Nanos, SECOND, Span};
use serde_json::json;
use std::collections::BTreeSet;

const CLIENTS_NAMED: usize = 5;
/// After a longer rest, a finding has come again.
const SAME_EPISODE: Nanos = 10 * SECOND;

pub struct Judgement {
    /// Worst first, with each cause followed by its effects.
    pub findings: Vec<Finding>,
    /// The kinds of incident that another release noted in a way that this one cannot judge.
    pub unjudged: BTreeSet<String>,
}

impl Judgement {
    pub fn new(context: &Context) -> Judgement {
        let incidents = settled(context);
        let context = &context.with_incidents(&incidents);
        let is_near_idle = context.is_near_idle();
        let detectors = super::detectors::all();
        let mut judged = Vec::new();
        for detector in detectors.iter().filter(|detector| !is_near_idle || detector.matters_when_idle()) {
            let judge = |incident: &Incident| {
                let verdict = detector.judge(incident, context)?;
                Some(finding(detector.as_ref(), incident, verdict, context))
            };
            let mut of_kind: Vec<_> = incidents.of_kind(detector.kind()).filter_map(judge).collect();
            if of_kind.is_empty() {
                of_kind.extend(detector.note_whole(context).iter().filter_map(judge));
            }
            of_kind.sort_by_key(|finding| std::cmp::Reverse(finding.amount));
            judged.extend(of_kind);
        }
        judged.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let mut findings: Vec<Finding> = Vec::new();
        for finding in judged {
            match findings.iter_mut().find(|first| first.is_like(&finding)) {
                Some(first) if first.subject == finding.subject || first.related.contains(&finding.subject) => {}
                Some(first) => first.related.push(finding.subject),
                None => findings.push(finding),
            }
        }
        Judgement { findings: super::causes::arrange(findings, &detectors), unjudged: context.unjudged.take() }
    }
}

fn finding(detector: &dyn Detector, incident: &Incident, verdict: Verdict, context: &Context) -> Finding {
    let span = detector.span(incident);
    let options = verdict.options.unwrap_or_else(|| detail::of_subject(&incident.subject, context));
    let clients = incident.evidence.busiest(CLIENTS);
    let keys = incident.evidence.list(KEYS).map(|(key, _)| key).chain([&incident.subject]).cloned();
    let episodes = episodes(incident, span);
    Finding {
        kind: detector.kind(),
        subject: incident.subject.clone(),
        severity: verdict.severity,
        server: incident.server.clone(),
        start: Instant(span.start),
        end: Instant(span.end),
        episodes: episodes.iter().map(|it| Episode { start: Instant(it.start), end: Instant(it.end) }).collect(),
        evidence: verdict.evidence,
        remedy: verdict.remedy,
        actions: verdict.actions,
        clients: clients.iter().take(CLIENTS_NAMED).map(|(host, _)| host.to_string()).collect(),
        more_clients: clients.len().saturating_sub(CLIENTS_NAMED),
        applications: Default::default(),
        related: Vec::new(),
        caused_by: None,
        effects: Vec::new(),
        figures: verdict.figures,
        prediction: if verdict.prediction.is_null() { json!({}) } else { verdict.prediction },
        drill_down: detail::narrowed(options, incident, span, context),
        family: match detector.groups_alike_subjects() {
            true => family(incident, context),
            false => Some(incident.subject.clone()),
        },
        involved: keys.chain(context.pattern(incident).map(Subject::Pattern)).collect(),
        times: if incident.evidence.under_way.length() > 0 { incident.evidence.under_way.clone() } else { episodes },
        servers: incident
            .server
            .iter()
            .cloned()
            .chain(incident.evidence.list(SERVERS).map(|it| it.0.to_string()))
            .collect(),
        amount: incident.amount,
        rests_on_server_time: verdict.rests_on_server_time,
        gauge: detector.gauge(),
    }
}

fn episodes(incident: &Incident, span: Span) -> Spans {
    let under_way = &incident.evidence.under_way;
    let times = if under_way.length() > 0 { under_way } else { &incident.windows };
    let mut episodes = times.within(span);
    // A window may have been noted after the start or before the end.
    episodes.add(Span { start: span.start, end: span.start });
    episodes.add(Span { start: span.end, end: span.end });
    // So many times may have been compacted, which widens the gaps between them.
    let may_have_moved = times.iter().len() >= MOST_SPANS / 2;
    episodes.bridge(if may_have_moved { SAME_EPISODE.max((span.end - span.start) / 16) } else { SAME_EPISODE });
    episodes
}

/// What alike subjects have in common. Hosts are all alike, and so are servers and channels.
fn family(incident: &Incident, context: &Context) -> Option<Subject> {
    match &incident.subject {
        Subject::Key(_) => context.pattern(incident).map(Subject::Pattern),
        Subject::Host(_) | Subject::Server(_) | Subject::Channel(_) => None,
        Subject::Pattern(_)
        | Subject::Tag(_)
        | Subject::Slot(_)
        | Subject::SlotOn(..)
        | Subject::Command(_)
        | Subject::Script(_)
        | Subject::ErrorCode(_) => Some(incident.subject.clone()),
    }
}

/// The incidents under the report's patterns, with the faint seconds that count and without the others.
fn settled(context: &Context) -> Incidents {
    // Patterns that were learned late, or by another host, come together first.
    let refold = |incident: &Incident| match &incident.subject {
        Subject::Pattern(name) => {
            Incident { subject: Subject::Pattern(context.summary.rules.refold(name)), ..incident.clone() }
        }
        _ => incident.clone(),
    };
    let mut incidents: Incidents = context.incidents.iter().map(refold).collect();
    let context = &context.with_incidents(&incidents);
    let is_alike = |a: &Incident, b: &Incident| a.subject == b.subject && a.server == b.server;
    let mut confirmed = Vec::new();
    for detector in super::detectors::all() {
        let faint: Vec<_> = incidents.faint_of_kind(detector.kind()).collect();
        for seconds in faint.chunk_by(|a, b| is_alike(a, b)) {
            let strong = incidents.of_kind(detector.kind()).find(|it| is_alike(it, seconds[0]));
            let (joining, alone): (Vec<_>, Vec<_>) = seconds
                .iter()
                .partition(|faint| strong.is_some_and(|it| it.windows.within(faint.first_second()).length() > 0));
            let counting = joining.into_iter().chain(detector.confirm(&alone, context));
            confirmed.extend(counting.map(|faint| faint.clone().faint_unless(true)));
        }
    }
    incidents.extend(confirmed);
    incidents
}

/// Every kind of finding.
pub fn kinds() -> Vec<&'static str> {
    super::detectors::all().iter().map(|detector| detector.kind()).collect()
}
