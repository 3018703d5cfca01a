//! Version 2. An incident's kind and figures are plain words, so a new detector needs no new version.

use super::containers::{Series, Spans};
use super::stored::{SlotNumber, Stored};
use super::tables::{Distinct, Quality, Summary};
use crate::analysis::{self, detect};
use crate::decode::key::Slot;
use crate::time::Span;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const FIRST_KINDS: &str = "stall retry-storm hot-read-key hot-write-key big-value stampede hot-hash-tag hot-slot \
    node-imbalance redirects connection-churn synchronized-expiry write-burst";

#[derive(Serialize, Deserialize)]
pub struct Analysis {
    pub origin: Option<String>,
    pub sources: Vec<String>,
    pub ends_with_packets: bool,
    pub readings: BTreeMap<String, Quality>,
    pub redacted_with: Option<String>,
    pub has_older_names: bool,
    pub whole: Summary,
    pub selected: Option<Summary>,
    pub incidents: Vec<Incident>,
    pub incidents_of_servers: Option<Vec<Incident>>,
    pub unknown_kinds: Vec<String>,
    /// Nil stands for those of release 0.1.0.
    pub watched_kinds: Option<Vec<String>>,
    pub lead_ins: Vec<Analysis>,
}

#[derive(Serialize, Deserialize)]
pub struct Incident {
    pub kind: String,
    pub subject: Subject,
    pub server: Option<String>,
    /// A faint one may have none.
    pub span: Option<(i64, i64)>,
    pub windows: Spans,
    pub is_faint: bool,
    pub amount: u64,
    pub sums: BTreeMap<String, u64>,
    pub peaks: BTreeMap<String, u64>,
    pub lists: BTreeMap<String, Vec<(Subject, u64)>>,
    pub key_sets: BTreeMap<i64, KeySet>,
    pub under_way: Spans,
    pub course: Series<u64>,
    pub parts: Option<BTreeMap<String, Series<u64>>>,
}

/// Its type, its name, and a slot for the types that have one.
#[derive(Serialize, Deserialize)]
pub struct Subject(pub String, pub String, pub Option<SlotNumber>);

#[derive(Serialize, Deserialize)]
pub struct KeySet {
    pub keys: Distinct,
    pub uses: u64,
    pub span: Option<(i64, i64)>,
}

impl Stored<analysis::Analysis> for Analysis {
    fn store(it: &analysis::Analysis) -> Self {
        let incidents = |all: &detect::Incidents| all.iter().map(Incident::store).collect();
        Analysis {
            origin: it.origin.clone(),
            sources: Stored::store(&it.sources),
            ends_with_packets: it.ends_with_packets,
            readings: Stored::store(&it.readings),
            lead_ins: Vec::new(),
            redacted_with: it.redacted_with.clone(),
            has_older_names: it.has_older_names,
            whole: Stored::store(&it.whole),
            selected: Stored::store(&it.selected),
            incidents: incidents(&it.incidents),
            incidents_of_servers: it.incidents_of_servers.as_ref().map(incidents),
            unknown_kinds: Stored::store(&it.unknown_kinds),
            watched_kinds: Some(
                detect::kinds()
                    .into_iter()
                    .map(String::from)
                    .filter(|kind| !it.unwatched_kinds.contains(kind))
                    .collect(),
            ),
        }
    }

    fn restore(self) -> Result<analysis::Analysis> {
        let whole = self.whole.restore()?;
        let selected = self.selected.restore()?;
        let are_alike =
            |other: &analysis::summary::Summary| other.hidden_slots.is_some() == whole.hidden_slots.is_some();
        ensure!(selected.iter().all(are_alike), "it is redacted in part");
        let kinds = detect::kinds();
        let watched = self.watched_kinds.unwrap_or_else(|| FIRST_KINDS.split(' ').map(String::from).collect());
        let unwatched_kinds =
            kinds.iter().map(|&kind| kind.to_owned()).filter(|kind| !watched.contains(kind)).collect();
        let mut unknown_kinds: BTreeSet<String> = self.unknown_kinds.restore()?;
        let mut known = |saved: Vec<Incident>| -> Result<_> {
            let mut incidents = detect::Incidents::default();
            for incident in saved {
                let kind = incident.kind.clone();
                match incident.restore(&|index| whole.slot(index))?.filter(|_| kinds.contains(&kind.as_str())) {
                    Some(incident) => incidents.add(incident),
                    None => drop(unknown_kinds.insert(kind.restore()?)),
                }
            }
            Ok(incidents)
        };
        let incidents = known(self.incidents)?;
        let incidents_of_servers = self.incidents_of_servers.map(known).transpose()?;
        Ok(analysis::Analysis {
            origin: self.origin.restore()?,
            sources: self.sources.restore()?,
            ends_with_packets: self.ends_with_packets,
            readings: self.readings.restore()?,
            incidents_of_servers,
            redacted_with: self.redacted_with.restore()?,
            has_older_names: self.has_older_names,
            whole,
            selected,
            incidents,
            unknown_kinds,
            unwatched_kinds,
        })
    }
}

/// Whether a slot is a number or an alias is said once, by the summary.
type Slots<'a> = &'a dyn Fn(u16) -> Slot;

impl Incident {
    fn store(it: &detect::Incident) -> Self {
        let detect::Evidence { sums, peaks, lists, key_sets, under_way, course, parts } = &it.evidence;
        let list =
            |list: &BTreeMap<_, u64>| list.iter().map(|(subject, &count)| (Subject::store(subject), count)).collect();
        Incident {
            kind: it.kind.to_string(),
            subject: Subject::store(&it.subject),
            server: it.server.clone(),
            span: store_span(it.span),
            windows: Stored::store(&it.windows),
            is_faint: it.is_faint,
            under_way: Stored::store(under_way),
            course: Stored::store(course),
            parts: Some(Stored::store(parts)),
            amount: it.amount,
            sums: Stored::store(sums),
            peaks: Stored::store(peaks),
            lists: lists.iter().map(|(name, subjects)| (name.to_string(), list(subjects))).collect(),
            key_sets: key_sets.iter().map(|(&number, set)| (number, KeySet::store(set))).collect(),
        }
    }

    /// What has a type of subject from a later release is left out, because nothing here could redact it.
    fn restore(self, slots: Slots) -> Result<Option<detect::Incident>> {
        let Some(subject) = self.subject.restore(slots)? else { return Ok(None) };
        let mut lists = BTreeMap::new();
        for (name, entries) in self.lists {
            let list: &mut BTreeMap<_, _> = lists.entry(name.restore()?).or_default();
            for (subject, count) in entries {
                list.extend(subject.restore(slots)?.zip(Some(count.restore()?)));
            }
        }
        let span: Option<Span> = self.span.restore()?;
        let windows: analysis::summary::Spans = self.windows.restore()?;
        ensure!(self.is_faint || span.or(windows.hull()).is_some(), "an incident has no time");
        Ok(Some(detect::Incident {
            kind: self.kind.restore()?,
            subject,
            server: self.server.restore()?,
            span: span.or(windows.hull().filter(|_| !self.is_faint)).unwrap_or_default(),
            windows,
            is_faint: self.is_faint,
            amount: self.amount.restore()?,
            evidence: detect::Evidence {
                sums: self.sums.restore()?,
                peaks: self.peaks.restore()?,
                lists,
                key_sets: self.key_sets.restore()?,
                under_way: self.under_way.restore()?,
                course: self.course.restore()?,
                parts: self.parts.unwrap_or_default().restore()?,
            },
        }))
    }
}

impl Subject {
    pub fn named(kind: &str, name: &str) -> Self {
        Subject(kind.into(), name.into(), None)
    }

    /// With no server's name, it is the slot wherever it was served.
    pub fn slot(slot: SlotNumber, server: &str) -> Self {
        Subject("slot".into(), server.into(), Some(slot))
    }

    fn store(subject: &detect::Subject) -> Self {
        use detect::Subject::*;
        match subject {
            Key(name) => Subject::named("key", name),
            Pattern(name) => Subject::named("pattern", name),
            Host(name) => Subject::named("host", name),
            Tag(name) => Subject::named("tag", name),
            Slot(slot) => Subject::slot(SlotNumber(slot.index()), ""),
            SlotOn(slot, server) => Subject::slot(SlotNumber(slot.index()), server),
            Server(name) => Subject::named("server", name),
            Command(name) => Subject::named("command", name),
            Script(name) => Subject::named("script", name),
            Channel(name) => Subject::named("channel", name),
            ErrorCode(name) => Subject::named("error_code", name),
        }
    }

    fn restore(self, slots: Slots) -> Result<Option<detect::Subject>> {
        use detect::Subject::*;
        let name: String = self.1.restore()?;
        let slot = self.2.restore()?.map(slots).context("a slot has no number");
        Ok(Some(match self.0.as_str() {
            "key" => Key(name),
            "pattern" => Pattern(name),
            "host" => Host(name),
            "tag" => Tag(name),
            "slot" if name.is_empty() => Slot(slot?),
            "slot" => SlotOn(slot?, name.into()),
            "server" => Server(name),
            "command" => Command(name),
            "script" => Script(name),
            "channel" => Channel(name),
            "error_code" => ErrorCode(name),
            _ => return Ok(None),
        }))
    }
}

fn store_span(span: Span) -> Option<(i64, i64)> {
    (span != Span::default()).then(|| Stored::store(&span))
}

impl Stored<detect::KeySet> for KeySet {
    fn store(set: &detect::KeySet) -> Self {
        KeySet { keys: Stored::store(&set.keys), uses: set.uses, span: store_span(set.span) }
    }

    fn restore(self) -> Result<detect::KeySet> {
        let span: Option<Span> = self.span.restore()?;
        Ok(detect::KeySet { keys: self.keys.restore()?, uses: self.uses.restore()?, span: span.unwrap_or_default() })
    }
}

impl Stored<detect::Term> for String {
    fn store(term: &detect::Term) -> Self {
        term.to_string()
    }

    fn restore(self) -> Result<detect::Term> {
        Stored::<String>::restore(self).map(Into::into)
    }
}
