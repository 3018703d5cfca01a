//! Judges incidents against the whole capture: which matter, how much, and what to do.

use super::incident::{Evidence, Incident, Incidents, Kind, busiest};
use super::thresholds::{self, Levels};
use super::{hot_slot, hot_tag, imbalance};
use crate::analysis::cluster::Cluster;
use crate::analysis::summary::{Counts, Summary};
use crate::time::{Instant, MILLISECOND, SECOND, rfc3339};
use serde::Serialize;
use serde_json::Value;

const CLIENTS_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[value(alias = "info")]
    Notice,
    Warning,
    Critical,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub subject: String,
    pub severity: Severity,
    pub server: Option<String>,
    pub start: Instant,
    pub end: Instant,
    pub evidence: String,
    pub remedy: String,
    /// The busiest first.
    pub clients: Vec<String>,
    /// Other subjects with the same cause.
    pub related: Vec<String>,
    /// The numbers in `evidence`, and those in `remedy`.
    pub figures: Value,
    pub prediction: Value,
    /// The options that show its detail.
    pub drill_down: String,
    /// Findings with the same cause are one, and a diff follows it from capture to capture.
    #[serde(skip)]
    cause: String,
    /// Its measure, as a share of the critical level.
    #[serde(skip)]
    weight: f64,
}

impl Finding {
    pub fn has_the_cause_of(&self, other: &Finding) -> bool {
        self.kind == other.kind && (self.cause == other.cause || self.subject == other.subject)
    }
}

/// What an incident is judged against.
pub struct Context<'a> {
    pub(super) summary: &'a Summary,
    pub(super) cluster: Option<&'a Cluster>,
    pub(super) incidents: &'a Incidents,
    pub(super) totals: Counts,
}

/// What a detector has to say about an incident that matters.
pub(super) struct Verdict {
    pub measure: f64,
    pub levels: Levels,
    pub evidence: String,
    pub remedy: String,
    pub figures: Value,
    pub prediction: Value,
    pub options: String,
}

impl<'a> Context<'a> {
    pub fn new(summary: &'a Summary, incidents: &'a Incidents, cluster: Option<&'a Cluster>) -> Self {
        Context { summary, cluster, incidents, totals: summary.totals().counts }
    }

    /// From the first command to the last. The idle ends of a capture say nothing about its usual load.
    pub(super) fn active_seconds(&self) -> f64 {
        let width = self.summary.timeline.width();
        let buckets = self.summary.timeline.buckets();
        let active = buckets.first().zip(buckets.last()).map_or(0, |(first, last)| last.0 + width - first.0);
        crate::time::seconds(active).min(self.summary.duration())
    }

    pub(super) fn has_lasted(&self, incident: &Incident) -> bool {
        let needed = thresholds::LASTING_SECONDS.min(self.active_seconds() / 3.0);
        incident.duration() >= needed || incident.amount as f64 >= thresholds::HEAVY_RATE
    }

    /// The pattern that the incident's keys have in the report.
    pub(super) fn pattern(&self, incident: &Incident) -> Option<String> {
        busiest(&incident.patterns).first().map(|(pattern, _)| self.summary.rules.refold(pattern))
    }

    pub(super) fn others(&self, kind: Kind) -> impl Iterator<Item = &Incident> {
        self.incidents.iter().filter(move |incident| incident.kind == kind)
    }

    /// Each node's uses a second while the incident lasted, without the incident's own.
    pub(super) fn other_load(&self, incident: &Incident) -> Option<Vec<f64>> {
        let cluster = self.cluster?;
        let mut loads: Vec<_> =
            cluster.nodes.iter().map(|node| node.load.map(|load| load as f64)).collect::<Option<_>>()?;
        let home = &mut loads[cluster.node_of(incident.server.as_deref()?, incident_slot(incident)?)?];
        *home = (*home - incident.amount as f64).max(0.0);
        // The timeline tells how much of that other load fell into the incident's time.
        let width = self.summary.timeline.width();
        let buckets = self.summary.timeline.buckets();
        let meanwhile = buckets.iter().filter(|(start, _)| (incident.start - width..=incident.end).contains(start));
        let (commands, seconds) =
            meanwhile.fold((0, 0.0), |sum, (_, moment)| (sum.0 + moment.commands, sum.1 + crate::time::seconds(width)));
        let part = crate::units::share(
            commands.saturating_sub(incident.amount),
            self.totals.count.saturating_sub(incident.amount),
        );
        (loads.len() > 1).then(|| loads.iter().map(|load| load * part / seconds.max(incident.duration())).collect())
    }

    fn is_near_idle(&self) -> bool {
        let seconds = self.summary.duration();
        let busiest_second = self.summary.seconds.buckets().iter().map(|bucket| bucket.1).max();
        (self.totals.count as f64) < thresholds::IDLE_MEAN_RATE * seconds
            && busiest_second < Some(thresholds::IDLE_PEAK_COMMANDS)
            && (self.totals.bytes() as f64) < thresholds::IDLE_BYTES_PER_SECOND * seconds
    }
}

fn incident_slot(incident: &Incident) -> Option<u16> {
    match &incident.evidence {
        Evidence::HotKey(heat) => Some(heat.slot),
        Evidence::HotSlot(heat) => Some(heat.slot),
        _ => None,
    }
}

/// The findings, worst first.
pub fn findings(context: &Context) -> Vec<Finding> {
    // Patterns that were learned late, or by another host, come together first.
    let refold = |incident: &Incident| match incident.kind {
        Kind::SynchronizedExpiry | Kind::WriteBurst => {
            Incident { subject: context.summary.rules.refold(&incident.subject), ..incident.clone() }
        }
        _ => incident.clone(),
    };
    let incidents: Incidents = context.incidents.iter().map(refold).collect();
    let mut judged: Vec<_> = incidents.iter().filter_map(|incident| judge(incident, context)).collect();
    if !judged.iter().any(|finding| finding.kind == Kind::NodeImbalance) {
        judged.extend(imbalance::over_the_whole(context).and_then(|incident| judge(&incident, context)));
    }
    if context.is_near_idle() {
        judged.retain(|finding| finding.kind == Kind::ConnectionChurn);
    }
    judged.sort_by(|a, b| b.severity.cmp(&a.severity).then(a.kind.cmp(&b.kind)).then(b.weight.total_cmp(&a.weight)));
    let mut findings: Vec<Finding> = Vec::new();
    for finding in judged {
        match findings.iter_mut().find(|first| first.has_the_cause_of(&finding)) {
            Some(first) if first.subject == finding.subject || first.related.contains(&finding.subject) => {}
            Some(first) => first.related.push(finding.subject),
            None => findings.push(finding),
        }
    }
    findings
}

fn judge(incident: &Incident, context: &Context) -> Option<Finding> {
    let verdict = match &incident.evidence {
        Evidence::HotKey(heat) => heat.judge(incident, context),
        Evidence::BigValue(bulk) => bulk.judge(incident, context),
        Evidence::Stampede(herds) => herds.judge(incident),
        Evidence::Expiry(deadlines) => deadlines.judge(incident, context),
        Evidence::WriteBurst(burst) => burst.judge(incident, context),
        Evidence::Stall(silences) => silences.judge(incident),
        Evidence::RetryStorm(retries) => retries.judge(incident),
        Evidence::Churn(connections) => connections.judge(incident, context),
        Evidence::HotSlot(heat) if incident.kind == Kind::HotHashTag => hot_tag::judge(heat, incident, context),
        Evidence::HotSlot(heat) => hot_slot::judge(heat, incident, context),
        Evidence::Imbalance(loads) => loads.judge(incident, context),
        Evidence::Redirects(detours) => detours.judge(incident, context),
    }?;
    let (start, end) = match &incident.evidence {
        Evidence::Expiry(deadlines) => deadlines.spike()?.written,
        _ => (incident.start, incident.end),
    };
    let cause = match incident.kind {
        kind if kind.is_about_a_key() => context.pattern(incident).unwrap_or_default(),
        Kind::ConnectionChurn | Kind::Redirects | Kind::RetryStorm | Kind::NodeImbalance => String::new(),
        _ => incident.subject.clone(),
    };
    let [warning, critical] = verdict.levels;
    // The whole capture, if the finding fills most of it; else its time with a margin.
    let is_brief = 2.0 * crate::time::seconds(end - start) < context.summary.duration();
    let time = |moment| rfc3339(moment)[..23].to_owned() + "Z";
    let when = format!(" --since {} --until {}", time(start - 10 * MILLISECOND), time(end + SECOND / 10));
    Some(Finding {
        kind: incident.kind,
        subject: incident.subject.clone(),
        severity: match verdict.measure {
            measure if measure >= critical => Severity::Critical,
            measure if measure >= warning => Severity::Warning,
            _ => Severity::Notice,
        },
        server: incident.server.clone(),
        start: Instant(start),
        end: Instant(end),
        evidence: verdict.evidence,
        remedy: verdict.remedy,
        clients: busiest(&incident.clients).iter().take(CLIENTS_NAMED).map(|(host, _)| host.to_string()).collect(),
        related: Vec::new(),
        figures: verdict.figures,
        prediction: verdict.prediction,
        drill_down: verdict.options + if is_brief && !incident.kind.is_about_a_key() { &when } else { "" },
        cause,
        weight: verdict.measure / critical,
    })
}

/// An option with its value, quoted for a shell.
pub(super) fn option(name: &str, value: &str) -> String {
    format!("--{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, crate::units::shell_word(value))
}

/// `a, b and 3 more`
pub(super) fn some_of<Name: std::fmt::Display>(names: impl IntoIterator<Item = Name>, most: usize) -> String {
    let mut names = names.into_iter();
    let listed = names.by_ref().take(most).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {} more", crate::units::count(more as u64)),
    }
}
