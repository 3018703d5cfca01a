//! Version 1, where each detector had a type of evidence. It is read by making it version 2.

use super::containers::{Series, Spans};
use super::stored::SlotNumber;
use super::stored::Stored;
use super::tables::{Distinct, Summary};
use super::v2::{self, KeySet, Subject};
use crate::analysis;
use crate::analysis::label::{self, Label};
use crate::time::SECOND;
use serde::Deserialize;
use std::collections::BTreeMap;

type ByName = BTreeMap<String, u64>;

#[derive(Deserialize)]
pub struct Analysis {
    origin: Option<String>,
    redacted_with: Option<String>,
    whole: Summary,
    selected: Option<Summary>,
    incidents: Vec<Incident>,
}

#[derive(Deserialize)]
struct Incident {
    kind: String,
    subject: String,
    server: Option<String>,
    start: i64,
    end: i64,
    seconds: f64,
    amount: u64,
    clients: ByName,
    commands: ByName,
    keys: ByName,
    patterns: ByName,
    evidence: Evidence,
}

/// Figures that kept their names in version 2 are read by name.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Evidence {
    HotKey { uses: ByName, slot: SlotNumber },
    BigValue(ByName),
    Stampede(ByName),
    Expiry { writes: u64, seconds: BTreeMap<i64, Deadline> },
    WriteBurst(ByName),
    Stall(ByName),
    RetryStorm(ByName),
    Churn(ByName),
    HotSlot { slot: SlotNumber, server_operations: u64, keys: Distinct, narrowed: BTreeMap<SlotNumber, u64> },
    Imbalance(BTreeMap<String, BTreeMap<SlotNumber, u64>>),
    Redirects { asked: u64, wasted_us: u64, slots: Vec<SlotNumber> },
}

#[derive(Deserialize)]
struct Deadline {
    keys: Distinct,
    writes: u64,
    written: Option<(i64, i64)>,
}

const PEAKS: [&str; 4] = ["largest_bytes", "most_elements", "longest_us", "most_connections"];

impl Analysis {
    pub fn restore(self) -> anyhow::Result<analysis::Analysis> {
        let start = self.whole.spans.first().map_or(0, |span| span.0);
        let incidents = self.incidents.into_iter().map(|incident| incident.upgrade(start));
        let mut analysis: analysis::Analysis = v2::Analysis {
            origin: self.origin,
            sources: Vec::new(),
            ends_with_packets: false,
            readings: BTreeMap::new(),
            redacted_with: self.redacted_with,
            has_older_names: false,
            whole: self.whole,
            selected: self.selected,
            incidents: incidents.collect(),
            incidents_of_servers: None,
            unknown_kinds: Vec::new(),
            watched_kinds: None,
            lead_ins: Vec::new(),
        }
        .restore()?;
        for summary in analysis.summaries() {
            summary.servers.values_mut().for_each(|server| server.watched = summary.spans.clone());
        }
        if let Some(files) = analysis.origin.clone().filter(|origin| origin.starts_with("resptap analyze")) {
            analysis.ends_with_packets = !Label::parse(analysis.shown().selection.as_deref()).has(&label::TIME);
            if !analysis.ends_with_packets {
                analysis.note_cut(&files, &format!("{:?}", analysis.whole.quality.counters));
            }
        }
        Ok(analysis)
    }
}

impl Incident {
    fn subject(&self) -> Subject {
        let kind = match &self.evidence {
            Evidence::HotKey { .. } | Evidence::BigValue(_) | Evidence::Stampede(_) => "key",
            Evidence::Expiry { .. } | Evidence::WriteBurst(_) => "pattern",
            Evidence::Stall(_) if self.server.as_ref() != Some(&self.subject) => "command",
            Evidence::Stall(_) | Evidence::RetryStorm(_) | Evidence::Imbalance(_) => "server",
            Evidence::Churn(_) | Evidence::Redirects { .. } => "host",
            Evidence::HotSlot { slot, .. } if self.kind == "hot-slot" => return Subject::slot(*slot, ""),
            Evidence::HotSlot { .. } => "tag",
        };
        Subject::named(kind, &self.subject)
    }

    fn lists(&self) -> BTreeMap<String, Vec<(Subject, u64)>> {
        let list = |name: &str, kind: &str, counts: &ByName| {
            (name.into(), counts.iter().map(|(name, &count)| (Subject::named(kind, name), count)).collect())
        };
        let commands = match self.evidence {
            Evidence::Stall(_) => list("scripts", "script", &self.commands),
            _ => list("commands", "command", &self.commands),
        };
        let clients = list("clients", "host", &self.clients);
        [clients, commands, list("keys", "key", &self.keys), list("patterns", "pattern", &self.patterns)].into()
    }

    /// Only the length of its windows was kept, so they are taken to follow each other.
    fn upgrade(self, capture_start: i64) -> v2::Incident {
        let subject = self.subject();
        let span = (self.start, self.end);
        let mut lists = self.lists();
        let mut list = |name: &str, entries: Vec<_>| drop(lists.insert(name.into(), entries));
        let mut key_sets = BTreeMap::new();
        let mut figures = match self.evidence {
            Evidence::BigValue(figures)
            | Evidence::Stampede(figures)
            | Evidence::WriteBurst(figures)
            | Evidence::Stall(figures)
            | Evidence::RetryStorm(figures)
            | Evidence::Churn(figures) => figures,
            Evidence::HotKey { uses, slot } => {
                list("slots", vec![(Subject::slot(slot, ""), self.amount)]);
                uses
            }
            Evidence::Expiry { writes, seconds } => {
                let key_set = |it: Deadline| KeySet { keys: it.keys, uses: it.writes, span: it.written };
                key_sets.extend(seconds.into_iter().map(|(second, deadline)| (second, key_set(deadline))));
                [("writes".into(), writes)].into()
            }
            Evidence::HotSlot { slot, server_operations, keys, narrowed } => {
                list("slots", vec![(Subject::slot(slot, ""), self.amount)]);
                list("narrowed", narrowed.into_iter().map(|(slot, uses)| (Subject::slot(slot, ""), uses)).collect());
                key_sets.insert(0, KeySet { keys, uses: self.amount, span: Some(span) });
                [("server_operations".into(), server_operations)].into()
            }
            Evidence::Imbalance(servers) => {
                let loads = servers.iter().flat_map(|(server, slots)| {
                    slots.iter().map(move |(&slot, &uses)| (Subject::slot(slot, server), uses))
                });
                list("loads", loads.collect());
                ByName::new()
            }
            Evidence::Redirects { asked, wasted_us, slots } => {
                list("slots", slots.into_iter().map(|slot| (Subject::slot(slot, ""), 1)).collect());
                [("asked".into(), asked), ("wasted_us".into(), wasted_us)].into()
            }
        };
        let under_way =
            figures.remove("busy_ms").map(|millis| lasting(span.0, millis as f64 / 1000.0)).unwrap_or_default();
        let windows = lasting(capture_start.max(span.0 / SECOND * SECOND), self.seconds);
        let (peaks, sums) = figures.into_iter().partition(|(name, _)| PEAKS.contains(&name.as_str()));
        let Incident { kind, server, amount, .. } = self;
        v2::Incident {
            kind,
            subject,
            server,
            span: Some(span),
            windows,
            is_faint: false,
            amount,
            sums,
            peaks,
            lists,
            key_sets,
            under_way,
            course: Series::default(),
            parts: None,
        }
    }
}

/// So many seconds from `start` on.
fn lasting(start: i64, seconds: f64) -> Spans {
    vec![(start, start.saturating_add((seconds * SECOND as f64).round() as i64))]
}
