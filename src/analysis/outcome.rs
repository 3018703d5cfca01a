//! What analysing gives.

use super::cluster::Cluster;
use super::detect::{Context, Incidents, Judgement};
use super::label::{self, Label};
use super::summary::{BusyShare, Merge, Summary};
use crate::capture::{LONGEST_LULL, Quality};
use std::collections::{BTreeMap, BTreeSet};

/// All that a report is made from.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The command that reads the same packets, up to its options.
    pub origin: Option<String>,
    /// The machines that made it and the captures that they read, which tell one loopback address from another.
    pub sources: BTreeSet<String>,
    /// Its time runs from a file's first packet to its last, so the next file may start a little later.
    pub ends_with_packets: bool,
    /// Its quality by the capture that it comes from, if other parts may be cut from the same. Each counts once.
    pub readings: BTreeMap<String, Quality>,
    /// The fingerprint of the secret, if names have been redacted.
    pub redacted_with: Option<String>,
    /// Some names were first redacted by release 0.1.0, which cut keys into other parts.
    pub has_older_names: bool,
    /// All traffic, which findings are judged against.
    pub whole: Summary,
    /// The traffic that passed the filters by subject, if there were any.
    pub selected: Option<Summary>,
    pub incidents: Incidents,
    /// Those of `selected` alone, if only servers were selected. It can then stand for a capture of them.
    pub incidents_of_servers: Option<Incidents>,
    /// The kinds of incident that a later release saved, and this one cannot judge.
    pub unknown_kinds: BTreeSet<String>,
    /// The kinds that an earlier release, which saved a part of it, did not look for.
    pub unwatched_kinds: BTreeSet<String>,
}

impl Analysis {
    pub fn summaries(&mut self) -> impl Iterator<Item = &mut Summary> {
        self.selected.iter_mut().chain([&mut self.whole])
    }

    /// Counts the lulls between files as watched, as reading them together does. What is saved keeps them open.
    pub fn bridge_lulls(&mut self) {
        let ends_with_packets = self.ends_with_packets;
        for summary in self.summaries().filter(|_| ends_with_packets) {
            summary.spans.bridge(LONGEST_LULL);
            summary.servers.values_mut().for_each(|server| server.watched.bridge(LONGEST_LULL));
        }
    }

    pub fn fold_patterns(&mut self) {
        self.summaries().for_each(Summary::fold_patterns);
    }

    /// Whether release 0.1.0 redacted it, which left slots and some names readable.
    pub fn is_half_redacted(&self) -> bool {
        self.redacted_with.is_some() && self.whole.hidden_slots.is_none()
    }

    /// Its incidents, judged. Patterns should have been folded.
    pub fn judge(&self, cluster: Option<&Cluster>) -> Judgement {
        let is_cut = Label::parse(self.shown().selection.as_deref()).has(&label::TIME);
        let context = Context::new(&self.whole, &self.incidents, self.redacted_with.is_none(), is_cut, cluster);
        let mut judgement = Judgement::new(&context);
        judgement.unjudged.extend(self.unknown_kinds.iter().cloned());
        judgement
    }

    pub fn keep_within(&mut self, bytes: usize) {
        let each = bytes / self.summaries().count();
        self.summaries().for_each(|summary| summary.keep_within(each));
    }

    /// Notes that filters cut it from a capture, whose packets it counted all the same, and with which `ports`.
    pub fn note_cut(&mut self, capture: &str, ports: &str) {
        let [of_packets, of_connections] = self.whole.quality.split();
        let packets = of_packets.counters.packets;
        self.readings =
            [(format!("{capture} {packets}"), of_packets), (format!("{capture} {packets} {ports}"), of_connections)]
                .into();
    }

    /// Of the servers that the tables show, and of all their traffic.
    pub fn busy_shares(&self) -> impl Iterator<Item = (&str, Result<BusyShare, &str>)> {
        self.whole.busy_shares().filter(|(name, _)| self.shown().servers.contains_key(*name))
    }

    /// What the tables show.
    pub fn shown(&self) -> &Summary {
        self.selected.as_ref().unwrap_or(&self.whole)
    }
}

impl Merge for Analysis {
    fn absorb(&mut self, other: &Analysis) {
        self.origin.take_if(|origin| other.origin.as_ref() != Some(origin));
        match self.sources.is_empty() || other.sources.is_empty() {
            true => self.sources.clear(),
            false => self.sources.extend(other.sources.iter().cloned()),
        }
        self.ends_with_packets &= other.ends_with_packets;
        self.has_older_names |= other.has_older_names;
        self.whole.absorb(&other.whole);
        other.selected.iter().for_each(|selected| self.selected.get_or_insert_default().absorb(selected));
        self.incidents.absorb(&other.incidents);
        match (&mut self.incidents_of_servers, &other.incidents_of_servers) {
            (Some(ours), Some(theirs)) => ours.absorb(theirs),
            (ours, _) => *ours = None,
        }
        self.unwatched_kinds.extend(other.unwatched_kinds.iter().cloned());
        self.unknown_kinds.extend(other.unknown_kinds.iter().cloned());
    }
}
