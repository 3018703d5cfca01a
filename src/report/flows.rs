//! What the flows tell: a host's applications, a script's keys, and who is behind a finding.

use super::figures::{Scale, ServerTime};
use crate::analysis::detect::{Finding, Subject};
use crate::analysis::pattern::OTHER;
use crate::analysis::summary::{Flow, Flows, Summary, Way, condensed, gathered};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// The most that a page draws.
const MOST_ROWS: usize = 1000;

#[derive(Debug, Serialize)]
pub struct ApplicationRow {
    /// None for the connections that announced nothing, or did so before the capture.
    pub name: Option<String>,
    pub count: u64,
    pub share: f64,
    pub rate: Option<f64>,
    pub bytes: u64,
    #[serde(flatten)]
    pub server_time: ServerTime,
}

/// An application on all its hosts.
#[derive(Debug, Serialize)]
pub struct FleetRow {
    #[serde(flatten)]
    pub application: ApplicationRow,
    /// None if some were not kept.
    pub hosts: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct FlowRow {
    pub host: String,
    pub application: Option<String>,
    pub command: String,
    pub script: Option<String>,
    pub pattern: Option<String>,
    pub commands: u64,
    pub uses: u64,
    pub bytes: u64,
    pub server_ns: u64,
}

/// Empty if a part of the traffic comes from an older summary.
pub(super) fn rows(summary: &Summary) -> Vec<FlowRow> {
    let flows = condensed(complete(summary).cloned().unwrap_or_default(), MOST_ROWS).into_iter();
    let row = |(Way { host, application, command, script, pattern, .. }, Flow { commands, uses, bytes, server_ns })| {
        FlowRow { host, application, command, script, pattern, commands, uses, bytes, server_ns }
    };
    flows.map(row).collect()
}

fn complete(summary: &Summary) -> Option<&Flows> {
    let commands = summary.flows.values().map(|flow| flow.commands).sum::<u64>();
    (commands == summary.servers.values().map(|server| server.usage.counts.count).sum::<u64>())
        .then_some(&summary.flows)
}

fn of_host<'a>(flows: &'a Flows, host: &'a str) -> impl Iterator<Item = (&'a Way, &'a Flow)> {
    flows.range(Way { host: host.into(), ..Way::default() }..).take_while(move |(way, _)| way.host == host)
}

/// The flows of a host, unless some of them were not kept.
fn all_of_host<'a>(summary: &'a Summary, host: &'a str) -> Option<Vec<(&'a Way, &'a Flow)>> {
    let flows: Vec<_> = of_host(&summary.flows, host).collect();
    let commands = flows.iter().map(|(_, flow)| flow.commands).sum::<u64>();
    (commands == summary.clients.get(host)?.usage.counts.count).then_some(flows)
}

pub(super) fn applications(summary: &Summary, host: &str, scale: Scale) -> Option<Vec<ApplicationRow>> {
    let is_metered = summary.clients.get(host)?.usage.counts.known_server_ns().is_some();
    Some(by_application(&all_of_host(summary, host)?, is_metered, scale))
}

/// Empty unless a named application runs on several hosts.
pub(super) fn fleets(summary: &Summary, scale: Scale) -> Vec<FleetRow> {
    let flows: Vec<_> = complete(summary).into_iter().flatten().collect();
    let mut hosts = BTreeMap::<_, BTreeSet<&str>>::new();
    for (way, _) in &flows {
        hosts.entry(&way.application).or_default().insert(&way.host);
    }
    let row = |application: ApplicationRow| {
        let hosts = &hosts[&application.name];
        FleetRow { hosts: (!hosts.contains(OTHER)).then_some(hosts.len()), application }
    };
    let is_metered = summary.totals().counts.known_server_ns().is_some();
    let rows: Vec<_> = by_application(&flows, is_metered, scale).into_iter().map(row).collect();
    let is_fleet = |row: &FleetRow| row.hosts != Some(1) && row.application.name.as_ref().is_some_and(|it| it != OTHER);
    if rows.iter().any(is_fleet) { rows } else { Vec::new() }
}

/// The busiest first. A name under which connections only greeted is left out.
fn by_application(flows: &[(&Way, &Flow)], is_metered: bool, scale: Scale) -> Vec<ApplicationRow> {
    let working: BTreeSet<_> =
        flows.iter().filter(|(way, _)| !is_greeting(&way.command)).map(|(way, _)| &way.application).collect();
    let flows = flows.iter().filter(|(way, _)| working.is_empty() || working.contains(&way.application));
    let flows = gathered(flows.map(|&(way, &flow)| (way.application.clone(), flow)));
    let row = |(name, Flow { commands, bytes, server_ns, .. })| ApplicationRow {
        name,
        count: commands,
        share: scale.share(commands),
        rate: scale.rate(commands),
        bytes,
        server_time: scale.server_time(is_metered.then_some(server_ns), commands),
    };
    let mut rows: Vec<_> = flows.into_iter().map(row).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.count));
    rows
}

/// For each script with keys, their one pattern, or their common start with `…`, or else the busiest of them.
pub(super) fn patterns_of_scripts(summary: &Summary) -> BTreeMap<&str, String> {
    let mut uses = BTreeMap::<&str, BTreeMap<&str, u64>>::new();
    for (way, flow) in &summary.flows {
        if let (Some(script), Some(pattern)) = (&way.script, way.pattern.as_ref().filter(|it| *it != OTHER)) {
            *uses.entry(script).or_default().entry(pattern).or_default() += flow.uses;
        }
    }
    let pattern = |uses: BTreeMap<&str, u64>| {
        let (&busiest, _) = uses.iter().rev().max_by_key(|row| row.1)?;
        let start = common_start(uses.keys().copied());
        Some(if uses.len() == 1 || start.len() < 2 { busiest.into() } else { format!("{start}…") })
    };
    uses.into_iter().filter_map(|(script, uses)| Some((script, pattern(uses)?))).collect()
}

/// Up to the end of a part.
pub fn common_start<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    let first = names.next().unwrap_or_default();
    let starts = first.rmatch_indices([':', '/', '|', '.', '_', '-']).map(|(at, _)| &first[..=at]);
    starts.into_iter().find(|start| names.clone().all(|name| name.starts_with(start))).unwrap_or_default()
}

/// The commands that have named several keys at once.
pub(super) fn commands_with_many_keys(summary: &Summary) -> BTreeSet<String> {
    summary.flows.iter().filter(|(_, flow)| flow.uses > flow.commands).map(|(way, _)| way.command.clone()).collect()
}

/// For each of a finding's hosts, the application that is behind it, where the flows leave no doubt.
pub(super) fn name_applications(finding: &mut Finding, summary: &Summary) {
    let is_about = |way: &Way| match &finding.subject {
        Subject::Command(name) => way.command == *name,
        Subject::Script(name) => way.script.as_ref() == Some(name),
        Subject::Pattern(name) => way.pattern.as_ref() == Some(name),
        Subject::Key(name) => summary.keys.rows.get(name).is_none_or(|key| way.pattern.as_ref() == Some(&key.pattern)),
        Subject::ErrorCode(code) => summary.errors.get(code).is_none_or(|errors| errors.0.contains_key(&way.command)),
        _ => true,
    };
    let application = |host: &String| {
        let flows = all_of_host(summary, host)?.into_iter().filter(|(way, _)| is_about(way));
        let flows =
            flows.filter(|(way, _)| !is_greeting(&way.command) || matches!(finding.subject, Subject::Command(_)));
        let names: BTreeSet<_> = flows.map(|(way, _)| &way.application).collect();
        (*names.first().filter(|_| names.len() == 1)?).clone()
    };
    finding.applications = finding.clients.iter().map(application).collect();
}

/// What a connection may send before its name.
fn is_greeting(command: &str) -> bool {
    matches!(command.split(' ').next(), Some("AUTH" | "HELLO" | "CLIENT" | "SELECT"))
}
